#include "core/sim/normal.h"

#include <numbers>

namespace loopwise::sim {
namespace {

// Where the tail begins, for 256 layers.
constexpr double kTailStart = 3.6541528853610088;

double Curve(double x) { return std::exp(-x * x / 2); }

}  // namespace

const Normal& Normal::Get() {
  static const Normal normal;
  return normal;
}

Normal::Normal() {
  const double tail = std::sqrt(std::numbers::pi / 2) * std::erfc(kTailStart / std::numbers::sqrt2);
  const double area = kTailStart * Curve(kTailStart) + tail;
  edge_[0] = area / Curve(kTailStart);
  edge_[1] = kTailStart;
  for (int i = 2; i < kLayers; ++i) {
    edge_[i] = std::sqrt(-2 * std::log(area / edge_[i - 1] + Curve(edge_[i - 1])));
  }
  for (int i = 0; i <= kLayers; ++i) height_[i] = Curve(edge_[i]);
}

double Normal::Tail(Random& random) const {
  for (;;) {
    const double x = -std::log1p(-random.Uniform()) / kTailStart;
    const double y = -std::log1p(-random.Uniform());
    if (2 * y > x * x) return kTailStart + x;
  }
}

bool Normal::UnderCurve(Random& random, int layer, double x) const {
  return std::lerp(height_[layer], height_[layer + 1], random.Uniform()) < Curve(x);
}

}  // namespace loopwise::sim
