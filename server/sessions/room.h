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

class Room {
 public:
  // A share of the room, given back when it is destroyed.
  using Lease = std::shared_ptr<void>;

  struct Use {
    int64_t sessions = 0;
    int64_t bytes = 0;
  };

  // `clear` moves one idle session out of memory, and says whether there was one.
  Room(Use limit, std::function<bool()> clear) : limit_(limit), clear_(std::move(clear)) {}

  absl::StatusOr<Lease> Take(Use wanted);
  Use use() const;

 private:
  absl::Status TryTake(Use wanted);

  const Use limit_;
  const std::function<bool()> clear_;
  mutable std::mutex mutex_;
  Use use_;
};

}  // namespace loopwise
