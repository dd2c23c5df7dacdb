// Standard normal values by the ziggurat method (Marsaglia and Tsang, 2000).
//
// The area under exp(−x²/2) is covered by 256 layers of equal area. A value is a uniform point of a
// uniformly chosen layer; 99% of them lie under the layer above, and need one random word.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include "core/math/random.h"

namespace loopwise::sim {

class Normal {
 public:
  static const Normal& Get();

  double operator()(Random& random) const {
    for (;;) {
      const uint64_t word = random.Next();
      const int layer = static_cast<int>(word % kLayers);
      const double x =
          static_cast<double>(static_cast<int64_t>(word) >> 11) * 0x1p-52 * edge_[layer];
      if (std::abs(x) < edge_[layer + 1]) [[likely]]
        return x;
      if (layer == 0) return std::copysign(Tail(random), x);
      if (UnderCurve(random, layer, x)) return x;
    }
  }

 private:
  static constexpr int kLayers = 256;

  Normal();
  double Tail(Random& random) const;
  bool UnderCurve(Random& random, int layer, double x) const;

  std::array<double, kLayers + 1> edge_{};    // each layer's half-width, from the base up
  std::array<double, kLayers + 1> height_{};  // the curve at each edge
};

}  // namespace loopwise::sim
