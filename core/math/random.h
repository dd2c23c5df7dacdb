// Seeded random numbers that are the same in every build and process, which neither the standard
// library's distributions nor Abseil's promise.
#pragma once

#include <cstdint>

#include "core/archive.h"

namespace loopwise {

// SplitMix64 (Steele, Lea and Flood, 2014). Each `stream` of one seed is a sequence of its own.
class Random {
 public:
  explicit Random(uint64_t seed, uint64_t stream = 0) : state_(Mix(Mix(seed + kGamma) + stream)) {}

  uint64_t Next() { return Mix(state_ += kGamma); }
  // In [0, 1).
  double Uniform() { return static_cast<double>(Next() >> 11) * 0x1p-53; }
  // +1 or -1.
  double Sign() { return (Next() >> 63) != 0 ? 1.0 : -1.0; }

  void Archive(StateArchive& archive) { archive.Bits("random", state_); }

 private:
  static constexpr uint64_t kGamma = 0x9e3779b97f4a7c15;

  static uint64_t Mix(uint64_t z) {
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  uint64_t state_;
};

}  // namespace loopwise
