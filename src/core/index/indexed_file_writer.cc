#include "core/index/indexed_file_writer.h"

#include <algorithm>

#include "core/base/json_writer.h"
#include "core/base/packed.h"
#include "core/base/threads.h"
#include "core/index/group_marks.h"
#include "core/index/section_bytes.h"
#include "core/index/sort_key.h"

namespace carbonlake {
namespace {

using section::AppendBytes;

// A stored key stops before a longer string. Cutting the string would make the key inexact.
constexpr size_t kMaxKeyStringBytes = 256;

bool TooLong(const Vector& column, uint32_t row) {
  return column.kind == Kind::kBytes &&
         column.data<std::string_view>()[row].size() > kMaxKeyStringBytes;
}

std::string Hex(std::string_view bytes) {
  static constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const unsigned char byte : bytes) {
    text += kDigits[byte >> 4];
    text += kDigits[byte & 15];
  }
  return text;
}

}  // namespace

IndexedFileWriter::IndexedFileWriter(const std::shared_ptr<const parquet::WrittenSchema>& schema,
                                     parquet::Codec codec, const IndexedFields& fields,
                                     std::unique_ptr<ObjectWriter> out)
    : sort_columns_(fields.sort_columns),
      num_leaves_(schema->leaves.size()),
      file_(schema, codec, sort_columns_, std::move(out)) {
  for (const int field : sort_columns_) {
    sort_names_.push_back(schema->fields[field].physical_name);
    sort_types_.push_back(schema->fields[field].type);
  }
  for (const int field : fields.index_columns)
    value_indexes_.emplace_back(schema->fields[field], field);
  for (const std::vector<int>& group : fields.column_groups)
    column_groups_.emplace_back(schema->fields, group, codec);
}

void IndexedFileWriter::WriteBlocklet(std::span<const parquet::PageRows> pages, bool in_order) {
  const size_t first_section = file_.num_row_groups() * column_groups_.size();
  file_.WriteRowGroup(pages);
  ParallelFor(value_indexes_.size(), MaxThreads(),
              [&](size_t i, int) { value_indexes_[i].AddBlocklet(pages); });
  const uint64_t before_groups_bytes = file_.size_bytes();
  for (size_t i = 0; i < column_groups_.size(); ++i) {
    const std::string rows = column_groups_[i].EncodeBlocklet(pages);
    container_.WriteFramed({SectionType::kGroupRows, first_section + i}, rows);
    container_.Section({SectionType::kGroupMarks, first_section + i}) = MarkBlocks(rows);
  }
  group_bytes_ += file_.size_bytes() - before_groups_bytes;
  if (!sort_columns_.empty()) AddPageKeys(pages, in_order);
}

size_t IndexedFileWriter::index_memory_bytes() const {
  size_t total_bytes = 0;
  for (const ValueIndexBuilder& index : value_indexes_) total_bytes += index.memory_bytes();
  return total_bytes;
}

void IndexedFileWriter::AddPageKeys(std::span<const parquet::PageRows> pages, bool in_order) {
  in_order_ &= in_order || blocklet_keys_.empty();
  std::string& section = container_.Section({SectionType::kPageKeys, blocklet_keys_.size()});
  uint32_t first_row = 0;
  for (const parquet::PageRows& page : pages) {
    KeyRange range = KeysBetween(page, page);
    range.first_row = first_row;
    AppendKeyRange(range, &section);
    first_row += page[0].size;
  }
  blocklet_keys_.push_back(KeysBetween(pages.front(), pages.back()));
}

KeyRange IndexedFileWriter::KeysBetween(const parquet::PageRows& first,
                                        const parquet::PageRows& last) const {
  KeyRange range;
  for (const int field : sort_columns_) {
    const uint32_t last_row = last[field].size - 1;
    if (TooLong(first[field], 0) || TooLong(last[field], last_row)) break;
    range.start.push_back(first[field].Get(0));
    range.end.push_back(last[field].Get(last_row));
  }
  return range;
}

KeyRange IndexedFileWriter::FileKeys() const {
  KeyRange file = blocklet_keys_.front();
  const auto before = [&](const std::vector<Value>& a, const std::vector<Value>& b) {
    return EncodeKey(a, sort_types_) < EncodeKey(b, sort_types_);
  };
  for (KeyRange blocklet : in_order_ ? std::vector{blocklet_keys_.back()} : blocklet_keys_) {
    const size_t columns = std::min(file.start.size(), blocklet.start.size());
    for (auto* key : {&file.start, &file.end, &blocklet.start, &blocklet.end}) key->resize(columns);
    if (before(blocklet.start, file.start)) file.start = std::move(blocklet.start);
    if (before(file.end, blocklet.end)) file.end = std::move(blocklet.end);
  }
  return file;
}

void IndexedFileWriter::AppendKeyRange(const KeyRange& range, std::string* out) const {
  AppendRaw(*out, range.first_row);
  AppendBytes(EncodeKey(range.start, sort_types_), out);
  AppendBytes(EncodeKey(range.end, sort_types_), out);
}

void IndexedFileWriter::AddKeySections() {
  std::string& columns = container_.Section({SectionType::kSortColumns, 0});
  AppendRaw<uint32_t>(columns, in_order_ ? kSortedAcrossBlocklets : 0);
  for (size_t i = 0; i < sort_columns_.size(); ++i) {
    AppendBytes(sort_names_[i], &columns);
    AppendBytes(sort_types_[i].ToString(), &columns);
  }
  std::string& keys = container_.Section({SectionType::kBlockletKeys, 0});
  AppendKeyRange(FileKeys(), &keys);
  for (const KeyRange& range : blocklet_keys_) AppendKeyRange(range, &keys);
}

void IndexedFileWriter::AddChecksumSections() {
  for (size_t leaf = 0; leaf < num_leaves_; ++leaf) {
    std::string& section = container_.Section({SectionType::kChecksums, leaf});
    for (size_t row_group = 0; row_group < file_.num_row_groups(); ++row_group) {
      const parquet::ChunkChecksums& chunk = file_.checksums(row_group, leaf);
      std::string words;
      AppendRaw(words, chunk.column_index);
      AppendRaw(words, chunk.offset_index);
      AppendRaw(words, chunk.dictionary_header);
      for (const uint32_t crc : chunk.data_headers) AppendRaw(words, crc);
      AppendBytes(words, &section);
    }
  }
}

void IndexedFileWriter::AddValueIndexSections() {
  std::vector<ValueIndexBuilder::Result> results(value_indexes_.size());
  ParallelFor(results.size(), MaxThreads(),
              [&](size_t i, int) { results[i] = value_indexes_[i].Finish(); });
  for (size_t i = 0; i < results.size(); ++i) {
    CheckCancel();
    container_.Section({SectionType::kValueIndexes, 0}) += results[i].description;
    container_.WriteFramed({SectionType::kValueTree, i}, results[i].tree);
  }
}

void IndexedFileWriter::AddGroupSections() {
  for (size_t i = 0; i < column_groups_.size(); ++i) {
    const ColumnGroupWriter& group = column_groups_[i];
    AppendBytes(group.description(), &container_.Section({SectionType::kColumnGroups, 0}));
    if (!group.dictionary().empty())
      container_.WriteFramed({SectionType::kGroupDictionary, i}, group.dictionary());
  }
}

ObjectInfo IndexedFileWriter::Finish() {
  AddValueIndexSections();
  AddGroupSections();
  file_.WritePageIndexes();
  if (!sort_columns_.empty()) AddKeySections();
  AddChecksumSections();
  return container_.Finish();
}

std::vector<std::pair<std::string, std::string>> IndexedFileWriter::Tags() const {
  if (sort_columns_.empty()) return {};
  std::string columns;
  JsonWriter json(&columns);
  json.BeginArray();
  for (size_t i = 0; i < sort_columns_.size(); ++i) {
    json.BeginArray().String(sort_names_[i]).String(sort_types_[i].ToString()).EndArray();
  }
  json.EndArray();
  const KeyRange keys = FileKeys();
  return {{"carbonlake.sortColumns", columns},
          {"carbonlake.sortScope", in_order_ ? "file" : "blocklet"},
          {"carbonlake.startKey", Hex(EncodeKey(keys.start, sort_types_))},
          {"carbonlake.endKey", Hex(EncodeKey(keys.end, sort_types_))}};
}

}  // namespace carbonlake
