#include "core/control/auto/explorer.h"

#include <algorithm>
#include <cmath>

namespace loopwise::adaptive {
namespace {

constexpr double kFree = 1e100;
constexpr double kCreep = 1.02;  // the least and the most that a radius grows by in a step
constexpr double kLeap = 3;
constexpr double kUnlimitedRadius = 4;  // to start with, for an input with no limits to slam into
constexpr double kUnprovenRadius = 4;
constexpr double kBriefBoost = 1.8;
constexpr int kTrial = 50;        // steps for which the errors of probing call for no wider radius
constexpr int kInsistence = 100;  // steps for which an idle input is probed beside ones that work
constexpr double kDitherShare = 0.25;
constexpr double kLeastPace = 0.2;
constexpr double kPaceGrowth = 1.3;

}  // namespace

Explorer::Explorer(int inputs, uint64_t seed)
    : random_(seed),
      centre_(inputs),
      radius_(inputs, 1),
      pace_(inputs, kFree),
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
  taught_ = false;
  Quiet();
}

void Explorer::TakeOver(const Learner& learner) { taught_ = learner.proven(); }

void Explorer::Witness(const double* u) {
  for (size_t j = 0; j < centre_.size(); ++j) {
    const double low = std::min(centre_[j] - radius_[j], u[j] - 1);
    const double high = std::max(centre_[j] + radius_[j], u[j] + 1);
    centre_[j] = (low + high) / 2;
    radius_[j] = (high - low) / 2;
    pace_[j] =
        std::max({kLeastPace, std::abs(u[j] - last_[j]), pace_[j] < kFree ? 0.9 * pace_[j] : 0});
    last_[j] = u[j];
  }
}

// The factor by which input j's radius may grow, when the law wishes it at `wish` from `u`.
double Explorer::Growth(const Learner& learner, int j, double u, double wish, const Trend& trend,
                        bool limited) const {
  if (learner.borrowed()) return kFree;
  const bool pushing = (u - centre_[j]) * (wish > centre_[j] ? 1 : -1) > 0.9 * radius_[j];
  const bool untried = radius_[j] <= 1 && learner.age() < kTrial;
  if (untried && trend.homemade && !(pushing && trend.rising)) return 1;
  // The less there is to lose, the less evidence it takes.
  const double needed = trend.distant ? 0.8 : !trend.falling ? 2.5 : limited ? 2.2 : 1.8;
  const double sure = std::max(learner.model().evidence[j] - needed, 0.0);
  double growth = std::min((learner.proven() ? kCreep : 1) + 0.22 * sure * sure, kLeap);
  if (trend.falling) growth *= !limited ? kLeap : trend.distant ? 1.5 : 1.2;
  // An unproven law gets only so far, unless it is the plant itself that is running away.
  const bool runaway = trend.falling && !(trend.distant && limited);
  if (learner.proven() || runaway) return growth;
  return std::clamp((trend.distant && limited ? kUnprovenRadius : kMaxBoost) / radius_[j], 1.0,
                    growth);
}

void Explorer::Restrain(const Learner& learner, const double* u, const double* move,
                        const Trend& trend, Bounds& bounds) {
  for (int j = 0; j < std::ssize(centre_); ++j) {
    const double wish = std::min(std::max(u[j] + move[j], bounds.now_low[j]), bounds.now_high[j]);
    const double margin = std::abs(probe_[j]);
    const double away = std::abs(wish - centre_[j]) + margin;
    if (away > radius_[j]) {
      const bool limited = std::isfinite(bounds.high[j] - bounds.low[j]);
      if (!limited && !trend.homemade) radius_[j] = std::max(radius_[j], kUnlimitedRadius);
      radius_[j] = std::min(away, radius_[j] * Growth(learner, j, u[j], wish, trend, limited));
    }
    const double room = std::max(radius_[j] - margin, 0.0);
    const double low = std::max(centre_[j] - room, u[j] - pace_[j]);
    const double high = std::min(centre_[j] + room, u[j] + pace_[j]);
    const double least = bounds.now_low[j];
    bounds.now_low[j] = std::clamp(std::min(low, high), least, bounds.now_high[j]);
    bounds.now_high[j] = std::clamp(std::max(low, high), least, bounds.now_high[j]);
    pace_[j] = std::min(kPaceGrowth * pace_[j], kFree);
  }
}

bool Explorer::Probe(const Learner& learner, double boost, bool guided, const Trend& trend) {
  const Model& model = learner.model();
  const int m = model.sizes.inputs;
  const double age = learner.age() + 1;
  bool any = false;
  last_probe_ = probe_;
  for (int j = 0; j < m; ++j) {
    const bool proven = learner.ready() && model.evidence[j] > kProven;
    double size = 0;
    double flip = 0.3;  // one over the usual length of a pulse
    if (!learner.ready() || (!proven && (!model.Responds() || age < kInsistence))) {
      size = trend.falling ? std::max(boost, (m == 1 ? 0.15 : 0.3) * radius_[j]) : boost;
      flip = std::clamp((m == 1 ? 1 : 1.5) * model.sizes.block / age, 0.01, 0.5);
      // A plant that has barely stirred, far from its reference, is briefly pushed harder.
      if (trend.distant && learner.ready() && age > 3 && age < 12) {
        size = std::max(size, kBriefBoost);
      }
      radius_[j] = std::max(radius_[j], size);
    } else if (learner.borrowed() || guided || learner.change().lost(model.sizes) ||
               (learner.change().doubted() && trend.pinned && trend.rising)) {
      size = learner.borrowed() ? 0.5 : 1;
    } else if (!taught_ && age < 300 + 10 * model.sizes.max_features()) {
      const Law& law = learner.law();
      const double share = kDitherShare * std::sqrt(model.features() / age);
      size = std::min(1.0, std::sqrt(share * std::min(law.amplification, kMaxAmplification) *
                                     law.noise_cost / (m * law.curvature[j])));
      if (!(size > 1e-3)) size = 0;
    }
    // The first steps turn one input each, so that no two move alike. Later pulses vary in length.
    // Several inputs need short ones to be told apart; one input learns more from long ones.
    const int first_turn = m == 1 ? 3 : 2;
    const bool opening = age < m + first_turn;
    if (!opening) left_[j] -= flip;
    if (opening ? age == j + first_turn : left_[j] <= 0) {
      sign_[j] = -sign_[j];
      left_[j] = (m == 1 ? 0.6 : 0.2) + 1.28 * random_.Uniform();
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
  archive.Reals("witnessed", last_);
  archive.Reals("sign", sign_);
  archive.Reals("left", left_);
  archive.Bool("taught", taught_);
  archive.Reals("probe", probe_);
}

}  // namespace loopwise::adaptive
