#include "core/table/file_buckets.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "core/base/error.h"
#include "core/delta/json.h"

namespace carbonlake {
namespace {

// -1 unless the tag is a number from 0 up to, and without, `end`.
int32_t NumberTag(const delta::AddFile& file, std::string_view name, uint32_t end) {
  const std::string_view text = file.tags.Find(name).value_or("");
  uint32_t number = 0;
  const auto result = std::from_chars(text.data(), text.data() + text.size(), number);
  const bool whole = result.ec == std::errc() && result.ptr == text.data() + text.size();
  return whole && number < end ? static_cast<int32_t>(number) : -1;
}

// Empty unless the tag names scalar columns of `schema`, with their present types.
std::vector<int> ParseColumns(std::string_view tag, const Schema& schema) {
  std::vector<int> fields;
  try {
    delta::JsonParser parser;
    const std::string object = Cat("{\"columns\":", tag, '}');
    for (const delta::Json& pair : parser.Parse(object)["columns"].children) {
      if (pair.children.empty()) return {};
      const auto found = std::ranges::find(schema, pair.children[0].text, &Field::physical_name);
      if (found == schema.end() || found->type.id > TypeId::kBinary) return {};
      fields.push_back(static_cast<int>(found - schema.begin()));
    }
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kCorrupt) throw;
    return {};
  }
  return FormatBucketColumns(schema, fields) == tag ? fields : std::vector<int>();
}

}  // namespace

std::shared_ptr<const FileBuckets> ReadFileBuckets(const delta::TableState& state) {
  const delta::FileList& files = *state.files;
  auto result = std::make_shared<FileBuckets>();
  std::string_view columns;
  for (auto file = files.rbegin(); file != files.rend() && result->fields.empty(); ++file) {
    const int32_t count = NumberTag(**file, kNumBucketsTag, kMaxBuckets + 1);
    const std::string_view tag = (*file)->tags.Find(kBucketColumnsTag).value_or("");
    if (count <= 0 || tag == columns) continue;
    columns = tag;
    result->fields = ParseColumns(tag, state.definition->schema);
    result->num_buckets = count;
  }
  if (result->fields.empty()) return nullptr;

  result->buckets.reserve(files.size());
  for (const auto& file : files) {
    const bool alike = file->tags.Find(kBucketColumnsTag) == columns &&
                       NumberTag(*file, kNumBucketsTag, kMaxBuckets + 1) ==
                           static_cast<int32_t>(result->num_buckets);
    result->buckets.push_back(alike ? NumberTag(*file, kBucketTag, result->num_buckets)
                                    : FileBuckets::kAnyBucket);
  }
  return result;
}

}  // namespace carbonlake
