#include "core/control/auto/weights.h"

#include <algorithm>

#include "core/control/auto/motion.h"

namespace loopwise::adaptive {
namespace {

constexpr int kReachSteps = 8;
constexpr double kNoiseMargin = 10;

}  // namespace

void ChooseWeights(const Model& model, double* x, double* work, Weights& weights) {
  const int ny = model.sizes.outputs;
  const int m = model.sizes.inputs;
  const Motion motion(model);
  double* peak = work + model.sizes.block;
  for (Buffer* weight : {&weights.Q, &weights.R, &weights.S}) std::ranges::fill(*weight, 0.0);
  for (int j = 0; j < m; ++j) {
    weights.S[j * (m + 1)] = 1;
    std::fill_n(x, motion.states, 0.0);
    std::fill_n(peak, ny, 0.0);
    motion.Move(&weights.S[j * m], x);
    // The peak over one span, less what instability adds: its growth over the fourth span.
    for (int span = 0; span < 4; ++span) {
      double* own = peak + span * ny;
      if (span > 0) std::copy_n(own - ny, ny, own);
      for (int step = 0; step < kReachSteps; ++step) {
        motion.Advance(x, work);
        for (int i = 0; i < ny; ++i) own[i] = std::max(own[i], Square(x[motion.error + i]));
      }
    }
    for (int i = 0; i < ny; ++i) {
      if (peak[i] > 0) weights.Q[i * (ny + 1)] += peak[i] * (peak[2 * ny + i] / peak[3 * ny + i]);
    }
  }
  for (int i = 0; i < ny; ++i) {
    double& weight = weights.Q[i * (ny + 1)];
    weight = 1 / (weight + Square(kNoiseMargin) * model.variance[i]);
  }
}

}  // namespace loopwise::adaptive
