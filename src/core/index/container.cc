#include "core/index/container.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "core/base/error.h"
#include "core/base/packed.h"
#include "core/parquet/codec.h"

namespace carbonlake {
namespace {

constexpr std::string_view kPointerKey = "carbonlake.index";
constexpr std::array<char, 8> kMagic = {'C', 'A', 'R', 'B', 'O', 'N', 'I', 'X'};
constexpr uint32_t kVersion = 1;

struct Header {
  std::array<char, 8> magic;
  uint32_t version;
  uint32_t crc;  // Of the rest of the header, and the directory.
  uint64_t footer_hash;
  uint64_t num_sections;
};

using Entry = IndexContainer::Entry;
static_assert(sizeof(Header) == 32 && sizeof(Entry) == 32, "these are stored as they are");

uint32_t HeaderCrc(const Header& header, std::string_view directory) {
  const std::string_view bytes(reinterpret_cast<const char*>(&header), sizeof(header));
  return parquet::Crc32(directory, parquet::Crc32(bytes.substr(offsetof(Header, footer_hash))));
}

bool ParseNumber(std::string_view text, uint64_t* number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), *number);
  return error == std::errc() && end == text.data() + text.size();
}

}  // namespace

ObjectInfo FinishWithIndex(const Sections& sections, parquet::FileWriter* file) {
  std::string directory;
  uint64_t size_bytes = sizeof(Header) + sections.size() * sizeof(Entry);
  for (const auto& [id, bytes] : sections) {
    AppendRaw(directory,
              Entry{id.first, id.second, size_bytes, bytes.size(), parquet::Crc32(bytes), 0});
    size_bytes += bytes.size();
  }

  // The footer needs only the container's extent, so the container can hold the footer's hash.
  const std::string footer =
      file->MakeFooter({{std::string(kPointerKey), Cat(file->size_bytes(), ',', size_bytes)}});
  Header header{kMagic, kVersion, 0, XXH3_64bits(footer.data(), footer.size()), sections.size()};
  header.crc = HeaderCrc(header, directory);

  file->Append({reinterpret_cast<const char*>(&header), sizeof(header)});
  file->Append(directory);
  for (const auto& [id, bytes] : sections) file->Append(bytes);
  return file->Finish(footer, /*durable=*/true);
}

std::optional<IndexContainer> IndexContainer::Open(const parquet::FileReader& file,
                                                   parquet::ReadCounters* counters) {
  const std::optional<std::string_view> pointer = file.KeyValue(kPointerKey);
  if (!pointer) return std::nullopt;
  IndexContainer container(file);
  const auto damaged = [&] {
    container.WarnOfDamage();
    return std::nullopt;
  };
  if (!container.Locate(*pointer, file.footer_offset_bytes())) return damaged();

  const auto header =
      LoadUnaligned<Header>(container.ReadBytes(0, sizeof(Header), counters).data());
  if (header.magic != kMagic) return damaged();
  if (header.version != kVersion) {
    Warn(Cat("ignoring the index of file \"", container.path_, "\", which has unsupported version ",
             header.version));
    return std::nullopt;
  }
  if (header.num_sections > (container.size_bytes_ - sizeof(Header)) / sizeof(Entry)) {
    return damaged();
  }
  const std::string directory =
      container.ReadBytes(sizeof(Header), header.num_sections * sizeof(Entry), counters);
  if (header.crc != HeaderCrc(header, directory)) return damaged();
  if (header.footer_hash != file.footer_hash()) {
    throw Error(ErrorCode::kCorrupt, Cat("file \"", container.path_, "\" is damaged"),
                "Its footer does not match the checksum in its index.");
  }

  container.directory_.reserve(header.num_sections);
  for (std::string_view rest = directory; !rest.empty();) {
    const Entry& entry = container.directory_.emplace_back(TakeRaw<Entry>(rest));
    if (entry.offset_bytes > container.size_bytes_ ||
        entry.size_bytes > container.size_bytes_ - entry.offset_bytes) {
      return damaged();
    }
  }
  return container;
}

bool IndexContainer::Locate(std::string_view pointer, uint64_t footer_offset_bytes) {
  const size_t comma = pointer.find(',');
  return comma != std::string_view::npos && ParseNumber(pointer.substr(0, comma), &offset_bytes_) &&
         ParseNumber(pointer.substr(comma + 1), &size_bytes_) && size_bytes_ >= sizeof(Header) &&
         offset_bytes_ <= footer_offset_bytes && size_bytes_ <= footer_offset_bytes - offset_bytes_;
}

std::string IndexContainer::ReadBytes(uint64_t offset_bytes, uint64_t size_bytes,
                                      parquet::ReadCounters* counters) const {
  std::string bytes(size_bytes, '\0');
  store_->ReadAt(path_, offset_bytes_ + offset_bytes, bytes);
  if (counters != nullptr) counters->bytes_read += size_bytes;
  return bytes;
}

std::optional<std::string> IndexContainer::Read(SectionId id,
                                                parquet::ReadCounters* counters) const {
  const auto entry = std::partition_point(directory_.begin(), directory_.end(), [&](auto& other) {
    return SectionId(other.type, other.number) < id;
  });
  if (entry == directory_.end() || SectionId(entry->type, entry->number) != id) return std::nullopt;
  std::string bytes = ReadBytes(entry->offset_bytes, entry->size_bytes, counters);
  if (parquet::Crc32(bytes) == entry->crc) return bytes;
  WarnOfDamage();
  return std::nullopt;
}

uint64_t IndexContainer::SizeBytes(SectionType type) const {
  uint64_t total = 0;
  for (const Entry& entry : directory_) total += entry.type == type ? entry.size_bytes : 0;
  return std::min(total, size_bytes_);
}

void IndexContainer::WarnOfDamage() const {
  Warn(Cat("ignoring the damaged index of file \"", path_, '"'));
}

}  // namespace carbonlake
