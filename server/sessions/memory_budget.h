// The bounds on how many sessions are in memory, and on how much of it they take.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>

#include "absl/status/statusor.h"

namespace loopwise {

class MemoryBudget {
 public:
  // A share of the budget, given back when it is destroyed.
  using Reservation = std::shared_ptr<void>;

  struct Use {
    int64_t sessions = 0;
    int64_t bytes = 0;
  };

  // `evict` moves one idle session out of memory, and says whether there was one.
  MemoryBudget(Use limit, std::function<bool()> evict) : limit_(limit), evict_(std::move(evict)) {}

  absl::StatusOr<Reservation> Reserve(Use wanted);
  Use use() const;

 private:
  absl::Status TryReserve(Use wanted);

  const Use limit_;
  const std::function<bool()> evict_;
  mutable std::mutex mutex_;
  Use use_;
};

}  // namespace loopwise
