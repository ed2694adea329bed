#include "core/table/load/load_files.h"

#include <strings.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/threads.h"
#include "core/parquet/metadata.h"
#include "core/table/parquet_listing.h"

namespace carbonlake {
namespace {

// What follows the last dot of the last name. Empty if it has none.
std::string_view ExtensionOf(std::string_view key) {
  const size_t dot = key.find_last_of("./");
  return dot != std::string_view::npos && key[dot] == '.' ? key.substr(dot + 1) : "";
}

bool IsOneOf(std::string_view extension, std::initializer_list<std::string_view> known) {
  return std::ranges::any_of(known, [&](std::string_view one) {
    return one.size() == extension.size() &&
           strncasecmp(one.data(), extension.data(), one.size()) == 0;
  });
}

LoadFormat FormatByContent(ObjectStore& store, const ObjectInfo& object) {
  std::string start(std::min<uint64_t>(parquet::kMagic.size(), object.size_bytes), '\0');
  if (!start.empty()) store.Read(object, 0, start, nullptr);
  return start == parquet::kMagic ? LoadFormat::kParquet : LoadFormat::kCsv;
}

std::optional<LoadFormat> FormatOf(ObjectStore& store, const ObjectInfo& object, bool is_named) {
  std::string_view key = object.key;
  if (IsOneOf(ExtensionOf(key), {"parquet", "parq", "pq"})) return LoadFormat::kParquet;
  if (IsOneOf(ExtensionOf(key), {"gz", "gzip", "zst", "zstd"})) key = key.substr(0, key.rfind('.'));
  const std::string_view extension = ExtensionOf(key);
  if (IsOneOf(extension, {"csv", "tsv", "tab", "psv", "txt", "dat"})) return LoadFormat::kCsv;
  if (is_named || extension.empty()) return FormatByContent(store, object);
  return std::nullopt;
}

}  // namespace

LoadFiles FindLoadFiles(const Location& location, std::optional<LoadFormat> format) {
  if (format == LoadFormat::kParquet) return {LoadFormat::kParquet};
  ParquetListing listing = ListFiles(location);
  const bool is_folder = listing.root == location.key;
  const bool are_named =
      !is_folder && (!ExtensionOf(location.key).empty() ||
                     (listing.objects.size() == 1 && listing.objects[0].key == location.key));

  LoadFiles files;
  std::vector<std::string> parquet_keys;
  std::vector<std::string> other_keys;
  for (ObjectInfo& object : listing.objects) {
    CheckCancel();
    const std::optional<LoadFormat> found =
        format && are_named ? format : FormatOf(*location.store, object, are_named);
    if (found == LoadFormat::kCsv) {
      files.objects.push_back(std::move(object));
    } else {
      (found && !format ? parquet_keys : other_keys).push_back(object.key);
    }
  }

  if (!parquet_keys.empty() && !files.objects.empty()) {
    throw Error(ErrorCode::kInvalidArgument, "cannot load CSV and Parquet files together",
                Cat("There are \"", files.objects[0].key, "\" and \"", parquet_keys[0], "\"."),
                "Set option \"format\", or use a glob.");
  }
  if (!parquet_keys.empty()) return {LoadFormat::kParquet};
  if (files.objects.empty()) {
    throw Error(ErrorCode::kNotFound, Cat("found no file to load in \"", location.key, '"'), "",
                other_keys.empty() ? "" : "A glob such as \"*.out\" takes files of any extension.");
  }
  if (!other_keys.empty()) {
    Warn(Cat("left out files that are not named as CSV, such as \"", other_keys[0], "\" (",
             other_keys.size(), " in all)"));
  }
  return files;
}

}  // namespace carbonlake
