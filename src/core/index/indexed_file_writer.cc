#include "core/index/indexed_file_writer.h"

#include <algorithm>

#include "core/base/json_writer.h"
#include "core/base/packed.h"
#include "core/index/sort_key.h"

namespace carbonlake {
namespace {

// A stored key stops before a longer string. Cutting the string would make the key inexact.
constexpr size_t kMaxKeyStringBytes = 256;

bool TooLong(const Vector& column, uint32_t row) {
  return column.kind == Kind::kBytes &&
         column.data<std::string_view>()[row].size() > kMaxKeyStringBytes;
}

void AppendBytes(std::string_view bytes, std::string* out) {
  AppendRaw(*out, static_cast<uint32_t>(bytes.size()));
  *out += bytes;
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
                                     parquet::Codec codec, std::vector<int> sort_columns,
                                     std::unique_ptr<ObjectWriter> out)
    : sort_columns_(std::move(sort_columns)),
      num_leaves_(schema->leaves.size()),
      file_(schema, codec, sort_columns_, std::move(out)) {
  for (const int field : sort_columns_) {
    sort_names_.push_back(schema->fields[field].physical_name);
    sort_types_.push_back(schema->fields[field].type);
  }
}

void IndexedFileWriter::WriteBlocklet(std::span<const parquet::PageRows> pages, bool in_order) {
  file_.WriteRowGroup(pages);
  if (sort_columns_.empty()) return;
  in_order_ &= in_order || blocklet_keys_.empty();
  std::string& section = sections_[{SectionType::kPageKeys, blocklet_keys_.size()}];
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
  std::string& columns = sections_[{SectionType::kSortColumns, 0}];
  AppendRaw<uint32_t>(columns, in_order_ ? kSortedAcrossBlocklets : 0);
  for (size_t i = 0; i < sort_columns_.size(); ++i) {
    AppendBytes(sort_names_[i], &columns);
    AppendBytes(sort_types_[i].ToString(), &columns);
  }
  std::string& keys = sections_[{SectionType::kBlockletKeys, 0}];
  AppendKeyRange(FileKeys(), &keys);
  for (const KeyRange& range : blocklet_keys_) AppendKeyRange(range, &keys);
}

void IndexedFileWriter::AddChecksumSections() {
  for (size_t leaf = 0; leaf < num_leaves_; ++leaf) {
    std::string& section = sections_[{SectionType::kChecksums, leaf}];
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

ObjectInfo IndexedFileWriter::Finish() {
  file_.WritePageIndexes();
  if (!sort_columns_.empty()) AddKeySections();
  AddChecksumSections();
  return FinishWithIndex(sections_, &file_);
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
