#include "core/index/framed_section.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "core/index/section_bytes.h"
#include "core/parquet/codec.h"

namespace carbonlake {
namespace {

constexpr uint64_t kFrameContentBytes = 1024;
constexpr uint64_t kFrameBytes = kFrameContentBytes + sizeof(uint32_t);

// Starting from the frame's number catches one that is in the wrong place.
uint32_t FrameCrc(uint64_t frame, std::string_view contents) {
  return parquet::Crc32(contents, static_cast<uint32_t>(frame));
}

std::atomic<uint64_t> next_section_id = 0;

}  // namespace

void AppendFrames(std::string_view contents, parquet::FileWriter* file) {
  for (uint64_t frame = 0; frame * kFrameContentBytes < contents.size(); ++frame) {
    const std::string_view part = contents.substr(frame * kFrameContentBytes, kFrameContentBytes);
    const uint32_t crc = FrameCrc(frame, part);
    file->Append(part);
    file->Append({reinterpret_cast<const char*>(&crc), sizeof(crc)});
  }
}

FramedSection::FramedSection(std::shared_ptr<const IndexedObject> object, uint64_t offset_bytes,
                             uint64_t stored_bytes)
    : object_(std::move(object)),
      offset_bytes_(offset_bytes),
      stored_bytes_(stored_bytes),
      id_(next_section_id++) {}

uint64_t FramedSection::size_bytes() const {
  const uint64_t num_frames = (stored_bytes_ + kFrameBytes - 1) / kFrameBytes;
  return stored_bytes_ - std::min(stored_bytes_, num_frames * sizeof(uint32_t));
}

std::string_view FramedSection::Read(uint64_t offset_bytes, uint64_t size_bytes, Buffer* buffer,
                                     parquet::ReadCounters* counters) const {
  section::Require(size_bytes > 0 && offset_bytes < stored_bytes_ && size_bytes < stored_bytes_);
  const uint64_t first_frame = offset_bytes / kFrameContentBytes;
  const uint64_t last_frame = (offset_bytes + size_bytes - 1) / kFrameContentBytes;
  section::Require(last_frame * kFrameBytes + sizeof(uint32_t) < stored_bytes_);
  const uint64_t begin_bytes = first_frame * kFrameBytes;
  const uint64_t read_bytes = std::min((last_frame + 1) * kFrameBytes, stored_bytes_) - begin_bytes;
  char* const bytes = buffer->Reserve<char>(read_bytes);
  object_->Read(offset_bytes_ + begin_bytes, {bytes, read_bytes}, counters);

  // The contents close up over the checksums.
  size_t kept_bytes = 0;
  for (uint64_t frame = first_frame, at = 0; frame <= last_frame; ++frame, at += kFrameBytes) {
    const std::string_view part(bytes + at,
                                std::min(kFrameBytes, read_bytes - at) - sizeof(uint32_t));
    section::Require(FrameCrc(frame, part) == LoadUnaligned<uint32_t>(bytes + at + part.size()));
    std::memmove(bytes + kept_bytes, bytes + at, part.size());
    kept_bytes += part.size();
  }
  const size_t skipped_bytes = offset_bytes % kFrameContentBytes;
  section::Require(skipped_bytes + size_bytes <= kept_bytes);
  return {bytes + skipped_bytes, size_bytes};
}

ByteRange FramedSection::StoredRange(uint64_t offset_bytes, uint64_t size_bytes) const {
  if (offset_bytes >= this->size_bytes()) return {};
  const uint64_t end = offset_bytes + std::min(size_bytes, stored_bytes_);
  const uint64_t end_frame = (end + kFrameContentBytes - 1) / kFrameContentBytes;
  const uint64_t begin_bytes = offset_bytes / kFrameContentBytes * kFrameBytes;
  return {offset_bytes_ + begin_bytes,
          std::min(end_frame * kFrameBytes, stored_bytes_) - begin_bytes};
}

std::string FramedSection::CacheKey(char tag, uint64_t offset_bytes) const {
  std::string key = "index:";
  key += tag;
  section::AppendVarint(id_, &key);
  section::AppendVarint(offset_bytes, &key);
  return key;
}

}  // namespace carbonlake
