// Standard normal values by the Box–Muller transform, on vector instructions. The halves of a
// random word give a uniform u and an angle θ, and so the pair √(−2 ln u) · (cos θ, sin θ). The
// values have single precision, and reach 6.6 standard deviations.
#pragma once

#include <array>
#include <span>

#include "core/math/random.h"
#include "core/sim/series.h"

namespace loopwise::sim {

// A sequence for each of 1 or kLanes generators, which depends on that generator alone.
class Normals {
 public:
  static constexpr size_t kPairs = 64;  // made at once, for each lane

  explicit Normals(std::span<Random> random) : random_(random) {}

  // Each lane's next value. They last until the next call.
  const double* Next() {
    if (taken_ == 2 * kPairs) Refill();
    return &values_[taken_++ * random_.size()];
  }

 private:
  void Refill();

  std::span<Random> random_;
  size_t taken_ = 2 * kPairs;
  alignas(64) std::array<double, 2 * kPairs * kLanes> values_{};
};

}  // namespace loopwise::sim
