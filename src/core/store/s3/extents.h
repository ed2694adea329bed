// What this process has asked of stores: runs of blocks, on their way or arrived.
//
// An extent that nobody has read is reserved memory, up to a share of the limit, while any hold
// lasts. The others are ordinary cache entries. When the last hold ends, requests that are still
// under way are abandoned, and memory is freed of all that the disk cache has taken.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>

#include "core/store/disk_cache.h"
#include "core/store/s3/call.h"

namespace carbonlake::s3 {

// One version of an object on one server.
struct NamedObject {
  explicit NamedObject(const ObjectInfo& object);

  ObjectInfo info;
  Address address;
  disk_cache::ObjectName name;
};

struct BlockRun {
  uint64_t begin;
  uint64_t end;
};

// Thread-safe.
class Extent {
 public:
  // Sends the request.
  Extent(NamedObject object, BlockRun blocks);

  BlockRun blocks() const { return blocks_; }
  uint64_t size_bytes() const { return range_.size_bytes; }
  bool failed() const { return call_.failed() || refused_; }

  // Waits for the bytes, which last as the extent does. Throws if the request failed, or if they
  // are of another version of the object than those read before.
  std::string_view Bytes();

  // Puts the bytes on the disk if they have come. True if they are sound, but not there.
  bool Settle() noexcept;

 private:
  void Accept();

  const NamedObject object_;
  const BlockRun blocks_;
  const ByteRange range_;
  const Call call_;
  std::mutex mutex_;
  std::atomic<bool> accepted_{false};
  std::atomic<bool> refused_{false};
  std::atomic<bool> on_disk_{false};
};

// The functions are thread-safe.
std::shared_ptr<void> HoldExtents();
bool ExtentsAreHeld();

// The extent that has a block, or null. Failed ones do not count.
std::shared_ptr<Extent> FindExtent(const NamedObject& object, uint64_t block);

// Asks for those blocks of the ascending `runs` that no extent has, with as few requests as their
// gaps allow, and returns the extent of the first. The caller has a hold.
std::shared_ptr<Extent> RequestBlocks(const NamedObject& object, std::span<const BlockRun> runs,
                                      StoreCounters* counters);

// The hash of the ETag under which this process has read an object, or 0. The first stays.
uint64_t KnownTag(disk_cache::ObjectName name);
uint64_t AdoptTag(disk_cache::ObjectName name, uint64_t tag);

// Drops all that this process has read from stores, and all that it made of that.
void ForgetExtents();

}  // namespace carbonlake::s3
