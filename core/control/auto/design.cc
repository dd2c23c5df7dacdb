#include "core/control/auto/design.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace loopwise::adaptive {
namespace {

constexpr double kCaution = 1.5;
constexpr double kTolerance = 0.03;  // of a gain that has settled
constexpr double kSureOfSteadyGain = 2.3;
constexpr int kLeastHorizon = 10;
constexpr int kMaxHorizon = 1000;
constexpr int64_t kMaxWork = 1'000'000'000;  // which shortens the horizon of the largest models

// The charge for doubt, in units of what the noise costs at once. With more outputs than inputs, a
// great amplification is the mark of a mode that the inputs barely reach, and that a law would
// fight by a cancellation which the fit cannot vouch for. The first laws may have a fall to catch.
double Caution(const Model& model, double amplification) {
  constexpr int kFirstSamples = 15;
  const double usual = std::min(amplification, kMaxAmplification);
  const bool wary = model.sizes.outputs > model.sizes.inputs && model.samples > kFirstSamples;
  return kCaution * (wary ? std::max(usual, 5 * std::sqrt(amplification)) : usual);
}

void Transpose(const double* in, int rows, int columns, double* out) {
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < columns; ++j) out[j * rows + i] = in[i * columns + j];
  }
}

void AddBlock(const Buffer& block, int size, double* corner, int width) {
  for (int i = 0; i < size; ++i) AddScaled(corner + i * width, 1, &block[i * size], size);
}

}  // namespace

Design::Design(const Sizes& sizes)
    : sizes_(sizes),
      weights_{.Q = Buffer(static_cast<size_t>(sizes.outputs) * sizes.outputs),
               .R = Buffer(static_cast<size_t>(sizes.inputs) * sizes.inputs),
               .S = Buffer(static_cast<size_t>(sizes.inputs) * sizes.inputs)},
      caution_(static_cast<size_t>(sizes.max_features()) * (sizes.max_features() + 1) / 2),
      factor_(static_cast<size_t>(sizes.inputs) * sizes.inputs),
      gain_(static_cast<size_t>(sizes.inputs) * sizes.max_states()),
      checked_(static_cast<size_t>(sizes.inputs) * sizes.outputs),
      pull_(std::max(sizes.outputs * sizes.max_states(), kPlanSteps * sizes.inputs * sizes.inputs)),
      work_(static_cast<size_t>(sizes.block) *
            std::max<int>(sizes.max_states(), kSpans.size() * sizes.inputs)),
      more_work_(work_.size()) {}

void Design::Begin(const Model& model, const Weights& weights, double amplification, double lag,
                   Buffer& scratch, Law& law) {
  model_ = &model;
  law_ = &law;
  value_ = scratch.data();
  weights_ = weights;
  if (!weights.given) ChooseWeights(model, work_.data(), more_work_.data(), weights_);
  stage_ = Stage::kIterating;
  count_ = 0;
  check_at_ = kLeastHorizon;
  horizon_ = static_cast<int>(std::min<double>(30 + 6 * model.samples, kMaxHorizon));
  enough_ = (5 + 2 * model.steady_evidence) * std::max(lag, 3.0);
  horizon_ = static_cast<int>(std::min<int64_t>(horizon_, kMaxWork / IterationWork()));
  const int n = Motion(model).correction;
  std::fill_n(value_, n * n, 0.0);
  std::ranges::fill(checked_, 0.0);

  law.noise_cost = 0;
  for (int i = 0; i < sizes_.outputs; ++i) {
    law.error_weights[i] = weights_.Q[i * (sizes_.outputs + 1)];
    law.noise_cost += law.error_weights[i] * model.variance[i];
  }
  const double charge = Caution(model, amplification) * law.noise_cost;
  std::ranges::fill(caution_, 0.0);
  for (int k = 0; k < model.features(); ++k) {
    const double* spread = model.spread(k);
    for (int i = 0; i <= k; ++i) {
      AddScaled(&caution_[i * (i + 1) / 2], charge * spread[i], spread, i + 1);
    }
  }
}

int64_t Design::IterationWork() const {
  const int64_t n = Motion(*model_).correction;
  return n * n * (2 * sizes_.block + 8);
}

int64_t Design::Advance() {
  const int64_t n = Motion(*model_).correction;
  const int64_t m = sizes_.inputs;
  if (stage_ == Stage::kIterating) {
    Iterate();
    return IterationWork();
  }
  if (stage_ == Stage::kTaps) {
    MakeTap();
    return n * sizes_.outputs * (sizes_.block + 8);
  }
  MakePlan();
  return kPlanSteps * m * (n * (sizes_.block + 8) + m * m * law_->spans * law_->spans);
}

void Design::DivideByCurvature(double* rows, int width) {
  const int m = sizes_.inputs;
  for (int i = 0; i < m; ++i) {
    for (int k = 0; k < i; ++k) {
      AddScaled(rows + i * width, -factor_[k * m + i], rows + k * width, width);
    }
    Scale(rows + i * width, 1 / factor_[i * m + i], width);
  }
  for (int i = m - 1; i >= 0; --i) {
    for (int k = i + 1; k < m; ++k) {
      AddScaled(rows + i * width, -factor_[i * m + k], rows + k * width, width);
    }
    Scale(rows + i * width, 1 / factor_[i * m + i], width);
  }
}

void Design::Iterate() {
  const Motion motion(*model_);
  const int ny = sizes_.outputs;
  const int m = sizes_.inputs;
  const int n = motion.correction;
  double* p = value_;
  motion.AdvanceBack(p, n, work_.data());
  for (int i = 0; i < n; ++i) {
    for (int j = 0; j < i; ++j) std::swap(p[i * n + j], p[j * n + i]);
  }
  motion.AdvanceBack(p, n, work_.data());
  for (int i = 0; i < motion.error; ++i) AddScaled(p + i * n, 1, &caution_[i * (i + 1) / 2], i + 1);
  for (int i = 0; i < n; ++i) {
    for (int j = 0; j < i; ++j) p[j * n + i] = p[i * n + j];
  }
  AddBlock(weights_.Q, ny, p + motion.error * (n + 1), n);
  AddBlock(weights_.R, m, p + motion.input * (n + 1), n);

  double* cross = work_.data();
  double* gain = more_work_.data();
  motion.MoveBack(p, n, cross);
  Transpose(cross, m, n, gain);
  motion.MoveBack(gain, m, factor_.data());
  AddBlock(weights_.S, m, factor_.data(), m);
  double trace = 0;
  for (int j = 0; j < m; ++j) trace += factor_[j * (m + 1)];
  // The ridge is for inputs that cost nothing and have the same effect.
  for (int j = 0; j < m; ++j) law_->curvature[j] = factor_[j * (m + 1)] += 1e-10 * trace + 1e-300;
  if (!Factor(factor_.data(), m, m, 0)) {
    stage_ = Stage::kFailed;
    return;
  }
  std::copy_n(cross, m * n, gain);
  DivideByCurvature(gain, n);
  Scale(cross, -1, m * n);
  AddTransposedProduct(cross, gain, m, n, n, p);

  std::copy_n(gain, m * n, gain_.begin());
  if (++count_ < check_at_) return;
  check_at_ = std::min(count_ + 1 + count_ / 3, horizon_);
  const bool last = count_ >= horizon_;
  if (!Settled() && count_ < enough_ && !last) return;
  if (Stable(last)) {
    stage_ = Stage::kTaps;
    count_ = -1;
  } else if (last) {
    stage_ = Stage::kFailed;
  }
}

// Whether the law's moves die out on its own model, after a push. While the steady gain is in
// doubt, growth that takes long to show is put down to a nearly cancelled mode of the fit.
bool Design::Stable(bool lenient) {
  constexpr int kWindow = 40;
  const Motion motion(*model_);
  const int m = sizes_.inputs;
  double* x = work_.data();
  double* move = more_work_.data();
  std::fill_n(x, motion.states, 0.0);
  for (int j = 0; j < m; ++j) move[j] = 1 / (j + 1.5);
  std::array<double, 4> energy{};
  const bool strict = !lenient && model_->steady_evidence > kSureOfSteadyGain;
  for (int k = 0; k < kWindow * (strict ? 4 : 2); ++k) {
    motion.Move(move, x);
    motion.Advance(x, move + m);
    for (int j = 0; j < m; ++j) move[j] = -Dot(&gain_[j * motion.correction], x, motion.correction);
    energy[k / kWindow] += Dot(move, move, m);
  }
  if (strict) return energy[3] < 1.2 * energy[2] + 1e-20;
  return energy[1] < (lenient ? 1000 : 10) * energy[0] + 1e-20;
}

// Each time the horizon has grown by a third, the gain on each error is compared with its last
// value.
bool Design::Settled() {
  const Motion motion(*model_);
  const int m = sizes_.inputs;
  bool settled = true;
  for (int i = 0; i < sizes_.outputs; ++i) {
    double change = 0;
    double size = 0;
    for (int j = 0; j < m; ++j) {
      const double gain = gain_[j * motion.correction + motion.error + i];
      change += Square(gain - std::exchange(checked_[i * m + j], gain));
      size += Square(gain);
    }
    settled &= change <= Square(kTolerance) * size;
  }
  return settled;
}

// A known disturbance Ed, j + 1 steps ahead, calls for the move −H⁻¹BᵀAᵀ((I − BK)ᵀAᵀ)ʲPEd. The
// first pass is for ε, and the others for the reference.
void Design::MakeTap() {
  const Motion motion(*model_);
  const int ny = sizes_.outputs;
  const int m = sizes_.inputs;
  const int n = motion.correction;
  if (count_ == -1) {
    // The last iteration's P is needed once more, so only e's rows are kept of it.
    std::copy_n(value_ + motion.error * n, ny * n, more_work_.begin());
    motion.AdvanceBack(value_, n, work_.data());
    Transpose(work_.data(), ny, n, pull_.data());
  } else if (count_ == 0) {
    Transpose(more_work_.data(), ny, n, pull_.data());
  }
  motion.AdvanceBack(pull_.data(), ny, work_.data());
  double* tap = work_.data() + ny * ny;
  if (count_ == -1) {
    double jump = 0;
    double at_once = 0;
    for (int i = 0; i < ny; ++i) {
      jump += work_[i * (ny + 1)] * model_->variance[i];
      at_once += weights_.Q[i * (ny + 1)] * model_->variance[i];
    }
    law_->amplification = jump > at_once ? jump / at_once : 1;
    tap_sum_ = tap_moment_ = 0;
  }
  motion.MoveBack(pull_.data(), ny, tap);
  Scale(tap, -1, m * ny);
  AddTransposedProduct(gain_.data(), tap, m, n, ny, pull_.data());
  DivideByCurvature(tap, ny);
  for (int j = 0; j < m; ++j) {
    double* gain = &law_->gain[j * motion.states];
    if (count_ == -1) std::copy_n(&gain_[j * n], n, gain);
    double* out = count_ == -1 ? gain + n : &law_->taps[(j * kLookahead + count_) * ny];
    for (int i = 0; i < ny; ++i) {
      out[i] = -tap[j * ny + i];
      const double weight = weights_.Q[i * (ny + 1)];
      if (count_ == -1 || weight <= 0) continue;
      const double size = std::abs(out[i]) / std::sqrt(weight);
      tap_sum_ += size;
      tap_moment_ += size * (count_ + 1);
    }
  }
  if (++count_ < kLookahead) return;
  law_->lag = tap_sum_ > 0 ? tap_moment_ / tap_sum_ : 1;
  stage_ = std::isfinite(tap_sum_) && std::isfinite(law_->lag) ? Stage::kPlan : Stage::kFailed;
}

// Moves that differ from the law's by cₖ cost Σ cₖᵀHcₖ more. A change z of the planned moves makes
// cₖ = zₖ + Kx̃ₖ, where x̃ is the open-loop response to z.
void Design::MakePlan() {
  const Motion motion(*model_);
  const int m = sizes_.inputs;
  // pull_ holds, for each step and input, the sum of Uc so far after one move of that input.
  double* x = work_.data();
  double* move = more_work_.data();
  double* sample = move + m;
  int steps = kPlanSteps;
  for (int j = 0; j < m; ++j) {
    std::fill_n(x, motion.states, 0.0);
    std::fill_n(move, m, 0.0);
    move[j] = 1;
    motion.Move(move, x);
    for (int k = 0; k < steps; ++k) {
      double* sum = &pull_[(k * m + j) * m];
      for (int i = 0; i < m; ++i) {
        sum[i] = Dot(&factor_[i * (m + 1)], move + i, m - i) + (k > 0 ? sum[i - m * m] : 0);
      }
      if (k > 0 && !(Dot(sum, sum, m) < 1e8 * law_->curvature[j])) steps = k;
      motion.Advance(x, sample);
      for (int i = 0; i < m; ++i) move[i] = Dot(&law_->gain[i * motion.states], x, motion.states);
    }
  }
  int spans = 0;
  int covered = 0;
  while (spans < MaxSpans(sizes_) && covered + kSpans[spans] <= steps) covered += kSpans[spans++];
  law_->spans = spans;

  const int size = spans * m;
  double* cost = law_->normals.data();
  std::fill_n(cost, size * size, 0.0);
  for (int k = 0; k < covered; ++k) {
    double* rows = work_.data();
    std::fill_n(rows, m * size, 0.0);
    for (int span = 0, start = 0; span < spans && start <= k; start += kSpans[span++]) {
      const int past = k - start - kSpans[span];
      for (int j = 0; j < m; ++j) {
        for (int i = 0; i < m; ++i) {
          rows[i * size + span * m + j] = pull_[((k - start) * m + j) * m + i] -
                                          (past >= 0 ? pull_[(past * m + j) * m + i] : 0);
        }
      }
    }
    AddProducts(rows, m, size, cost);
  }
  for (int i = 0; i < size; ++i) cost[i * (size + 1)] *= 1 + 1e-13;
  stage_ = Factor(cost, size, size, 0) ? Stage::kSound : Stage::kFailed;
  InvertUpper(cost, size);
}

}  // namespace loopwise::adaptive
