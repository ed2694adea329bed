// Immutable objects addressed by key. A local key is an absolute path. Failures throw an Error
// that names the key and the cause.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace carbonlake {

struct ObjectInfo {
  std::string key;
  uint64_t size_bytes = 0;
  int64_t modified_micros = 0;
  // Differs whenever the key's contents do, so that caches can be keyed by it.
  std::string version;
};

struct FolderEntry {
  std::string name;
  bool is_folder = false;
};

struct ByteRange {
  uint64_t offset_bytes = 0;
  uint64_t size_bytes = 0;
};

// What a remote store has done for one thread.
struct StoreCounters {
  uint64_t requests = 0;
  uint64_t bytes = 0;       // Asked of the store.
  uint64_t cache_hits = 0;  // Blocks found on the local disk.
};

// An object that appears whole under its key or not at all. Dropping an unfinished one discards it.
// May hold a file descriptor until then.
class ObjectWriter {
 public:
  virtual ~ObjectWriter() = default;
  virtual void Append(std::string_view bytes) = 0;
  // `durable` also makes the object and its name survive a power failure.
  virtual ObjectInfo Finish(bool durable) = 0;
};

// Thread-safe. Holds no file descriptor between calls, but for a few of objects that are held.
class ObjectStore {
 public:
  virtual ~ObjectStore() = default;

  // Nothing if there is no such object. A folder is not an object.
  virtual std::optional<ObjectInfo> Stat(const std::string& key) = 0;

  // Fills all of `out` or fails; short reads are errors.
  virtual void ReadAt(const std::string& key, uint64_t offset_bytes, std::span<char> out) = 0;

  // Says that the object will be read often while the result lasts, which may be null.
  virtual std::shared_ptr<void> Hold(const std::string& /*key*/) { return nullptr; }

  // As ReadAt(), but may use a cache, and fails rather than read another version of the object.
  // `counters` may be null.
  virtual void Read(const ObjectInfo& object, uint64_t offset_bytes, std::span<char> out,
                    StoreCounters* /*counters*/) {
    ReadAt(object.key, offset_bytes, out);
  }

  // Whether each request takes so long that callers should make few, and ask ahead.
  virtual bool remote() const { return false; }

  // Starts fetching what Read() will be asked for, and returns. A failure shows only in that call.
  virtual void Prefetch(const ObjectInfo& /*object*/, std::span<const ByteRange> /*ranges*/,
                        StoreCounters* /*counters*/) {}

  // The objects in `folder` whose keys sort after `start_after`, in key order. A missing folder
  // has none.
  virtual std::vector<ObjectInfo> List(const std::string& folder, bool recursive,
                                       const std::string& start_after) = 0;

  // What lies directly in `folder`, as List() gives it; or nothing, if that takes several requests.
  virtual std::optional<std::vector<ObjectInfo>> ListIfShort(const std::string& folder) {
    return List(folder, /*recursive=*/false, "");
  }

  // What lies directly in `folder`, in name order. Cheaper than List(), as it asks nothing about
  // each object. Nothing if there is no such folder.
  virtual std::optional<std::vector<FolderEntry>> Children(const std::string& folder);

  // A value that changes when an entry of `folder` comes or goes, if the store can vouch for one.
  virtual std::optional<std::string> FolderVersion(const std::string& /*folder*/) { return {}; }

  // Creates missing folders. Keys are unique, so the object must not exist.
  virtual std::unique_ptr<ObjectWriter> Create(const std::string& key) = 0;

  // Atomic and durable. False if `key` is taken.
  virtual bool PutIfAbsent(const std::string& key, std::string_view bytes) = 0;

  // Succeeds if the object is already gone.
  virtual void Delete(const std::string& key) = 0;
};

// The whole of an object.
std::string ReadObject(ObjectStore& store, const ObjectInfo& object);

// Joins a folder's key and a relative one.
std::string JoinKey(std::string_view folder, std::string_view name);

// The local file system. A new file or folder gets the permissions of the folder that holds it,
// except that others may never write.
std::shared_ptr<ObjectStore> LocalStore();

}  // namespace carbonlake
