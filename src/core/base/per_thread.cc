#include "core/base/per_thread.h"

#include <pthread.h>

#include <new>
#include <utility>
#include <vector>

namespace carbonlake::internal {
namespace {

using KeptValues = std::vector<std::shared_ptr<void>>;

pthread_key_t MakeKey() {
  pthread_key_t key = 0;
  const auto release = [](void* kept) { delete static_cast<KeptValues*>(kept); };
  if (pthread_key_create(&key, release) != 0) throw std::bad_alloc();
  return key;
}

}  // namespace

void KeepUntilThreadEnds(std::shared_ptr<void> value) {
  static const pthread_key_t key = MakeKey();
  auto* kept = static_cast<KeptValues*>(pthread_getspecific(key));
  if (kept == nullptr) {
    auto made = std::make_unique<KeptValues>();
    if (pthread_setspecific(key, made.get()) != 0) throw std::bad_alloc();
    kept = made.release();
  }
  kept->push_back(std::move(value));
}

}  // namespace carbonlake::internal
