// Hash buckets: which one a row belongs to, and the tags by which a file says which one it holds.
// docs/partitioning.md specifies both.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/types.h"

namespace carbonlake {

inline constexpr uint32_t kMaxBuckets = 65'536;

inline constexpr std::string_view kBucketColumnsTag = "carbonlake.bucketColumns";
inline constexpr std::string_view kNumBucketsTag = "carbonlake.buckets";
inline constexpr std::string_view kBucketTag = "carbonlake.bucket";

// `key` is the sort key of the row's bucket columns, so equal values share a bucket, whatever the
// width of an integer or the sign of a zero.
uint32_t BucketOfKey(std::string_view key, uint32_t num_buckets);

// The value of kBucketColumnsTag. It has the types, because widening a column may change its keys.
std::string FormatBucketColumns(const Schema& schema, const std::vector<int>& fields);

// How the files of a set are bucketed.
struct FileBuckets {
  static constexpr int32_t kAnyBucket = -1;

  std::vector<int> fields;  // Of the table's schema, in the order in which they are hashed.
  uint32_t num_buckets = 0;
  std::vector<int32_t> buckets;  // For each file. One that was cut otherwise has kAnyBucket.
};

}  // namespace carbonlake
