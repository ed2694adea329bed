#include "core/store/overlap.h"

#include <gtest/gtest.h>

#include <latch>
#include <set>
#include <stdexcept>
#include <string>
#include <thread>

#include "core/base/threads.h"

namespace carbonlake {
namespace {

class Overlap : public testing::Test {
 protected:
  void SetUp() override { SetMaxThreads(1); }
  void TearDown() override { SetMaxThreads(max_threads_); }

 private:
  const int max_threads_ = MaxThreads();
};

TEST_F(Overlap, TakesNoThreadUnlessATaskWaits) {
  std::set<std::thread::id> threads;
  OverlapFor(20, [&](size_t) { threads.insert(std::this_thread::get_id()); });
  EXPECT_EQ(threads, std::set{std::this_thread::get_id()});
}

TEST_F(Overlap, TasksWaitTogetherAndTheFirstFailureCounts) {
  std::latch all_started(20);
  try {
    OverlapFor(20, [&](size_t i) {
      AboutToWait();
      all_started.arrive_and_wait();
      if (i >= 7) throw std::runtime_error(std::to_string(i));
    });
    ADD_FAILURE() << "nothing was thrown";
  } catch (const std::runtime_error& error) {
    EXPECT_STREQ(error.what(), "7");
  }
}

}  // namespace
}  // namespace carbonlake
