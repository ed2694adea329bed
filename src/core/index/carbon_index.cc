#include "core/index/carbon_index.h"

#include <map>
#include <mutex>

#include "core/base/error.h"
#include "core/base/packed.h"
#include "core/index/container.h"
#include "core/index/sort_key.h"
#include "core/parquet/codec.h"

namespace carbonlake {
namespace {

using parquet::ReadCounters;

// How much larger keys are as Values than as bytes, roughly.
constexpr size_t kDecodedKeyGrowth = 5;

// Thrown while parsing a section, and caught by whoever asked for it.
struct Malformed {};

void Require(bool condition) {
  if (!condition) throw Malformed();
}

uint32_t TakeWord(std::string_view& in) {
  Require(in.size() >= sizeof(uint32_t));
  return TakeRaw<uint32_t>(in);
}

std::string_view TakeBytes(std::string_view& in) {
  const uint32_t size = TakeWord(in);
  Require(size <= in.size());
  in.remove_prefix(size);
  return {in.data() - size, size};
}

Type ParseType(std::string_view name) {
  if (name.starts_with("decimal")) {
    for (int precision = 1; precision <= kMaxDecimalDigits; ++precision) {
      if (!name.starts_with(Cat("decimal(", precision, ','))) continue;
      for (int scale = 0; scale <= precision; ++scale) {
        if (Type type = Type::Decimal(precision, scale); type.ToString() == name) return type;
      }
    }
  }
  for (int id = 0; id <= static_cast<int>(TypeId::kBinary); ++id) {
    if (Type type = Type::Of(static_cast<TypeId>(id)); type.ToString() == name) return type;
  }
  throw Malformed();
}

struct SortColumns {
  uint32_t flags = 0;
  std::vector<std::string> names;
  std::vector<Type> types;
};

SortColumns ParseSortColumns(std::string_view in) {
  SortColumns columns{.flags = TakeWord(in)};
  while (!in.empty()) {
    columns.names.emplace_back(TakeBytes(in));
    columns.types.push_back(ParseType(TakeBytes(in)));
  }
  return columns;
}

std::vector<KeyRange> ParseKeyRanges(std::string_view in, std::span<const Type> types) {
  std::vector<KeyRange> ranges;
  while (!in.empty()) {
    const uint32_t first_row = TakeWord(in);
    std::optional<std::vector<Value>> start = DecodeKey(TakeBytes(in), types);
    std::optional<std::vector<Value>> end = DecodeKey(TakeBytes(in), types);
    if (!start || !end || start->size() != end->size()) throw Malformed();
    ranges.push_back({first_row, std::move(*start), std::move(*end)});
  }
  return ranges;
}

// For each row group, the CRCs in the order of the format.
using LeafChecksums = std::vector<std::vector<uint32_t>>;

LeafChecksums ParseChecksums(std::string_view in) {
  LeafChecksums checksums;
  while (!in.empty()) {
    std::string_view words = TakeBytes(in);
    std::vector<uint32_t>& chunk = checksums.emplace_back();
    chunk.reserve(words.size() / sizeof(uint32_t));
    while (!words.empty()) chunk.push_back(TakeWord(words));
  }
  return checksums;
}

class Index final : public CarbonIndex, public parquet::Integrity {
 public:
  Index(IndexContainer container, const parquet::FileReader& file, ReadCounters* counters)
      : container_(std::move(container)),
        sort_(Load({SectionType::kSortColumns, 0}, counters, ParseSortColumns)
                  .value_or(SortColumns())) {
    for (int i = 0; i < file.num_row_groups(); ++i) num_rows_.push_back(file.num_rows(i));
  }

  size_t memory_bytes() const override {
    const uint64_t key_bytes = container_.SizeBytes(SectionType::kBlockletKeys) +
                               container_.SizeBytes(SectionType::kPageKeys);
    return sizeof(*this) + container_.memory_bytes() + key_bytes * kDecodedKeyGrowth +
           container_.SizeBytes(SectionType::kChecksums) * 2;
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
    return Find(&keys_, {SectionType::kPageKeys, row_group}, counters, [&](std::string_view in) {
      std::vector<KeyRange> pages = ParseKeyRanges(in, sort_.types);
      Require(!pages.empty() && pages.front().first_row == 0 &&
              pages.back().first_row < num_rows_.at(row_group));
      for (size_t i = 1; i < pages.size(); ++i)
        Require(pages[i - 1].first_row < pages[i].first_row);
      return pages;
    });
  }

  void Check(Part part, int row_group, int leaf, int page, std::string_view bytes) const override {
    const LeafChecksums* checksums =
        Find(&checksums_, {SectionType::kChecksums, leaf}, nullptr, [&](std::string_view in) {
          LeafChecksums parsed = ParseChecksums(in);
          Require(parsed.size() == num_rows_.size());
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
  auto Load(SectionId id, ReadCounters* counters, const Parse& parse) const
      -> std::optional<decltype(parse(""))> {
    try {
      if (const std::optional<std::string> bytes = container_.Read(id, counters)) {
        return parse(*bytes);
      }
    } catch (const Malformed&) {
      container_.WarnOfDamage();
    }
    return std::nullopt;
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
        Find(&keys_, {SectionType::kBlockletKeys, 0}, counters, [&](std::string_view in) {
          std::vector<KeyRange> parsed = ParseKeyRanges(in, sort_.types);
          Require(parsed.size() == num_rows_.size() + 1);
          for (const KeyRange& range : parsed) Require(range.first_row == 0);
          return parsed;
        });
    return ranges != nullptr ? &ranges->at(position) : nullptr;
  }

  const IndexContainer container_;
  const SortColumns sort_;
  std::vector<uint32_t> num_rows_;  // By row group.

  mutable std::mutex mutex_;
  mutable Loaded<std::vector<KeyRange>> keys_;
  mutable Loaded<LeafChecksums> checksums_;
};

}  // namespace

std::shared_ptr<const CarbonIndex> CarbonIndex::Open(parquet::FileReader& file,
                                                     ReadCounters* counters) {
  std::optional<IndexContainer> container = IndexContainer::Open(file, counters);
  if (!container) return nullptr;
  auto index = std::make_shared<const Index>(std::move(*container), file, counters);
  file.SetIntegrity(index);
  return index;
}

}  // namespace carbonlake
