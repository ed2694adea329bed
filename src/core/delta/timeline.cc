#include "core/delta/timeline.h"

#include <algorithm>
#include <cstdlib>

#include "core/base/error.h"
#include "core/base/threads.h"
#include "core/delta/features.h"
#include "core/delta/log.h"
#include "core/delta/paths.h"
#include "core/delta/value_text.h"

namespace carbonlake::delta {
namespace {

// Remote commits are fetched in groups of this many, of which the start is enough.
constexpr size_t kCommitsPerFetch = 32;
constexpr ByteRange kCommitStart{0, 16 << 10};

std::string TimeText(int64_t millis) {
  int64_t micros = 0;
  const std::optional<std::string> text =
      __builtin_mul_overflow(millis, 1000, &micros) ? std::nullopt : FormatTimestamp(micros, 3);
  return text ? *text + 'Z' : "that time";
}

}  // namespace

Timeline::Timeline(Location table, const TableState& last, std::string_view last_actions)
    : table_(std::move(table)), definition_(last.definition) {
  const LogListing listing = ListLog(*table_.store, table_.key);
  listed_ = listing.listed();
  oldest_version_ = listing.OldestVersion();
  versions_ = listing.commits();
  versions_.resize(IndexOf(last.version + (last_actions.empty() ? 1 : 0)));
  if (last_actions.empty()) return;
  last_info_ = ParseCommitInfo(last_actions, CommitKey(table_.key, last.version));
  versions_.push_back(last.version);
}

size_t Timeline::IndexOf(int64_t version) const {
  return std::lower_bound(versions_.begin(), versions_.end(), version) - versions_.begin();
}

int64_t Timeline::FileMillis(size_t index) {
  while (file_millis_.size() <= index) {
    CheckCancel();
    const auto file =
        listed_.Stat(*table_.store, CommitKey(table_.key, versions_[file_millis_.size()]));
    const int64_t earliest = file_millis_.empty() ? 0 : file_millis_.back() + 1;
    file_millis_.push_back(std::max(file ? FloorDiv(file->modified_micros, 1000) : 0, earliest));
  }
  return file_millis_[index];
}

void Timeline::PrefetchAround(size_t index) {
  if (hold_ == nullptr) hold_ = table_.store->Hold(table_.key);
  const size_t begin = index / kCommitsPerFetch * kCommitsPerFetch;
  for (size_t i = begin; i < std::min(begin + kCommitsPerFetch, size()); ++i) {
    const ObjectInfo* commit = listed_.Find(CommitKey(table_.key, versions_[i]));
    if (commit != nullptr) table_.store->Prefetch(*commit, {&kCommitStart, 1}, nullptr);
  }
}

Timeline::Entry Timeline::Read(size_t index) {
  Entry entry{.version = versions_.at(index)};
  if (last_info_ && index + 1 == size()) {
    entry.info = *last_info_;
  } else {
    const std::string key = CommitKey(table_.key, entry.version);
    const ObjectInfo* listed = listed_.Find(key);
    if (listed != nullptr) PrefetchAround(index);
    entry.info = ReadCommitInfo(*table_.store,
                                listed != nullptr ? *listed : StatLogFile(*table_.store, key));
  }
  const std::optional<int64_t>& recorded = entry.info.in_commit_timestamp_millis;
  entry.millis = recorded ? *recorded : FileMillis(index);
  return entry;
}

int64_t Timeline::VersionAt(int64_t millis, int64_t now_millis) {
  const auto refuse = [&](const std::string& cause, const std::string& detail) {
    return Error(
        ErrorCode::kInvalidArgument,
        Cat("Delta table \"", table_.key, "\" has no version at ", TimeText(millis), ": ", cause),
        detail);
  };
  const size_t oldest = IndexOf(oldest_version_);
  if (oldest == size()) {
    throw refuse(Cat("the oldest version left is ", oldest_version_),
                 "The log does not have its time.");
  }
  if (millis > now_millis && millis > Read(size() - 1).millis) {
    throw refuse("that is in the future", Cat("The newest version is ", versions_.back(), '.'));
  }

  // A copied table's older files may seem later than its first in-commit timestamp.
  size_t begin = oldest;
  size_t end = size();
  const std::string* from_version = definition_->metadata.Property(kTimestampsFromVersion);
  if (from_version != nullptr) {
    const size_t first = std::max(begin, IndexOf(std::strtoll(from_version->c_str(), nullptr, 10)));
    if (first < end) (millis >= Read(first).millis ? begin : end) = first;
  }
  while (begin < end) {
    const size_t middle = begin + (end - begin) / 2;
    if (Read(middle).millis <= millis) {
      begin = middle + 1;
    } else {
      end = middle;
    }
  }
  if (begin > oldest) return versions_[begin - 1];
  throw refuse(
      Cat("the oldest version left is ", oldest_version_),
      Cat("Version ", versions_[oldest], " was committed at ", TimeText(Read(oldest).millis), '.'));
}

}  // namespace carbonlake::delta
