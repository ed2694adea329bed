#include "core/index/carbon_index.h"

#include <map>
#include <mutex>

#include "core/base/error.h"
#include "core/index/column_group_reader.h"
#include "core/index/container.h"
#include "core/index/section_bytes.h"
#include "core/index/sort_key.h"
#include "core/index/value_index_reader.h"
#include "core/parquet/codec.h"

namespace carbonlake {
namespace {

using parquet::ReadCounters;
using section::ByteReader;
using section::Require;
using section::TakeBytes;

// How much larger keys and descriptions are once parsed, roughly.
constexpr size_t kParsedGrowth = 5;

struct SortColumns {
  uint32_t flags = 0;
  std::vector<std::string> names;
  std::vector<Type> types;
};

SortColumns ParseSortColumns(ByteReader in) {
  SortColumns columns{.flags = in.Read<uint32_t>()};
  while (!in.rest().empty()) {
    columns.names.emplace_back(TakeBytes(in));
    columns.types.push_back(section::TakeType(in));
  }
  return columns;
}

std::vector<KeyRange> ParseKeyRanges(ByteReader in, std::span<const Type> types) {
  std::vector<KeyRange> ranges;
  while (!in.rest().empty()) {
    const uint32_t first_row = in.Read<uint32_t>();
    std::optional<std::vector<Value>> start = DecodeKey(TakeBytes(in), types);
    std::optional<std::vector<Value>> end = DecodeKey(TakeBytes(in), types);
    if (!start || !end || start->size() != end->size()) parquet::ThrowCorrupt("a key is malformed");
    ranges.push_back({first_row, std::move(*start), std::move(*end)});
  }
  return ranges;
}

// For each row group, the CRCs in the order of the format.
using LeafChecksums = std::vector<std::vector<uint32_t>>;

LeafChecksums ParseChecksums(ByteReader in) {
  LeafChecksums checksums;
  while (!in.rest().empty()) {
    ByteReader words(TakeBytes(in));
    std::vector<uint32_t>& chunk = checksums.emplace_back();
    chunk.reserve(words.rest().size() / sizeof(uint32_t));
    while (!words.rest().empty()) chunk.push_back(words.Read<uint32_t>());
  }
  return checksums;
}

class Index final : public CarbonIndex, public parquet::Integrity {
 public:
  Index(IndexContainer container, ReadCounters* counters)
      : container_(std::move(container)),
        sort_(Load({SectionType::kSortColumns, 0}, counters, ParseSortColumns)
                  .value_or(SortColumns())) {
    container_.Guarded([&] { value_indexes_ = OpenValueIndexes(container_, counters); });
    container_.Guarded([&] { column_groups_ = OpenColumnGroups(container_, counters); });
  }

  size_t memory_bytes() const override {
    const uint64_t key_bytes = container_.SizeBytes(SectionType::kBlockletKeys) +
                               container_.SizeBytes(SectionType::kPageKeys);
    return sizeof(*this) + container_.memory_bytes() + key_bytes * kParsedGrowth +
           container_.SizeBytes(SectionType::kChecksums) * 2 +
           container_.SizeBytes(SectionType::kColumnGroups) * kParsedGrowth +
           (value_indexes_.size() + column_groups_.size() * container_.num_row_groups()) *
               sizeof(FramedSection);
  }

  const std::vector<std::string>& sort_columns() const override { return sort_.names; }
  const std::vector<Type>& sort_types() const override { return sort_.types; }
  bool sorted_across_blocklets() const override {
    return (sort_.flags & kSortedAcrossBlocklets) != 0;
  }

  const KeyRange* FileKeys(ReadCounters* counters) const override { return TopKeys(0, counters); }

  const KeyRange* BlockletKeys(int row_group, ReadCounters* counters) const override {
    return TopKeys(row_group + 1, counters);
  }

  const std::vector<KeyRange>* PageKeys(int row_group, ReadCounters* counters) const override {
    if (sort_.names.empty()) return nullptr;
    return Find(&keys_, {SectionType::kPageKeys, row_group}, counters, [&](ByteReader in) {
      std::vector<KeyRange> pages = ParseKeyRanges(in, sort_.types);
      Require(!pages.empty() && pages.front().first_row == 0 &&
              pages.back().first_row < container_.num_rows(row_group));
      for (size_t i = 1; i < pages.size(); ++i)
        Require(pages[i - 1].first_row < pages[i].first_row);
      return pages;
    });
  }

  void Check(Part part, int row_group, int leaf, int page, std::string_view bytes) const override {
    const LeafChecksums* checksums =
        Find(&checksums_, {SectionType::kChecksums, leaf}, nullptr, [&](ByteReader in) {
          LeafChecksums parsed = ParseChecksums(in);
          Require(parsed.size() == container_.num_row_groups());
          return parsed;
        });
    if (checksums == nullptr) return;
    const bool header = part == Part::kPageHeader;
    const size_t position = header ? size_t{3} + page : part == Part::kColumnIndex ? 0 : 1;
    const std::vector<uint32_t>& chunk = checksums->at(row_group);
    if (position < chunk.size() && chunk[position] == parquet::Crc32(bytes)) return;
    throw Error(ErrorCode::kCorrupt, Cat("file \"", container_.path(), "\" is damaged"),
                Cat("A page ", header ? "header" : "index", " of column ", leaf, " in row group ",
                    row_group, " does not match its checksum."));
  }

 private:
  // Entries are never changed or removed, so pointers to them stay good.
  template <typename T>
  using Loaded = std::map<SectionId, std::optional<T>>;

  template <typename Parse>
  std::optional<std::invoke_result_t<Parse, ByteReader>> Load(SectionId id, ReadCounters* counters,
                                                              const Parse& parse) const {
    std::optional<std::invoke_result_t<Parse, ByteReader>> parsed;
    container_.Guarded([&] {
      if (const auto bytes = container_.Read(id, counters)) parsed = parse(ByteReader(*bytes));
    });
    return parsed;
  }

  template <typename T, typename Parse>
  const T* Find(Loaded<T>* loaded, SectionId id, ReadCounters* counters, const Parse& parse) const {
    std::lock_guard lock(mutex_);
    auto found = loaded->find(id);
    if (found == loaded->end()) found = loaded->emplace(id, Load(id, counters, parse)).first;
    const std::optional<T>& section = found->second;
    return section ? &*section : nullptr;
  }

  // The file's keys come first, then each blocklet's.
  const KeyRange* TopKeys(size_t position, ReadCounters* counters) const {
    if (sort_.names.empty()) return nullptr;
    const std::vector<KeyRange>* ranges =
        Find(&keys_, {SectionType::kBlockletKeys, 0}, counters, [&](ByteReader in) {
          std::vector<KeyRange> parsed = ParseKeyRanges(in, sort_.types);
          Require(parsed.size() == container_.num_row_groups() + 1);
          for (const KeyRange& range : parsed) Require(range.first_row == 0);
          return parsed;
        });
    return ranges != nullptr ? &ranges->at(position) : nullptr;
  }

  const IndexContainer container_;
  const SortColumns sort_;

  mutable std::mutex mutex_;
  mutable Loaded<std::vector<KeyRange>> keys_;
  mutable Loaded<LeafChecksums> checksums_;
};

}  // namespace

std::shared_ptr<const CarbonIndex> CarbonIndex::Open(parquet::FileReader& file,
                                                     ReadCounters* counters) {
  std::optional<IndexContainer> container = IndexContainer::Open(file, counters);
  if (!container) return nullptr;
  auto index = std::make_shared<const Index>(std::move(*container), counters);
  file.SetIntegrity(index);
  return index;
}

}  // namespace carbonlake
