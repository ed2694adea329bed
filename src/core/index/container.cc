#include "core/index/container.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "core/base/error.h"
#include "core/base/packed.h"
#include "core/index/section_bytes.h"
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

// In an entry's flags.
constexpr uint32_t kFramed = 1;

// One read of this much usually fetches the directory and all that describes the other sections.
constexpr uint64_t kHeadBytes = 8 << 10;

// From a remote store the small sections come together, as each would take a round trip.
constexpr uint64_t kMaxPrefetchedBytes = 8 << 20;

// Four times what option blocklet_rows allows. A posting of a few bytes can list all of them.
constexpr uint32_t kMaxIndexedBlockletRows = 1 << 22;

using Entry = SectionEntry;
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

void ContainerWriter::WriteFramed(SectionId id, std::string_view contents) {
  const uint64_t offset_bytes = file_.size_bytes();
  AppendFrames(contents, &file_);
  directory_[id] = {id.first, id.second, offset_bytes, file_.size_bytes() - offset_bytes,
                    0,        kFramed};
}

ObjectInfo ContainerWriter::Finish() {
  // Sections of which a file has one come first, as opening it reads them.
  std::vector<SectionId> order;
  for (const auto& [id, bytes] : small_) order.push_back(id);
  std::stable_partition(order.begin(), order.end(), [](const SectionId& id) {
    return id.first != SectionType::kPageKeys && id.first != SectionType::kChecksums &&
           id.first != SectionType::kGroupMarks;
  });

  const uint64_t start_bytes = file_.size_bytes();
  uint64_t end_bytes =
      start_bytes + sizeof(Header) + (directory_.size() + small_.size()) * sizeof(Entry);
  for (const SectionId& id : order) {
    const std::string& bytes = small_[id];
    directory_[id] = {id.first, id.second, end_bytes, bytes.size(), parquet::Crc32(bytes), 0};
    end_bytes += bytes.size();
  }
  std::string directory;
  for (const auto& [id, entry] : directory_) AppendRaw(directory, entry);

  // The footer needs only the container's extent, so the container can hold the footer's hash.
  const std::string footer = file_.MakeFooter(
      {{std::string(kPointerKey), Cat(start_bytes, ',', end_bytes - start_bytes)}});
  Header header{kMagic, kVersion, 0, XXH3_64bits(footer.data(), footer.size()), directory_.size()};
  header.crc = HeaderCrc(header, directory);

  file_.Append({reinterpret_cast<const char*>(&header), sizeof(header)});
  file_.Append(directory);
  for (const SectionId& id : order) file_.Append(small_[id]);
  return file_.Finish(footer, /*durable=*/true);
}

IndexContainer::IndexContainer(const parquet::FileReader& file)
    : object_(std::make_shared<IndexedObject>(IndexedObject{file.store(), file.object()})),
      footer_offset_bytes_(file.footer_offset_bytes()) {
  for (int i = 0; i < file.num_row_groups(); ++i) {
    first_rows_.push_back(first_rows_.back() + file.num_rows(i));
  }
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
  if (!container.Locate(*pointer)) return damaged();
  for (int group = 0; group < file.num_row_groups(); ++group) {
    if (file.num_rows(group) > kMaxIndexedBlockletRows) return damaged();
  }

  container.object_->Prefetch(
      {container.offset_bytes_, std::min(container.size_bytes_, kMaxPrefetchedBytes)}, counters);
  container.head_ = container.ReadBytes(container.offset_bytes_,
                                        std::min(container.size_bytes_, kHeadBytes), counters);
  const auto header = LoadUnaligned<Header>(container.head_.data());
  if (header.magic != kMagic) return damaged();
  if (header.version != kVersion) {
    Warn(Cat("ignoring the index of file \"", container.path(),
             "\", which has unsupported version ", header.version));
    return std::nullopt;
  }
  if (header.num_sections > (container.size_bytes_ - sizeof(Header)) / sizeof(Entry)) {
    return damaged();
  }
  const std::string directory = container.ReadBytes(container.offset_bytes_ + sizeof(Header),
                                                    header.num_sections * sizeof(Entry), counters);
  if (header.crc != HeaderCrc(header, directory)) return damaged();
  if (header.footer_hash != file.footer_hash()) {
    throw Error(ErrorCode::kCorrupt, Cat("file \"", container.path(), "\" is damaged"),
                "Its footer does not match the checksum in its index.");
  }

  container.directory_.reserve(header.num_sections);
  for (std::string_view rest = directory; !rest.empty();) {
    const Entry& entry = container.directory_.emplace_back(TakeRaw<Entry>(rest));
    if (entry.offset_bytes > container.footer_offset_bytes_ ||
        entry.size_bytes > container.footer_offset_bytes_ - entry.offset_bytes) {
      return damaged();
    }
  }
  return container;
}

bool IndexContainer::Locate(std::string_view pointer) {
  const size_t comma = pointer.find(',');
  return comma != std::string_view::npos && ParseNumber(pointer.substr(0, comma), &offset_bytes_) &&
         ParseNumber(pointer.substr(comma + 1), &size_bytes_) && size_bytes_ >= sizeof(Header) &&
         offset_bytes_ <= footer_offset_bytes_ &&
         size_bytes_ <= footer_offset_bytes_ - offset_bytes_;
}

std::string IndexContainer::ReadBytes(uint64_t offset_bytes, uint64_t size_bytes,
                                      parquet::ReadCounters* counters) const {
  if (offset_bytes >= offset_bytes_ && offset_bytes + size_bytes <= offset_bytes_ + head_.size()) {
    return head_.substr(offset_bytes - offset_bytes_, size_bytes);
  }
  std::string bytes(size_bytes, '\0');
  object_->Read(offset_bytes, bytes, counters);
  return bytes;
}

const SectionEntry* IndexContainer::Find(SectionId id) const {
  const auto entry = std::partition_point(directory_.begin(), directory_.end(), [&](auto& other) {
    return SectionId(other.type, other.number) < id;
  });
  return entry == directory_.end() || SectionId(entry->type, entry->number) != id ? nullptr
                                                                                  : &*entry;
}

std::optional<std::string> IndexContainer::Read(SectionId id,
                                                parquet::ReadCounters* counters) const {
  const Entry* entry = Find(id);
  if (entry == nullptr) return std::nullopt;
  section::Require(entry->size_bytes <= size_bytes_);
  std::string bytes = ReadBytes(entry->offset_bytes, entry->size_bytes, counters);
  section::Require(parquet::Crc32(bytes) == entry->crc);
  return bytes;
}

std::optional<FramedSection> IndexContainer::Framed(SectionId id) const {
  const Entry* entry = Find(id);
  if (entry == nullptr) return std::nullopt;
  return FramedSection(object_, entry->offset_bytes, entry->size_bytes);
}

uint64_t IndexContainer::SizeBytes(SectionType type) const {
  uint64_t total = 0;
  for (const Entry& entry : directory_) total += entry.type == type ? entry.size_bytes : 0;
  return std::min(total, size_bytes_);
}

void IndexContainer::WarnOfDamage() const {
  Warn(Cat("ignoring the damaged index of file \"", path(), '"'));
}

}  // namespace carbonlake
