#include "core/index/bucket.h"

#include <xxhash.h>

#include "core/base/json_writer.h"

namespace carbonlake {

uint32_t BucketOfKey(std::string_view key, uint32_t num_buckets) {
  return static_cast<uint32_t>(XXH64(key.data(), key.size(), /*seed=*/0) % num_buckets);
}

std::string FormatBucketColumns(const Schema& schema, const std::vector<int>& fields) {
  std::string text;
  JsonWriter json(&text);
  json.BeginArray();
  for (const int index : fields) {
    const Field& field = schema[index];
    json.BeginArray().String(field.physical_name).String(field.type.ToString()).EndArray();
  }
  json.EndArray();
  return text;
}

}  // namespace carbonlake
