// The bounds on how many sessions are in memory, and on how much of it they take.
//
// To save, load or snapshot a session takes a copy of its state for a while. So the budget admits
// a session only if there stays room for the largest such copy, and copies take turns at that room.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <utility>

#include "absl/status/statusor.h"

namespace loopwise {

// All methods are thread-safe.
class MemoryBudget {
 public:
  // A share of the budget, given back when it is destroyed.
  using Reservation = std::shared_ptr<void>;

  struct Use {
    int64_t sessions = 0;
    int64_t bytes = 0;
  };

  // A copy this small that lasts only for a call is not worth counting, nor worth a wait.
  static constexpr int64_t kSmallCopyBytes = 1 << 20;

  // `evict` moves one idle session out of memory, and says whether there was one.
  MemoryBudget(Use limit, std::function<bool()> evict) : limit_(limit), evict_(std::move(evict)) {}
  ~MemoryBudget();

  // Reserves `wanted`, and keeps room for a copy of `copy_bytes` meanwhile. It may evict.
  absl::StatusOr<Reservation> Reserve(Use wanted, int64_t copy_bytes);
  // Waits up to `patience` for other copies to make room. It never evicts.
  absl::StatusOr<Reservation> ReserveCopy(int64_t bytes, std::chrono::milliseconds patience);
  Use use() const;

 private:
  absl::Status TryReserve(Use wanted, int64_t copy_bytes);
  void Release(Use held, int64_t copy_bytes);

  const Use limit_;
  const std::function<bool()> evict_;
  mutable std::mutex mutex_;
  std::condition_variable released_;
  Use use_;  // without copies
  int64_t copied_bytes_ = 0;
  std::multiset<int64_t> promised_copies_;
};

}  // namespace loopwise
