#include "core/store/listed_store.h"

#include <algorithm>

namespace carbonlake {
namespace {

class ListedStore final : public ObjectStore {
 public:
  ListedStore(std::shared_ptr<ObjectStore> store, const std::string& folder)
      : store_(std::move(store)), objects_(store_->List(folder, /*recursive=*/true, "")) {}

  std::optional<ObjectInfo> Stat(const std::string& key) override {
    const auto found = From(key);
    if (found == objects_.end() || found->key != key) return std::nullopt;
    return *found;
  }

  std::vector<ObjectInfo> List(const std::string& folder, bool recursive,
                               const std::string& start_after) override {
    const std::string prefix = JoinKey(folder, "");
    std::vector<ObjectInfo> listed;
    for (auto next = From(prefix); next != objects_.end() && next->key.starts_with(prefix);
         ++next) {
      const bool deep = next->key.find('/', prefix.size()) != std::string::npos;
      if (next->key > start_after && (recursive || !deep)) listed.push_back(*next);
    }
    return listed;
  }

  void ReadAt(const std::string& key, uint64_t offset_bytes, std::span<char> out) override {
    store_->ReadAt(key, offset_bytes, out);
  }
  void Read(const ObjectInfo& object, uint64_t offset_bytes, std::span<char> out,
            StoreCounters* counters) override {
    store_->Read(object, offset_bytes, out, counters);
  }
  std::unique_ptr<ObjectWriter> Create(const std::string& key) override {
    return store_->Create(key);
  }
  bool PutIfAbsent(const std::string& key, std::string_view bytes) override {
    return store_->PutIfAbsent(key, bytes);
  }
  void Delete(const std::string& key) override { store_->Delete(key); }

 private:
  std::vector<ObjectInfo>::const_iterator From(const std::string& key) const {
    return std::partition_point(objects_.begin(), objects_.end(),
                                [&](const ObjectInfo& object) { return object.key < key; });
  }

  const std::shared_ptr<ObjectStore> store_;
  const std::vector<ObjectInfo> objects_;
};

}  // namespace

std::shared_ptr<ObjectStore> ListedBelow(std::shared_ptr<ObjectStore> store,
                                         const std::string& folder) {
  if (!store->remote()) return store;
  return std::make_shared<ListedStore>(std::move(store), folder);
}

}  // namespace carbonlake
