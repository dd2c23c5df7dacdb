#include "core/control/auto/law.h"

#include <algorithm>
#include <span>

#include "core/math/dense.h"
#include "core/math/infinity.h"
#include "core/math/product.h"

namespace loopwise::adaptive {
namespace {

// Rate limits hold only on average within a span. Over long ones, a plan would count on leaps that
// the actuator cannot make.
std::span<const int> Spans(const Sizes& sizes, bool plans, bool rate_limited) {
  const int affordable = std::max(kMostPlanned / sizes.inputs, 2);
  const bool small = affordable >= std::ssize(kFineSpans) &&
                     sizes.outputs * std::ssize(kFineSpans) <= 2L * kMostPlanned;
  const auto spans = (plans ? small : rate_limited) ? std::span<const int>(kFineSpans)
                                                    : std::span<const int>(kSpans);
  return spans.first(std::min<size_t>(affordable, spans.size()));
}

// [Aᵏ⁻¹B, …, AB, B].
Matrix Responses(const Matrix& A, Matrix B, int steps) {
  Matrix all(A.rows(), steps * B.cols());
  for (int k = steps - 1; k >= 0; --k, B = Product(A, B))
    all.middleCols(k * B.cols(), B.cols()) = B;
  return all;
}

Matrix Power(Matrix A, int exponent) {
  Matrix power = Matrix::Identity(A.rows(), A.rows());
  for (; exponent > 0; exponent /= 2, A = Product(A, A)) {
    if (exponent % 2 == 1) power = Product(power, A);
  }
  return power;
}

// The state that offsets of the inputs have left, newest first. Older ones count for less, so that
// what they leave for good is corrected like any other error; sooner, if the plant is unstable.
Matrix RippleResponse(const Matrix& A, const Matrix& B) {
  const double memory =
      std::min<double>(kRippleSteps, 1 / std::max(SpectralRadius(A) - 1, 1.0 / kRippleSteps));
  Matrix all(A.rows(), kRippleSteps * B.cols());
  Matrix pulse = B;
  for (int k = 0; k < kRippleSteps; ++k) {
    all.middleCols(k * B.cols(), B.cols()) = k < memory ? Matrix((1 - k / memory) * pulse) : 0 * B;
    pulse = k == 0 ? Matrix(Product(A, B) - B) : Product(A, pulse);
  }
  return all;
}

}  // namespace

Outlook::Outlook(const Sizes& sizes)
    : changes(Matrix::Zero(sizes.outputs + sizes.disturbances, sizes.max_delay() + kPlanSteps)),
      low(sizes.outputs, kFineSpans.size()),
      high(low.rows(), low.cols()),
      band_cost(low.rows(), low.cols()),
      price(sizes.inputs, low.cols()) {}

std::optional<Law> Law::Make(const Model& model, const Objective& objective, const Goal& goal,
                             const HorizonLaw& solution) {
  const Sizes& sizes = model.sizes;
  const Layout& at = objective.form().layout();
  const int delay = model.delay();
  const Matrix A = objective.system().leftCols(at.states);
  const Matrix B = objective.system().rightCols(sizes.inputs);
  const Matrix E = objective.form().Exogenous(model.theta);

  Law law;
  law.u0_ = goal.u0;
  law.unit_ = objective.unit();
  law.priced_ = goal.demands.dearest > 0;
  law.K_ = solution.K;
  law.ends_ = {0};
  for (const int span : Spans(sizes, goal.demands.plans(), goal.rate_limited))
    law.ends_.push_back(law.ends_.back() + span);
  if (goal.demands.plans()) law.ends_.back() = kPlanSteps;
  law.lookahead_ = goal.demands.plans() ? kPlanSteps : kLookahead;
  for (int i = 0; i < sizes.outputs; ++i) {
    if ((goal.demands.banded >> i & 1) != 0) law.banded_.push_back(i);
  }
  law.state_ = Vector::Zero(at.states + delay * sizes.inputs);
  law.ahead_.resize(at.states);
  if (delay > 0) {
    law.compensator_.resize(at.states, law.state_.size());
    law.compensator_ << Power(A, delay), Responses(A, B, delay);
    if (sizes.disturbances > 0) law.from_disturbances_ = Responses(A, E, delay);
  }
  if (goal.rounded) law.from_ripple_ = RippleResponse(A, B);
  if (!law.compensator_.allFinite() ||
      !law.Condense(B, A + Product(B, solution.K), E, solution, at, goal.rate_limited))
    return std::nullopt;
  return law;
}

bool Law::Condense(const Matrix& B, const Matrix& closed, const Matrix& E,
                   const HorizonLaw& solution, const Layout& at, bool rate_limited) {
  const auto [n, m, width] = std::tuple(B.rows(), B.cols(), E.cols());
  const Matrix inverse = Solve(solution.H, Matrix::Identity(m, m)).value_or(Matrix::Zero(m, m));
  // Tₖ = −H⁻¹Bᵀ(closedᵀ)ᵏPE.
  Matrix taps(m, lookahead_ * width);
  Matrix pull = -Product(inverse, B.transpose());
  const Matrix PE = Product(solution.P, E);
  for (int k = 0; k < lookahead_; ++k, pull = Product(pull, closed.transpose())) {
    Multiply(pull, PE, taps.middleCols(k * width, width));
  }

  // What is planned, k steps on: from x, from ξ, and from a change that has been held that long.
  const auto spans = std::ssize(ends_) - 1;
  const auto rows = m + std::ssize(banded_);
  Matrix of_state = Matrix::Zero(rows, n);
  of_state.block(0, at.input, m, m).setIdentity();
  for (auto k = m; k < rows; ++k) of_state(k, at.error + banded_[k - m]) = 1;
  Matrix of_changes = Matrix::Zero(rows, taps.cols());
  std::vector<Matrix> of_held = {Matrix::Zero(rows, m)};
  from_state_.resize(spans * rows, n);
  from_changes_.resize(spans * rows, taps.cols());
  for (int span = 0; span < spans; ++span) {
    for (int k = ends_[span]; k < ends_[span + 1]; ++k) {
      const Matrix of_move = Product(of_state, B);
      std::shift_right(of_changes.data(), of_changes.data() + of_changes.size(), rows * width);
      Multiply(of_state, E, of_changes.leftCols(width));
      Multiply(of_move, taps, of_changes, 1, 1);
      of_held.emplace_back(of_held.back() + of_move);
      of_state = Product(of_state, closed);
    }
    from_state_.middleRows(span * rows, rows) = of_state;
    from_changes_.middleRows(span * rows, rows) = of_changes;
  }

  Matrix N = Matrix::Zero(spans * rows + (rate_limited ? (spans - 1) * m : 0), spans * m);
  Matrix cheapness = Matrix::Zero(N.cols(), N.cols());
  for (int changed = 0; changed < spans; ++changed) {
    cheapness.block(changed * m, changed * m, m, m) =
        inverse / (2 * (ends_[changed + 1] - ends_[changed]));
    for (int span = changed; span < spans; ++span) {
      const int end = ends_[span + 1];
      N.block(span * rows, changed * m, rows, m) =
          of_held[end - ends_[changed]] - of_held[end - ends_[changed + 1]];
    }
  }
  for (int span = 1; span < spans && rate_limited; ++span) {
    N.middleRows(spans * rows + (span - 1) * m, m) =
        N.middleRows(span * rows, m) - N.middleRows((span - 1) * rows, m);
  }
  Matrix M = Product(N, cheapness, N.transpose());
  if (!M.allFinite()) return false;

  const auto soon = std::ranges::lower_bound(ends_.begin() + 1, ends_.end() - 1,
                                             kOwnWeightSteps + at.states - at.queue) -
                    ends_.begin() - 1;
  Vector softness = kLimitSoftness * M.diagonal();
  for (auto k = 0; k < spans * rows; ++k) {
    const double authority = M.diagonal()[soon * rows + k % rows];
    if (k % rows >= m)
      softness[k] = std::max(kBandSoftness * M(k, k), kLeastAuthority * authority - M(k, k));
  }
  path_.resize(spans * rows);
  low_ = high_ = caps_ = Vector::Constant(N.rows(), kInfinity);
  projection_ = BoxProjection(std::move(M), softness.cwiseMax(1 / kHopelessCost));
  return true;
}

Eigen::Ref<const Vector> Law::Wish(const Model& model, const Estimator& estimator,
                                   const Sample& error, const Outlook& outlook) {
  const int m = model.sizes.inputs;
  const int delay = model.delay();
  const auto width = outlook.changes.rows();
  const auto changes = [&](int first, int count) {
    return Values(outlook.changes.col(first).data(), count * width);
  };
  const int before = std::min(delay, outlook.known);
  WriteState(model, estimator, error, u0_, delay > 0 ? state_ : ahead_);
  if (delay > 0) {
    for (int back = 0; back < delay; ++back)
      state_.segment(state_.size() - (back + 1L) * m, m) = estimator.filters().move(back).head(m);
    Multiply(compensator_, state_, ahead_);
    if (from_disturbances_.size() > 0) {
      Multiply(from_disturbances_.leftCols(before * width), changes(0, before), ahead_, 1, 1);
    } else {
      ahead_.segment(Layout(model).error, width) -=
          outlook.changes.leftCols(before).rowwise().sum();
    }
  }
  if (from_ripple_.size() > 0) Multiply(from_ripple_, outlook.ripple, ahead_, -1, 1);
  Multiply(from_state_, ahead_, path_);
  if (const int known = std::min(outlook.known - before, lookahead_); known > 0) {
    Multiply(from_changes_.leftCols(known * width), changes(before, known), path_, 1, 1);
  }
  const auto rows = m + std::ssize(banded_);
  for (Eigen::Index span = 0, k = 0; k < path_.size(); ++span, k += rows) {
    for (int j = 0; j < m; ++j) path_[k + j] -= u0_[j];
    if (priced_)
      Multiply(projection_.M().block(0, k, path_.size(), m), outlook.price.col(span), path_,
               -1 / unit_, 1);
  }
  return path_.head(m);
}

bool Law::Constrain(const Bounds& bounds, const Outlook& outlook, Vector& u) {
  const auto m = u.size();
  const auto rows = m + std::ssize(banded_);
  for (Eigen::Index span = 0, k = 0, rate = path_.size(); k < path_.size(); ++span) {
    for (int j = 0; j < m; ++j, ++k) {
      low_[k] = (span == 0 ? bounds.now_low : bounds.low)[j] - path_[k];
      high_[k] = (span == 0 ? bounds.now_high : bounds.high)[j] - path_[k];
      if (span == 0 || rate == low_.size()) continue;
      const double most = (ends_[span + 1] - ends_[span]) * bounds.rate[j];
      low_[rate] = -most - (path_[k] - path_[k - rows]);
      high_[rate++] = most - (path_[k] - path_[k - rows]);
    }
    for (const int i : banded_) {
      low_[k] = outlook.low(i, span) - path_[k];
      high_[k] = outlook.high(i, span) - path_[k];
      caps_[k++] = outlook.band_cost(i, span) / unit_;
    }
  }
  const bool solved = projection_.Solve(low_, high_, caps_);
  if (solved) path_ += projection_.values().head(path_.size());
  u = path_.head(m).cwiseMax(bounds.now_low).cwiseMin(bounds.now_high);
  return solved;
}

Matrix Law::Feedback() const { return compensator_.size() > 0 ? Product(K_, compensator_) : K_; }

size_t Law::MostBytes(const Sizes& sizes, const Goal& goal) {
  const bool plans = goal.demands.plans() || sizes.disturbances > 0;
  const size_t n = (sizes.max_order() + 3L) * sizes.block() + (sizes.inputs > 1 ? kHiddenDelay : 0);
  const size_t planned = Spans(sizes, plans, goal.rate_limited).size() *
                         ((goal.rate_limited ? 2 : 1) * sizes.inputs + (plans ? sizes.outputs : 0));
  const size_t changes =
      static_cast<size_t>(sizes.outputs + sizes.disturbances) * (plans ? kPlanSteps : kLookahead);
  return sizeof(double) *
         (n * (2 * n + static_cast<size_t>(sizes.max_delay()) *
                           (sizes.disturbances > 0 ? sizes.block() : sizes.inputs)) +
          planned * (n + changes + 2 * planned));
}

}  // namespace loopwise::adaptive
