#include "core/exec/scan_spec.h"

#include <atomic>

namespace carbonlake::exec {
namespace {

std::atomic<bool> indexes_enabled{true};

}  // namespace

void SetIndexesEnabled(bool enabled) { indexes_enabled = enabled; }

bool IndexesEnabled() { return indexes_enabled; }

}  // namespace carbonlake::exec
