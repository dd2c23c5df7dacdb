#include "core/control/auto/modulator.h"

#include <algorithm>
#include <cmath>

#include "core/control/auto/constants.h"

namespace loopwise::adaptive {

Modulator::Modulator(const Problem& problem)
    : allowed_(problem.allowed),
      du_min_(problem.du_min),
      gaps_(Vector::Zero(problem.inputs)),
      cycle_(Vector::Ones(problem.inputs)),
      owed_(gaps_) {
  for (int j = 0; j < problem.inputs; ++j) {
    for (size_t k = 0; k < allowed_[j].size(); ++k) {
      if (k > 0) gaps_[j] = std::max(gaps_[j], allowed_[j][k].low - allowed_[j][k - 1].high);
      cycle_[j] = std::max<double>(cycle_[j], allowed_[j][k].dwell);
    }
  }
}

void Modulator::Round(const Observation& observation, const Units& units, MutableValues u,
                      Vector& ripple) {
  std::shift_right(ripple.begin(), ripple.end(), owed_.size());
  for (int j = 0; j < owed_.size(); ++j) {
    const double wanted = u[j];
    const double sent = observation.inputs[j].sent;
    const double low = observation.low[j];
    const double high = observation.high[j];
    u[j] = std::clamp(wanted + owed_[j] / cycle_[j], low, high);
    if (!allowed_[j].empty()) u[j] = Nearest(allowed_[j], u[j]);
    if (std::abs(u[j] - sent) < du_min_[j] && sent >= low && sent <= high) u[j] = sent;
    const double most = cycle_[j] * gaps_[j];
    owed_[j] = std::clamp(owed_[j] + wanted - u[j], -most, most);
    ripple[j] = (u[j] - wanted) / units.probe[j];
  }
}

}  // namespace loopwise::adaptive
