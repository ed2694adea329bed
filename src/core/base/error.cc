#include "core/base/error.h"

#include <algorithm>
#include <atomic>
#include <mutex>

namespace carbonlake {
namespace {

constexpr size_t kMaxWarnings = 16;

std::mutex warnings_mutex;
std::vector<std::string> warnings;
std::atomic<bool> any_warning{false};

}  // namespace

void Warn(std::string message) {
  std::lock_guard lock(warnings_mutex);
  if (warnings.size() < kMaxWarnings &&
      std::find(warnings.begin(), warnings.end(), message) == warnings.end()) {
    warnings.push_back(std::move(message));
  }
  any_warning = true;
}

std::vector<std::string> TakeWarnings() {
  if (!any_warning.load(std::memory_order_relaxed)) return {};
  std::lock_guard lock(warnings_mutex);
  any_warning = false;
  return std::exchange(warnings, {});
}

}  // namespace carbonlake
