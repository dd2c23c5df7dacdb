#include "core/control/auto/explorer.h"

#include <algorithm>
#include <cmath>

namespace loopwise::adaptive {
namespace {

constexpr double kFree = 1e100;

}  // namespace

Explorer::Explorer(int inputs, uint64_t seed)
    : random_(seed),
      centre_(inputs),
      radius_(inputs, 1),
      pace_(inputs, kFree),
      stride_(inputs),
      last_(inputs),
      sign_(inputs),
      left_(inputs),
      probe_(inputs),
      last_probe_(inputs) {
  for (double& sign : sign_) sign = random_.Sign();
  for (double& left : left_) left = random_.Uniform();
}

void Explorer::Start(const double* u) {
  std::copy_n(u, centre_.size(), centre_.begin());
  last_ = centre_;
  std::ranges::fill(radius_, 1.0);
  std::ranges::fill(pace_, kFree);
  Quiet();
}

void Explorer::Witness(const double* u) {
  for (size_t j = 0; j < centre_.size(); ++j) {
    const double low = std::min(centre_[j] - radius_[j], u[j] - 1);
    const double high = std::max(centre_[j] + radius_[j], u[j] + 1);
    centre_[j] = (low + high) / 2;
    radius_[j] = (high - low) / 2;
    pace_[j] = std::max({0.2, std::abs(u[j] - last_[j]), pace_[j] < kFree ? 0.9 * pace_[j] : 0});
    last_[j] = u[j];
  }
}

void Explorer::Restrain(const Learner& learner, const double* u, const double* move, bool falling,
                        Bounds& bounds) {
  for (size_t j = 0; j < centre_.size(); ++j) {
    const double wish = std::clamp(u[j] + move[j], bounds.now_low[j], bounds.now_high[j]);
    const double margin = std::abs(probe_[j]);
    const double away = std::abs(wish - centre_[j]) + margin;
    if (away > radius_[j] && learner.ready()) {
      const double sure = std::max(learner.model().evidence[j] - 2, 0.0);
      double growth = std::min(1.02 + 0.3 * sure * sure, 3.0);
      if (falling) growth *= std::isinf(bounds.high[j] - bounds.low[j]) ? 2 : 1.2;
      radius_[j] = std::min(away, radius_[j] * growth);
    }
    // A young model's moves may only grow step by step.
    stride_[j] = std::max(0.9 * stride_[j], std::abs(u[j] - last_[j]));
    last_[j] = u[j];
    const double pace = learner.age() < 100 && !falling
                            ? std::min(pace_[j], 1 + margin + 1.5 * stride_[j])
                            : pace_[j];
    const double room = std::max(radius_[j] - margin, 0.0);
    const double low = std::max(centre_[j] - room, u[j] - pace);
    const double high = std::min(centre_[j] + room, u[j] + pace);
    const double least = bounds.now_low[j];
    bounds.now_low[j] = std::clamp(std::min(low, high), least, bounds.now_high[j]);
    bounds.now_high[j] = std::clamp(std::max(low, high), least, bounds.now_high[j]);
    pace_[j] = std::min(1.3 * pace_[j], kFree);
  }
}

bool Explorer::Probe(const Learner& learner, double boost, bool guided, bool falling) {
  const Model& model = learner.model();
  const int m = model.sizes.inputs;
  const double age = learner.age() + 1;
  bool any = false;
  last_probe_ = probe_;
  for (int j = 0; j < m; ++j) {
    const bool proven = learner.ready() && model.evidence[j] > kProven;
    double size = 0;
    double flip = 0.5;
    if (!learner.ready() || (!proven && (!model.Responds() || age < 100))) {
      size = falling ? std::max(boost, 0.3 * radius_[j]) : boost;
      flip = std::clamp(2.0 * model.sizes.block / age, 0.04, 0.5);
      radius_[j] = std::max(radius_[j], boost);
    } else if (age < 3 * model.sizes.block + 3 || learner.borrowed() || guided || learner.lost()) {
      size = learner.borrowed() ? 0.5 : 1;
    } else if (age < 300 + 10 * model.sizes.max_features()) {
      const Law& law = learner.law();
      const double share = 0.1 * std::sqrt(model.features() / age);
      size = std::min(1.0, std::sqrt(share * std::min(law.amplification, 30.0) * law.noise_cost /
                                     (m * law.curvature[j])));
      if (!(size > 1e-3)) size = 0;
    }
    // The first steps turn one input each, so that no two move alike. Later pulses are from half
    // to one and a half times their usual length.
    if (age <= m + 1 ? age == j + 2 : (left_[j] -= flip) <= 0) {
      sign_[j] = -sign_[j];
      left_[j] = 0.2 + (1 - 0.2) * 1.6 * random_.Uniform();
    }
    probe_[j] = sign_[j] * size;
    any |= size > 0;
  }
  return any;
}

void Explorer::Quiet() {
  last_probe_ = probe_;
  std::ranges::fill(probe_, 0.0);
}

void Explorer::Archive(StateArchive& archive) {
  random_.Archive(archive);
  archive.Reals("centre", centre_);
  archive.Reals("radius", radius_);
  archive.Reals("pace", pace_);
  archive.Reals("stride", stride_);
  archive.Reals("witnessed", last_);
  archive.Reals("sign", sign_);
  archive.Reals("left", left_);
  archive.Reals("probe", probe_);
}

}  // namespace loopwise::adaptive
