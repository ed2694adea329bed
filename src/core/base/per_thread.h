#pragma once

#include <memory>
#include <new>
#include <type_traits>

namespace carbonlake {

namespace internal {
template <typename T, typename User>
inline thread_local T* per_thread = nullptr;

void KeepUntilThreadEnds(std::shared_ptr<void> value);
}  // namespace internal

// The calling thread's own T, made on first use. `User` tells apart two uses of one type. Use this
// for any thread-local with a destructor: glibc aborts when it lacks the memory to note that one,
// where this throws std::bad_alloc.
template <typename T, typename User = T>
T& PerThread() {
  T*& value = internal::per_thread<T, User>;
  if (value == nullptr) [[unlikely]] {
    const auto made = std::make_shared<T>();
    internal::KeepUntilThreadEnds(made);
    value = made.get();
  }
  return *value;
}

// The same, or null if it has not been made.
template <typename T, typename User = T>
T* FindPerThread() noexcept {
  return internal::per_thread<T, User>;
}

// The calling thread's instance of a C library's context.
template <auto kCreate, auto kFree>
auto* ThreadContext() {
  using Context = std::remove_pointer_t<decltype(kCreate())>;
  struct Free {
    void operator()(Context* context) const { kFree(context); }
  };
  auto& context = PerThread<std::unique_ptr<Context, Free>>();
  if (!context) context.reset(kCreate());
  if (!context) throw std::bad_alloc();
  return context.get();
}

}  // namespace carbonlake
