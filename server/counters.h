// What the server counts as it runs. The metrics page reads these; a step only adds to them.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace loopwise {

struct Counters {
  using Count = std::atomic<int64_t>;

  // Bucket i counts the steps that took under 2^i µs; the last takes the rest.
  static constexpr int kTimeBuckets = 22;
  std::array<Count, kTimeBuckets> step_times{};
  Count step_nanoseconds;
  std::array<Count, 32> flagged_steps{};  // by loopwise.v1.Flag
  Count rejected_steps;
  Count repeated_steps;

  Count calls;  // open now
  Count refused_calls;
  Count unauthenticated_calls;
};

}  // namespace loopwise
