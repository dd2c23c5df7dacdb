#include "server/sessions/parallel_for.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>
#include <thread>
#include <vector>

#include "core/check.h"
#include "server/cores.h"

namespace loopwise {
namespace {

using Clock = std::chrono::steady_clock;
using Work = absl::FunctionRef<void(size_t)>;

constexpr std::chrono::microseconds kWorthAHelper{50};

class HelperThreads {
 public:
  HelperThreads() : helpers_(UsableCores() - 1) {
    for (std::jthread& helper : helpers_) {
      helper = std::jthread([this](const std::stop_token& stop) { Help(stop); });
    }
  }

  // Runs the parts in [first, end), unless the helpers are taken. The caller starts from the front
  // and the helpers from the back, so that a part tends to find its state in the same core's cache.
  bool Run(size_t first, size_t end, size_t wanted_helpers, const Work& work) {
    const std::unique_lock taken(taken_, std::try_to_lock);
    if (!taken) return false;
    std::unique_lock lock(mutex_);
    Expect(first_ == end_ && running_ == 0, "the last run's parts are all done");
    work_ = &work;
    first_ = first;
    end_ = end;
    lock.unlock();
    for (size_t i = 0; i < std::min(wanted_helpers, helpers_.size()); ++i) posted_.notify_one();
    for (lock.lock(); first_ < end_; lock.lock()) {
      const size_t part = first_++;
      lock.unlock();
      work(part);
    }
    lock.unlock();
    // The wait is for one part at most, which is often less than a wake-up takes.
    while (running_ > 0) std::this_thread::yield();
    return true;
  }

 private:
  void Help(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (posted_.wait(lock, stop, [this] { return first_ < end_; })) {
      const Work& work = *work_;
      const size_t part = --end_;
      ++running_;
      lock.unlock();
      work(part);
      --running_;
      lock.lock();
    }
  }

  std::mutex taken_;
  std::mutex mutex_;
  std::condition_variable_any posted_;
  const Work* work_ = nullptr;
  size_t first_ = 0, end_ = 0;
  std::atomic<int> running_ = 0;  // parts in the helpers' hands
  std::vector<std::jthread> helpers_;
};

}  // namespace

void ParallelFor(size_t count, Work work) {
  if (count == 1) return work(0);
  const Clock::time_point start = Clock::now();
  for (size_t done = 0; done < count;) {
    work(done++);
    const size_t left = count - done;
    const size_t shares =
        std::min<size_t>((Clock::now() - start) * left / done / kWorthAHelper, left);
    if (shares < 2) continue;
    static HelperThreads helpers;
    if (helpers.Run(done, count, shares - 1, work)) return;
  }
}

}  // namespace loopwise
