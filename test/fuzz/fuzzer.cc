// libFuzzer's entry point. CARBONLAKE_FUZZ_TARGET names the target.
#include <cstdio>
#include <new>

#include "fuzz/targets.h"

// AddressSanitizer's own operator new aborts where the real one throws.
void* operator new(size_t size_bytes) {
  void* memory = std::malloc(size_bytes);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
void* operator new[](size_t size_bytes) { return operator new(size_bytes); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }

// Large allocations fail, which also tests what happens then.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" const char* __asan_default_options() {
  return "allocator_may_return_null=1:max_allocation_size_mb=64:alloc_dealloc_mismatch=0";
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size_bytes) {
  static const carbonlake::fuzz::Target target = [] {
    const char* name = std::getenv("CARBONLAKE_FUZZ_TARGET");
    const auto found = carbonlake::fuzz::FindTarget(name != nullptr ? name : "");
    if (found == nullptr) {
      std::fputs("CARBONLAKE_FUZZ_TARGET must name a folder of test/fuzz/corpus\n", stderr);
      std::_Exit(2);
    }
    return found;
  }();
  carbonlake::fuzz::Run(target, {reinterpret_cast<const char*>(data), size_bytes});
  return 0;
}
