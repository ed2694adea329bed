#include "core/store/s3/patience.h"

#include <atomic>

#include "core/base/error.h"
#include "core/base/threads.h"

namespace carbonlake::s3 {
namespace {

using Instant = std::chrono::steady_clock::time_point;

// All the calls that clean up after trouble share this much time, unless one of them succeeds.
constexpr std::chrono::seconds kGrace{1};

// Enough to try a stalled request again.
constexpr int kHeldTimeouts = 3;

// Later calls are not cleaning up after it.
constexpr std::chrono::seconds kTroubleLasts{2};

std::atomic<HostState (*)()> host_state{nullptr};
std::atomic<Instant> trouble_since{Instant::min()};

}  // namespace

void SetHostStateCheck(HostState (*state)()) { host_state = state; }

void NoteStoreHealth(bool healthy) {
  trouble_since = healthy ? Instant::min() : std::chrono::steady_clock::now();
}

void CheckPatience(Instant start, std::chrono::seconds timeout) {
  try {
    CheckCancel();
  } catch (const Error&) {
    NoteStoreHealth(false);
    throw;
  }
  const auto ask = host_state.load();
  const HostState state = ask != nullptr ? ask() : HostState::kCancellable;
  if (state == HostState::kCancellable) return;

  const Instant trouble = trouble_since;
  const bool troubled = start < trouble + kTroubleLasts;
  const Instant deadline =
      troubled ? trouble + kGrace
               : start + (state == HostState::kHeld ? kHeldTimeouts * timeout : kGrace);
  if (std::chrono::steady_clock::now() < deadline) return;
  if (!troubled) NoteStoreHealth(false);
  throw Error(ErrorCode::kIo, "the object store did not answer while the transaction was ending");
}

}  // namespace carbonlake::s3
