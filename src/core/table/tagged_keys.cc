#include "core/table/tagged_keys.h"

#include <algorithm>
#include <charconv>

#include "core/base/error.h"
#include "core/base/per_thread.h"
#include "core/index/sort_key.h"

namespace carbonlake {
namespace {

bool ReadColumns(std::string_view tag, const Schema& schema, FileSortKeys* keys) {
  auto& parser = PerThread<delta::JsonParser, FileSortKeys>();
  const std::string object = Cat("{\"columns\":", tag, '}');
  const delta::Json* columns = nullptr;
  try {
    columns = &parser.Parse(object)["columns"];
  } catch (const Error&) {
    return false;
  }
  for (const delta::Json& pair : columns->children) {
    if (pair.children.size() != 2) return false;
    const auto field = std::ranges::find(schema, pair.children[0].text, &Field::physical_name);
    if (field == schema.end() || field->type.ToString() != pair.children[1].text) return false;
    keys->names.push_back(field->physical_name);
    keys->types.push_back(field->type);
  }
  return true;
}

std::optional<std::vector<Value>> ReadKey(std::optional<std::string_view> hex,
                                          std::span<const Type> types) {
  if (!hex || hex->size() % 2 != 0) return std::nullopt;
  std::string key;
  for (const char* at = hex->data(); at != hex->data() + hex->size(); at += 2) {
    uint8_t byte = 0;
    if (std::from_chars(at, at + 2, byte, 16).ptr != at + 2) return std::nullopt;
    key += static_cast<char>(byte);
  }
  return DecodeKey(key, types);
}

}  // namespace

std::optional<FileSortKeys> ReadTaggedKeys(const delta::StringMap& tags, const Schema& schema) {
  const std::optional<std::string_view> columns = tags.Find("carbonlake.sortColumns");
  FileSortKeys keys;
  if (!columns || !ReadColumns(*columns, schema, &keys)) return std::nullopt;
  auto start = ReadKey(tags.Find("carbonlake.startKey"), keys.types);
  auto end = ReadKey(tags.Find("carbonlake.endKey"), keys.types);
  if (!start || !end || start->size() != end->size()) return std::nullopt;
  keys.range = {0, std::move(*start), std::move(*end)};
  return keys;
}

}  // namespace carbonlake
