#include "fuzz/targets.h"

#include <algorithm>
#include <map>
#include <new>

#include "core/base/memory.h"
#include "core/base/threads.h"

// The linker puts these in the place of the checksums. A fuzzer would never get past real ones,
// while whoever crafts a file can compute them.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" uint32_t __wrap_libdeflate_crc32(uint32_t, const void*, size_t) { return 0; }
extern "C" uint64_t __wrap_XXH3_64bits(const void*, size_t) { return 0; }
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace carbonlake::fuzz {
namespace {

class OneObjectStore final : public ObjectStore {
 public:
  explicit OneObjectStore(std::string_view bytes) : bytes_(bytes) {}

  std::optional<ObjectInfo> Stat(const std::string& key) override {
    return ObjectInfo{key, bytes_.size()};
  }
  void ReadAt(const std::string& key, uint64_t offset_bytes, std::span<char> out) override {
    if (offset_bytes > bytes_.size() || out.size() > bytes_.size() - offset_bytes) {
      throw Error(ErrorCode::kCorrupt, Cat("file \"", key, "\" is truncated"));
    }
    std::copy_n(bytes_.data() + offset_bytes, out.size(), out.data());
  }
  std::vector<ObjectInfo> List(const std::string&, bool, const std::string&) override { return {}; }
  std::unique_ptr<ObjectWriter> Create(const std::string&) override { std::abort(); }
  bool PutIfAbsent(const std::string&, std::string_view) override { std::abort(); }
  void Delete(const std::string&) override { std::abort(); }

 private:
  std::string_view bytes_;
};

}  // namespace

Target FindTarget(std::string_view name) {
  static const std::map<std::string_view, Target> targets = {
      {"thrift", Thrift},   {"pages", Pages},     {"index", Index},
      {"vectors", Vectors}, {"log", Log},         {"rules", Rules},
      {"csv", Csv},         {"variant", Variant}, {"checkpoint", Checkpoint}};
  const auto found = targets.find(name);
  return found != targets.end() ? found->second : nullptr;
}

void Run(Target target, std::string_view bytes) {
  SetMaxThreads(1);
  SetMemoryLimit(size_t{4} << 20);
  try {
    Attempt([&] { target(bytes); });
  } catch (const std::bad_alloc&) {
    // The C API reports this as an error.
  }
  cache::Clear();
  TakeWarnings();
}

std::shared_ptr<ObjectStore> StoreOf(std::string_view bytes) {
  return std::make_shared<OneObjectStore>(bytes);
}

}  // namespace carbonlake::fuzz
