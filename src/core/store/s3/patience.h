// How long to wait for a store. Normally that is until the user cancels. But a host cannot cancel
// while it ends a transaction, and what it asks for then can wait for a later day: publishing a
// version, or deleting files.
#pragma once

#include <chrono>

namespace carbonlake::s3 {

// In the order of cl_host_state.
enum class HostState { kCancellable, kHeld, kHeldWithCancelPending };

// `state` is called from any thread, and may only read flags.
void SetHostStateCheck(HostState (*state)());

// Says whether a call ended with a useful answer, rather than by a cancel or a series of faults.
void NoteStoreHealth(bool healthy);

// Throws if a wait that began at `start` should end: kCancelled for a cancel, or kIo if the host
// cannot cancel and the wait has lasted for a few of `timeout`, or for a moment after other
// trouble.
void CheckPatience(std::chrono::steady_clock::time_point start, std::chrono::seconds timeout);

}  // namespace carbonlake::s3
