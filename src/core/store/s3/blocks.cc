#include "core/store/s3/blocks.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <optional>

#include "core/base/error.h"
#include "core/base/memory.h"
#include "core/store/disk_cache.h"
#include "core/store/s3/call.h"

namespace carbonlake::s3 {
namespace {

using disk_cache::kBlockBytes;

// Fetching this many unwanted blocks costs less than another request.
constexpr uint64_t kMaxGapBlocks = 2;

// Longer runs are split, so that they come over several connections.
constexpr uint64_t kMaxRequestBlocks = 64;

// Consecutive blocks, from the disk or on their way from the store.
class Extent {
 public:
  Extent(uint64_t first_block, std::string bytes)
      : first_block_(first_block), from_disk_(std::move(bytes)) {}
  Extent(uint64_t first_block, Operation get)
      : first_block_(first_block), call_(std::in_place, std::move(get)) {}

  bool failed() const { return call_ && call_->failed(); }

  // Waits for the bytes from the start of `block` on.
  std::string_view From(uint64_t block, std::string_view cache_name) {
    const std::string_view bytes = call_ ? call_->Require("read").body : from_disk_;
    if (call_ && !stored_.exchange(true)) disk_cache::Write(cache_name, first_block_, bytes);
    return bytes.substr((block - first_block_) * kBlockBytes);
  }

 private:
  const uint64_t first_block_;
  const std::string from_disk_;
  std::optional<Call> call_;
  std::atomic<bool> stored_{false};
};

class BlockReader {
 public:
  BlockReader(const ObjectInfo& object, StoreCounters* counters)
      : object_(object),
        address_(Resolve(object.key)),
        name_(Cat(address_.server->cache_scope, ' ', address_.server->endpoint, ' ',
                  object.size_bytes, ' ', object.version, ' ', address_.url())),
        counters_(counters != nullptr ? *counters : ignored_) {}

  // Finds, or asks for, the blocks that hold the ranges.
  void Want(std::span<const ByteRange> ranges) {
    for (const auto& [offset_bytes, size_bytes] : ranges) {
      if (size_bytes == 0 || offset_bytes >= object_.size_bytes) continue;
      const uint64_t end_bytes =
          offset_bytes + std::min(size_bytes, object_.size_bytes - offset_bytes);
      for (uint64_t block = offset_bytes / kBlockBytes; block * kBlockBytes < end_bytes; ++block) {
        extents_[block] = nullptr;
      }
    }
    std::vector<uint64_t> run;
    for (auto& [block, extent] : extents_) {
      if ((extent = FindHeld(block)) != nullptr) continue;
      if (!run.empty() &&
          (block - run.back() > kMaxGapBlocks + 1 || block - run.front() >= kMaxRequestBlocks)) {
        Request(std::exchange(run, {}));
      }
      run.push_back(block);
    }
    if (!run.empty()) Request(run);
  }

  void Copy(uint64_t offset_bytes, std::span<char> out) {
    while (!out.empty()) {
      const uint64_t block = offset_bytes / kBlockBytes;
      const std::string_view bytes = extents_.at(block)->From(block, name_);
      const size_t copied = bytes.copy(out.data(), out.size(), offset_bytes % kBlockBytes);
      out = out.subspan(copied);
      offset_bytes += copied;
    }
  }

 private:
  std::string MemoryKey(uint64_t block) const { return Cat("s3-block:", block, ' ', name_); }

  uint64_t SizeBytes(uint64_t first, uint64_t last) const {
    return std::min((last + 1) * kBlockBytes, object_.size_bytes) - first * kBlockBytes;
  }

  // The cache's entries outlive a failed request, so each is a place that a new one can take.
  struct Place {
    std::mutex mutex;
    std::shared_ptr<Extent> extent;
  };

  void Hold(uint64_t block, std::shared_ptr<Extent> extent) {
    const auto place =
        cache::Insert(MemoryKey(block), std::make_shared<Place>(), SizeBytes(block, block));
    const std::lock_guard lock(place->mutex);
    place->extent = std::move(extent);
  }

  std::shared_ptr<Extent> FindHeld(uint64_t block) {
    if (const auto place = cache::Find<Place>(MemoryKey(block))) {
      const std::lock_guard lock(place->mutex);
      if (place->extent != nullptr && !place->extent->failed()) return place->extent;
    }
    spare_.resize(SizeBytes(block, block));
    if (!disk_cache::Read(name_, block, spare_)) return nullptr;
    ++counters_.cache_hits;
    auto extent = std::make_shared<Extent>(block, std::exchange(spare_, {}));
    Hold(block, extent);
    return extent;
  }

  void Request(const std::vector<uint64_t>& wanted) {
    const uint64_t first = wanted.front();
    Operation get{.method = "GET",
                  .address = address_,
                  .range = ByteRange{first * kBlockBytes, SizeBytes(first, wanted.back())}};
    if (object_.version.starts_with('"')) get.headers["if-match"] = object_.version;
    ++counters_.requests;
    counters_.bytes += get.range->size_bytes;
    const auto extent = std::make_shared<Extent>(first, std::move(get));
    for (uint64_t block = first; block <= wanted.back(); ++block) Hold(block, extent);
    for (const uint64_t block : wanted) extents_[block] = extent;
  }

  const ObjectInfo& object_;
  const Address address_;
  const std::string name_;
  StoreCounters ignored_;
  StoreCounters& counters_;
  std::map<uint64_t, std::shared_ptr<Extent>> extents_;  // By block.
  std::string spare_;
};

}  // namespace

void ReadBlocks(const ObjectInfo& object, uint64_t offset_bytes, std::span<char> out,
                StoreCounters* counters) {
  if (offset_bytes > object.size_bytes || out.size() > object.size_bytes - offset_bytes) {
    throw Error(ErrorCode::kCorrupt, Cat("could not read \"", PublicUrl(object.key),
                                         "\": the object is shorter than it should be"));
  }
  BlockReader reader(object, counters);
  const ByteRange range{offset_bytes, out.size()};
  reader.Want({&range, 1});
  reader.Copy(offset_bytes, out);
}

void PrefetchBlocks(const ObjectInfo& object, std::span<const ByteRange> ranges,
                    StoreCounters* counters) {
  BlockReader(object, counters).Want(ranges);
}

}  // namespace carbonlake::s3
