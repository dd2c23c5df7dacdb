#include "core/sim/lq_sweep.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "core/math/dense.h"
#include "core/math/product.h"
#include "core/sim/kernels.h"

namespace loopwise::sim {
namespace {

constexpr int kBlock = 64;  // stages per pass, and the longest span that is not steady
constexpr double kRidge = 1e-12;
constexpr size_t kKeptBytes = size_t{16} << 20;  // stages beyond this are recomputed when needed

Matrix Stack(const Matrix& top, const Matrix& bottom) {
  Matrix both(top.rows() + bottom.rows(), top.cols());
  both.topRows(top.rows()) = top;
  both.bottomRows(bottom.rows()) = bottom;
  return both;
}

// Rows are too short for a call of memmove each.
void CopyRows(int lanes, int channels, int count, Rows from, MutableRows to) {
  for (int i = 0; i < channels * lanes; i += lanes) {
    for (int k = 0; k < count; ++k) {
      if (lanes == 1) {
        to[k][i] = from[k][i];
      } else {
        std::memcpy(to[k] + i, from[k] + i, kLanes * sizeof(double));
      }
    }
  }
}

bool Settled(const Matrix& P, const Matrix& before) {
  for (Eigen::Index j = 0; j < P.cols(); ++j) {
    for (Eigen::Index i = 0; i <= j; ++i) {
      const double change = std::abs(P(i, j) - before(i, j));
      if (change > 1e-11 * std::sqrt(std::abs(P(i, i) * P(j, j)))) return false;
    }
  }
  return true;
}

}  // namespace

// A stage costs zᵀWz − 2zᵀ(output_pull · output target + input_pull · input target), where z is
// (y, u, Δu).
struct LqSweep::Weights {
  Matrix W, output_pull, input_pull;
  int begin = 0;  // the first stage that has these weights
};

LqSweep::LqSweep(const Scenario& scenario, Springs springs, const StopFlag& stop)
    : scenario_(scenario), stop_(stop), springs_(std::move(springs)) {
  const Plant& plant = scenario.plant;
  const int n = plant.states();
  const int m = plant.inputs();
  const int p = plant.outputs();
  moves_ = !springs_.du.isZero(0) ||
           std::ranges::any_of(scenario.costs,
                               [](const TimedCost& timed) { return !timed.cost.S.isZero(0); });
  const int size = moves_ ? n + m : n;
  A_ = Matrix::Zero(size, size);
  A_.topLeftCorner(n, n) = plant.A;
  B_ = moves_ ? Stack(plant.B, Matrix::Identity(m, m)) : plant.B;
  G_ = Matrix::Zero(p + 2 * m, size);
  G_.topLeftCorner(p, n) = plant.C;
  if (moves_) G_.bottomRightCorner(m, m).diagonal().setConstant(-1);
  H_ = Stack(Matrix::Zero(p, m), Stack(Matrix::Identity(m, m), Matrix::Identity(m, m)));

  const size_t stage_bytes = sizeof(double) * (size + m) * (3 * size + G_.rows()) + 256;
  size_t kept_bytes = 0;
  Matrix P = Matrix::Zero(size, size);
  for (int end = scenario.steps; end > 0 && !stop; end = spans_.back().begin) {
    const Weights weights = WeightsAt(end - 1);
    Span span{.begin = end, .end = end, .P = P};
    bool settled = false;
    bool may_settle = true;
    while (!settled && span.begin > std::max(weights.begin, end - kBlock)) {
      const Matrix before = P;
      span.stages.push_back(Retreat(weights, P));
      --span.begin;
      if (may_settle && Settled(P, before)) {
        // Free inputs can hold P at a solution that does not stabilise, until the ridge tells.
        settled = !P.allFinite() || SpectralRadius(span.stages.back().closed_loop) < 1 + 1e-6;
        may_settle = false;
      }
    }
    Span steady{.begin = weights.begin, .end = span.begin, .steady = true};
    if (settled) steady.stages = {span.stages.back()};
    kept_bytes += span.stages.size() * stage_bytes;
    if (kept_bytes > kKeptBytes) span.stages = std::vector<Stage>();
    spans_.push_back(std::move(span));
    if (settled && steady.begin < steady.end) spans_.push_back(std::move(steady));
  }
}

LqSweep::Weights LqSweep::WeightsAt(int stage) const {
  const Plant& plant = scenario_.plant;
  const int m = plant.inputs();
  const int p = plant.outputs();
  const TimedCost& inputs = scenario_.costs[scenario_.CostAt(stage)];
  Weights weights{.W = Matrix::Zero(p + 2 * m, p + 2 * m), .begin = inputs.step};
  weights.W.block(p, p, m, m) = inputs.cost.R;
  weights.W.bottomRightCorner(m, m) = inputs.cost.S;
  if (SeesOutput(stage)) {
    const TimedCost& outputs = scenario_.costs[scenario_.CostAt(stage + plant.delay)];
    weights.begin = std::max(weights.begin, outputs.step - plant.delay);
    weights.W.topLeftCorner(p, p) = outputs.cost.Q;
    if (outputs.cost.shape != CostShape::kQuadratic) {
      for (int i = 0; i < p; ++i) weights.W(i, i) *= springs_.y[i];
    }
  } else {
    weights.begin = std::max(weights.begin, scenario_.steps - plant.delay);
  }
  weights.output_pull = weights.W.leftCols(p);
  if (springs_.u.size() > 0) {
    weights.input_pull = Matrix::Zero(p + 2 * m, 2 * m);
    for (int i = 0; i < 2 * m; ++i) {
      weights.input_pull(p + i, i) = i < m ? springs_.u[i] : springs_.du[i - m];
    }
    weights.W.rightCols(2 * m) += weights.input_pull;
  }
  return weights;
}

LqSweep::Stage LqSweep::Retreat(const Weights& weights, Matrix& P) const {
  const Matrix BtP = Product(B_.transpose(), P);
  const Matrix HtW = Product(H_.transpose(), weights.W);
  Matrix curvature = Product(BtP, B_) + Product(HtW, H_);
  Matrix ridge = Matrix::Zero(B_.cols(), B_.cols());
  for (Eigen::Index i = 0; i < B_.cols(); ++i) {
    const double rounding = 1e-6 * B_.col(i).squaredNorm() * P.trace();
    ridge(i, i) = kRidge * (curvature(i, i) + rounding) + 1e-200;
  }
  curvature += ridge;
  const Matrix identity = Matrix::Identity(B_.cols(), B_.cols());
  const Matrix minus_inverse =
      Solve(curvature, -identity).value_or(identity * std::numeric_limits<double>::quiet_NaN());

  Stage stage;
  stage.feedback = Product(minus_inverse, Matrix(Product(BtP, A_) + Product(HtW, G_)));
  stage.closed_loop = A_ + Product(B_, stage.feedback);
  const Matrix seen = G_ + Product(H_, stage.feedback);  // z from s
  stage.from_p = Stack(stage.closed_loop.transpose(), Product(minus_inverse, B_.transpose()));
  stage.from_w = Product(stage.from_p, P.leftCols(scenario_.plant.states()));
  const Matrix from_pull = -Stack(seen.transpose(), Product(minus_inverse, H_.transpose()));
  stage.from_output_target = Product(from_pull, weights.output_pull);
  if (weights.input_pull.size() > 0)
    stage.from_input_target = Product(from_pull, weights.input_pull);

  P = Symmetrized(Product(stage.closed_loop.transpose(), P, stage.closed_loop) +
                  Product(seen.transpose(), weights.W, seen) +
                  Product(stage.feedback.transpose(), ridge, stage.feedback));
  return stage;
}

void LqSweep::Visit(const Span& span, bool backward, int longest,
                    const std::function<void(const Stage&, int, int)>& visit) const {
  const int length = span.end - span.begin;
  std::vector<Stage> recomputed;
  if (span.stages.empty() && !stop_) {
    const Weights weights = WeightsAt(span.begin);
    Matrix P = span.P;
    for (int i = 0; i < length; ++i) recomputed.push_back(Retreat(weights, P));
  }
  const std::vector<Stage>& stages = span.stages.empty() ? recomputed : span.stages;
  for (int done = 0; done < length && !stop_;) {
    const int count = span.steady ? std::min(longest, length - done) : 1;
    const int first = backward ? span.end - done - count : span.begin + done;
    visit(stages[span.steady ? 0 : span.end - 1 - first], first, count);
    done += count;
  }
}

void LqSweep::Backward(const Series& w, const Series& output_targets, const Series& input_targets,
                       Series& plan) const {
  const int lanes = w.lanes();
  const int size = static_cast<int>(A_.rows());
  const int m = scenario_.plant.inputs();
  Series pass(kBlock + 1, size + m, lanes);  // (p, f); row 0 is of the stage after the run
  pass.SetZero();
  const auto step_back = [&](const Stage& stage, int first, int count) {
    const int last = first + count - 1;
    const MutableRows out = pass.From(1);
    Rows sum;
    const auto add = [&](const Matrix& M, Rows in) {
      Transform(M, lanes, count, in, sum, out);
      sum = out;
    };
    if (SeesOutput(last)) {
      add(stage.from_w, w.From(last + scenario_.plant.delay).Backward());
      add(stage.from_output_target, output_targets.From(last + scenario_.plant.delay).Backward());
    }
    if (!input_targets.empty()) add(stage.from_input_target, input_targets.From(last).Backward());
    add(stage.from_p, pass.From(0));
    CopyRows(lanes, m, count, pass.From(1, size), plan.From(last).Backward());
    pass.Slide(count, 1);
  };
  for (const Span& span : spans_) Visit(span, true, kBlock, step_back);
}

void LqSweep::Forward(const Draw& draw, const Series& plan, bool clip, const Sink& sink) const {
  const Series& w = draw.w;
  const Plant& plant = scenario_.plant;
  const int lanes = w.lanes();
  const int n = plant.states();
  const int m = plant.inputs();
  const int delay = plant.delay;
  Series s(delay + kBlock + 1, static_cast<int>(A_.rows()), lanes);  // row 0 is of the run's start
  Series u(kBlock + 1, m, lanes);                                    // row 1 is, here
  Series y(kBlock, plant.outputs(), lanes);
  s.SetZero();
  std::copy_n(draw.starts[0], draw.starts.width(), s[0]);
  u.SetAllLanes(0, plant.u0);
  if (moves_) s.SetAllLanes(delay, plant.u0, n);
  Transform(plant.B, lanes, delay, {u[0], 0}, w.From(0), s.From(1));
  Transform(plant.A, lanes, delay, s.From(0), s.From(1), s.From(1));

  const bool shows_state = plant.ShowsState();
  const auto step = [&](const Stage& stage, int first, int count) {
    const Rows f = plan.From(first);
    const MutableRows next = s.From(delay + 1);
    Transform(plant.B, lanes, count, f, SeesOutput(first) ? w.From(first + delay) : Rows{}, next);
    if (moves_) CopyRows(lanes, m, count, f, s.From(delay + 1, n));
    Transform(stage.closed_loop, lanes, count, s.From(delay), next, next);
    Transform(stage.feedback, lanes, count, s.From(delay), f, u.From(1));
    for (int i = 0; clip && i < m; ++i) {
      const double allowed = plant.Clip(i, u[1][i], u[0][i]);
      Eigen::Map<Vector>(next[0], B_.rows()) += (allowed - u[1][i]) * B_.col(i);
      u[1][i] = allowed;
    }
    if (!shows_state) Transform(plant.C, lanes, count, s.From(0), {}, y.From(0));
    sink(first, count, shows_state ? s.From(0) : y.From(0), u.From(1));
    s.Slide(count, delay + 1);
    u.Slide(count, 1);
  };
  for (auto span = spans_.rbegin(); span != spans_.rend(); ++span) {
    Visit(*span, false, clip ? 1 : kBlock, step);
  }
}

}  // namespace loopwise::sim
