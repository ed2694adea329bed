#include "core/store/s3/extents.h"

#include <xxhash.h>

#include <algorithm>
#include <cstdlib>
#include <list>
#include <map>
#include <utility>
#include <vector>

#include "core/base/error.h"
#include "core/base/memory.h"
#include "core/store/logged_object.h"

namespace carbonlake::s3 {
namespace {

using disk_cache::kBlockBytes;
using disk_cache::ObjectName;

// Fetching this many unwanted blocks costs less than another request.
constexpr uint64_t kMaxGapBlocks = (128 << 10) / kBlockBytes;

// Longer runs are split, so that they come over several connections.
constexpr uint64_t kMaxRequestBlocks = (2 << 20) / kBlockBytes;

// The share of the memory limit that extents may reserve.
constexpr size_t kLimitPerReservedByte = 4;

// A tag takes some 64 bytes. With more than this many, all are dropped.
constexpr size_t kMaxTags = size_t{1} << 18;

// A cache entry that can be emptied, as the cache cannot be told to drop one.
struct CachedExtent {
  std::string key;
  std::shared_ptr<Extent> extent;
};

class ExtentTable {
 public:
  // Never destroyed, as a worker may still be running when the process exits.
  static ExtentTable& Instance() {
    static ExtentTable& table = *new ExtentTable;
    return table;
  }

  void Hold() {
    const std::lock_guard lock(mutex_);
    if (holds_++ == 0 && std::exchange(stale_, false)) ForgetLocked();
  }

  bool held() {
    const std::lock_guard lock(mutex_);
    return holds_ > 0;
  }

  void Release() noexcept {
    std::unique_lock lock(mutex_);
    if (--holds_ > 0) return;
    if (std::exchange(stale_, false) || tags_.size() > kMaxTags) ForgetLocked();
    if (unread_.empty() && cached_.empty()) return;
    const auto unread = std::exchange(unread_, {});
    const auto cached = std::exchange(cached_, {});
    reservation_.Resize(0);
    lock.unlock();
    try {
      Settle(unread, cached);
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): they can be fetched again.
    }
  }

  std::shared_ptr<Extent> Find(ObjectName name, uint64_t block) {
    const std::lock_guard lock(mutex_);
    return FindLocked(name, block);
  }

  std::shared_ptr<Extent> Request(const NamedObject& object, std::span<const BlockRun> runs,
                                  StoreCounters* counters) {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<Extent> first = FindLocked(object.name, runs[0].begin);
    for (const BlockRun& request : PlanRequests(object.name, runs)) {
      const auto extent = std::make_shared<Extent>(object, request);
      extents_[{object.name, request.begin}] = extent;
      unread_.push_back(extent);
      reservation_.Resize(reservation_.size_bytes() + extent->size_bytes());
      if (first == nullptr) first = extent;
      if (counters == nullptr) continue;
      ++counters->requests;
      counters->bytes += extent->size_bytes();
    }
    while (reservation_.size_bytes() > MemoryLimit() / kLimitPerReservedByte) {
      Unreserve(unread_.begin());
    }
    return first;
  }

  void NoteRead(const Extent& extent) {
    const std::lock_guard lock(mutex_);
    const auto place = std::ranges::find(unread_, &extent, &std::shared_ptr<Extent>::get);
    if (place != unread_.end()) Unreserve(place);
  }

  // A `tag` of 0 only asks.
  uint64_t AdoptTag(ObjectName name, uint64_t tag) {
    const std::lock_guard lock(mutex_);
    if (const auto known = tags_.find(name); known != tags_.end()) return known->second;
    return tag == 0 ? 0 : tags_[name] = tag;
  }

  // Those who hold the old version's footer must go on failing until they are done.
  void ForgetAfterHolds() {
    const std::lock_guard lock(mutex_);
    stale_ = true;
  }

  void Forget() {
    const std::lock_guard lock(mutex_);
    ForgetLocked();
  }

 private:
  using Unread = std::list<std::shared_ptr<Extent>>;
  using Cached = std::vector<std::weak_ptr<CachedExtent>>;

  void ForgetLocked() {
    extents_.clear();
    unread_.clear();
    reservation_.Resize(0);
    tags_.clear();
    cache::Clear();
  }

  std::shared_ptr<Extent> FindLocked(ObjectName name, uint64_t block) {
    // Live extents do not overlap, but dead ones may lie within them.
    for (auto place = extents_.upper_bound({name, block}); place != extents_.begin();) {
      if ((--place)->first.first != name) break;
      std::shared_ptr<Extent> extent = place->second.lock();
      if (extent != nullptr && !extent->failed()) {
        return block < extent->blocks().end ? extent : nullptr;
      }
      place = extents_.erase(place);
    }
    return nullptr;
  }

  std::vector<BlockRun> PlanRequests(ObjectName name, std::span<const BlockRun> runs) {
    std::vector<BlockRun> requests;
    const auto joins_last = [&](uint64_t block) {
      if (requests.empty() || block - requests.back().end > kMaxGapBlocks ||
          block - requests.back().begin >= kMaxRequestBlocks) {
        return false;
      }
      for (uint64_t between = requests.back().end; between < block; ++between) {
        if (FindLocked(name, between) != nullptr) return false;
      }
      return true;
    };
    for (const BlockRun& run : runs) {
      for (uint64_t block = run.begin; block < run.end;) {
        if (const auto held = FindLocked(name, block)) {
          block = held->blocks().end;
          continue;
        }
        if (!joins_last(block)) requests.push_back({block, block});
        requests.back().end = ++block;
      }
    }
    return requests;
  }

  std::shared_ptr<CachedExtent> Cache(std::shared_ptr<Extent> extent) {
    const size_t size_bytes = extent->size_bytes();
    const auto entry = std::make_shared<CachedExtent>(
        CachedExtent{Cat("s3-extent:", next_entry_++), std::move(extent)});
    return cache::Insert(entry->key, entry, size_bytes);
  }

  void Unreserve(Unread::iterator place) {
    std::shared_ptr<Extent> extent = std::move(*place);
    unread_.erase(place);
    reservation_.Resize(reservation_.size_bytes() - extent->size_bytes());
    // A cursor's hold may last for long.
    if (cached_.size() == cached_.capacity()) {
      std::erase_if(cached_, [](const auto& entry) { return entry.expired(); });
      std::erase_if(extents_, [](const auto& entry) { return entry.second.expired(); });
      cached_.reserve(2 * cached_.size());
    }
    cached_.push_back(Cache(std::move(extent)));
  }

  void Settle(const Unread& unread, const Cached& cached) {
    for (const std::shared_ptr<Extent>& extent : unread) {
      if (extent->Settle()) Cache(extent);
    }
    for (const std::weak_ptr<CachedExtent>& weak : cached) {
      const std::shared_ptr<CachedExtent> entry = weak.lock();
      if (entry == nullptr || entry->extent->Settle()) continue;
      entry->extent = nullptr;
      cache::Resize(entry->key, entry.get(), 0);
    }
    const std::lock_guard lock(mutex_);
    if (extents_.size() < 2 * swept_size_) return;
    std::erase_if(extents_, [](const auto& entry) { return entry.second.expired(); });
    swept_size_ = extents_.size();
  }

  std::atomic<uint64_t> next_entry_{0};
  std::mutex mutex_;
  size_t holds_ = 0;
  bool stale_ = false;
  std::map<std::pair<ObjectName, uint64_t>, std::weak_ptr<Extent>> extents_;  // By first block.
  size_t swept_size_ = 0;
  Unread unread_;  // Oldest first.
  MemoryReservation reservation_;
  Cached cached_;  // Since the holds began.
  std::map<ObjectName, uint64_t> tags_;
};

ByteRange RangeOfBlocks(const ObjectInfo& object, BlockRun blocks) {
  const uint64_t offset_bytes = blocks.begin * kBlockBytes;
  return {offset_bytes, std::min(blocks.end * kBlockBytes, object.size_bytes) - offset_bytes};
}

Operation RangedGet(const NamedObject& object, ByteRange range) {
  Operation get{.method = "GET", .address = object.address, .range = range};
  if (object.info.version.starts_with('"')) get.headers["if-match"] = object.info.version;
  return get;
}

// Words what is wrong with an object that a log describes, as its reader never asked the store.
void CheckAgainstLog(const NamedObject& object, const Outcome& outcome) {
  const bool whole = object.info.version.starts_with(kLoggedWhole);
  if (!whole && !object.info.version.starts_with(kLoggedStart)) return;
  const std::string what =
      Cat(whole ? "data file \"" : "deletion vector \"", object.address.url(), '"');
  if (outcome.error_code() == "NoSuchKey") {
    throw Error(ErrorCode::kNotFound, what + " is missing",
                "The table needs it. It may have been vacuumed or deleted.");
  }
  if (!whole) return;
  const std::string range = outcome.response.header("content-range");
  const uint64_t size_bytes = std::strtoull(range.c_str() + (range.find('/') + 1), nullptr, 10);
  const bool differs = size_bytes != 0 && size_bytes != object.info.size_bytes;
  if (!differs && outcome.response.status != 416) return;
  throw Error(ErrorCode::kCorrupt, what + " is truncated or was replaced",
              Cat("It has ", differs ? Cat(size_bytes) : "fewer", " bytes, and the Delta log says ",
                  object.info.size_bytes, '.'));
}

}  // namespace

NamedObject::NamedObject(const ObjectInfo& object)
    : info(object),
      address(Resolve(object.key)),
      name(ObjectName::Of(Cat(address.server->cache_scope, '\0', address.server->endpoint, '\0',
                              object.size_bytes, '\0', object.version, '\0', address.url()))) {}

Extent::Extent(NamedObject object, BlockRun blocks)
    : object_(std::move(object)),
      blocks_(blocks),
      range_(RangeOfBlocks(object_.info, blocks)),
      call_(RangedGet(object_, range_)) {}

std::string_view Extent::Bytes() {
  if (!accepted_) {
    call_.Wait();
    Accept();
    ExtentTable::Instance().NoteRead(*this);
  }
  return call_.Wait().response.body;
}

void Extent::Accept() {
  const std::lock_guard lock(mutex_);
  if (accepted_) return;
  try {
    CheckAgainstLog(object_, call_.Wait());
  } catch (const Error&) {
    refused_ = true;
    throw;
  }
  const HttpResponse& response = call_.Require("read");
  const std::string etag = response.header("etag");
  const uint64_t tag = XXH3_64bits(etag.data(), etag.size()) | 1;
  const std::string url = object_.address.url();
  if (AdoptTag(object_.name, tag) != tag) {
    refused_ = true;
    ExtentTable::Instance().ForgetAfterHolds();
    disk_cache::Forget(url);
    throw Error(ErrorCode::kConflict,
                Cat("file \"", url, "\" was replaced since it was first read"),
                "What was cached of it has been dropped.", "Run the transaction again.");
  }
  on_disk_ = disk_cache::Write(object_.name, url, blocks_.begin, response.body, tag);
  accepted_ = true;
}

bool Extent::Settle() noexcept {
  try {
    if (!call_.done() || failed()) return false;
    Accept();
    return !on_disk_;
  } catch (const std::exception&) {
    return false;  // Whoever comes to need the bytes will meet the error.
  }
}

std::shared_ptr<void> HoldExtents() {
  ExtentTable& table = ExtentTable::Instance();
  table.Hold();
  return std::shared_ptr<ExtentTable>(&table, [](ExtentTable* held) { held->Release(); });
}

bool ExtentsAreHeld() { return ExtentTable::Instance().held(); }

std::shared_ptr<Extent> FindExtent(const NamedObject& object, uint64_t block) {
  return ExtentTable::Instance().Find(object.name, block);
}

std::shared_ptr<Extent> RequestBlocks(const NamedObject& object, std::span<const BlockRun> runs,
                                      StoreCounters* counters) {
  return ExtentTable::Instance().Request(object, runs, counters);
}

uint64_t KnownTag(ObjectName name) { return ExtentTable::Instance().AdoptTag(name, 0); }

uint64_t AdoptTag(ObjectName name, uint64_t tag) {
  return ExtentTable::Instance().AdoptTag(name, tag);
}

void ForgetExtents() { ExtentTable::Instance().Forget(); }

}  // namespace carbonlake::s3
