#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <latch>
#include <set>
#include <vector>

#include "core/base/error.h"
#include "core/base/memory.h"
#include "core/base/threads.h"

namespace carbonlake {
namespace {

class Resources : public testing::Test {
 protected:
  void SetUp() override {
    SetMaxThreads(4);
    cache::Clear();
  }
  void TearDown() override {
    SetMaxThreads(threads_);
    SetMemoryLimit(limit_bytes_);
    SetCancelCheck(nullptr);
    ShareThreads(nullptr, 0);
  }

 private:
  int threads_ = MaxThreads();
  size_t limit_bytes_ = MemoryLimit();
};

TEST_F(Resources, NestedLoopsRunEachTaskOnce) {
  std::atomic<size_t> sum{0};
  ParallelFor(
      50, 4, [&](size_t i, int) { ParallelFor(20, 4, [&](size_t j, int) { sum += i * 20 + j; }); });
  EXPECT_EQ(sum, 999 * 1000 / 2);
}

TEST_F(Resources, ThreadsKeepToStretches) {
  constexpr size_t kCount = 1000;
  std::array<std::vector<size_t>, 2> taken;
  std::latch both_started(2);
  ParallelForInStretches(kCount, 2, [&](size_t i, int worker) {
    if (taken[worker].empty()) both_started.arrive_and_wait();
    taken[worker].push_back(i);
  });
  EXPECT_EQ(taken[0][0], 0);
  EXPECT_EQ(taken[1][0], kCount / 2);

  std::vector<size_t> all = taken[0];
  all.insert(all.end(), taken[1].begin(), taken[1].end());
  size_t jumps = 0;
  for (size_t i = 1; i < all.size(); ++i) jumps += all[i] != all[i - 1] + 1 ? 1 : 0;
  EXPECT_LE(jumps, 11);  // Each halves what is left.
  EXPECT_EQ(all.size(), kCount);
  EXPECT_EQ(std::set(all.begin(), all.end()).size(), kCount);
  EXPECT_EQ(std::ranges::max(all), kCount - 1);
}

TEST_F(Resources, LoopsTakeHelpersOnlyWhileTheServerHasRoom) {
  for (const auto& [others, expected] : {std::pair{0, 3}, {1, 3}, {3, 4}, {7, 8}}) {
    int32_t working = others;
    ShareThreads(&working, 3);
    ParallelFor(100, 4, [&, expected = expected](size_t, int worker) {
      if (worker != 0) return;
      ParallelFor(2, 4, [&](size_t, int) { EXPECT_EQ(std::atomic_ref(working), expected); });
    });
    EXPECT_EQ(working, others);
  }
}

TEST_F(Resources, AFailedLoopGivesItsThreadsBack) {
  int32_t working = 0;
  ShareThreads(&working, 3);
  EXPECT_THROW(ParallelFor(9, 4, [](size_t, int) { throw Error(ErrorCode::kIo, "no"); }), Error);
  EXPECT_EQ(working, 0);
}

TEST_F(Resources, TheFirstFailureIsRethrown) {
  try {
    ParallelFor(100, 4, [](size_t i, int) {
      if (i >= 7) throw Error(ErrorCode::kIo, Cat("task ", i));
    });
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.message(), "task 7");
  }
}

TEST_F(Resources, NoTaskStartsAfterACancel) {
  SetCancelCheck([] { return true; });
  EXPECT_THROW(ParallelFor(9, 4, [](size_t, int) { ADD_FAILURE(); }), Error);
}

TEST_F(Resources, ReservationsEvictTheLeastRecentlyUsed) {
  SetMemoryLimit(4'000'000);
  for (const char* key : {"a", "b"}) cache::Insert(key, std::make_shared<int>(1), 1'000'000);
  EXPECT_EQ(*cache::Insert("a", std::make_shared<int>(2), 1), 1);
  EXPECT_NE(cache::Find<int>("a"), nullptr);
  MemoryReservation reservation;
  reservation.Resize(1'500'000);
  EXPECT_EQ(cache::Find<int>("b"), nullptr);
  const auto held = cache::Find<int>("a");
  ASSERT_NE(held, nullptr);
  cache::Resize("a", held.get(), 2'000'000);
  EXPECT_EQ(cache::SizeBytes(), 0);
}

}  // namespace
}  // namespace carbonlake
