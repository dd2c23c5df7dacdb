#include "core/sim/rollout.h"

#include <algorithm>
#include <cmath>

#include "core/sim/kernels.h"
#include "core/sim/products.h"

namespace loopwise::sim {
namespace {

constexpr int kBlock = 128;

using RowsAsColumns = Eigen::Map<const Matrix, 0, Eigen::OuterStride<>>;

RowsAsColumns Columns(Rows rows, Eigen::Index channels, int count) {
  return {rows.data, channels, count, Eigen::OuterStride<>(rows.stride)};
}

}  // namespace

Rollout::Rollout(const Scenario& scenario, const Draw& draw, Rows features, const StopFlag& stop)
    : scenario_(scenario),
      draw_(draw),
      stop_(stop),
      features_(features),
      whole_(WithDelay(scenario.plant, scenario.plant.delay)),
      block_(scenario.plant.Limited() ? 1 : kBlock),
      state_(scenario.steps + 1, static_cast<int>(whole_.A.rows()), 1),
      y_(scenario.steps + 1, scenario.plant.outputs(), 1),
      u_(scenario.steps + 1, scenario.plant.inputs(), 1) {
  const Plant& plant = scenario.plant;
  state_.SetAllLanes(0, plant.x0);
  for (int i = 0; i < plant.delay; ++i) {
    state_.SetAllLanes(0, plant.u0, plant.states() + i * plant.inputs());
  }
  u_.SetAllLanes(0, plant.u0);
}

Score Rollout::Run(const Matrix& law) {
  const Plant& plant = scenario_.plant;
  const Eigen::Index size = whole_.A.rows();
  feedback_ = law.leftCols(size);
  feedforward_ = law.rightCols(law.cols() - size);
  closed_loop_ = whole_.A + Times(whole_.B, feedback_);
  for (int k = 0; k < scenario_.steps; k += block_) {
    if (stop_) return {};
    const int count = std::min(block_, scenario_.steps - k);
    const MutableRows u = u_.From(k + 1);
    const MutableRows next = state_.From(k + 1);
    Transform(feedforward_, 1, count, features_.From(k), {}, u);
    Transform(whole_.B, 1, count, u, {}, next);
    for (int j = 0; j < count; ++j) {
      for (int i = 0; i < plant.states(); ++i) next[j][i] += draw_.w[k + j][i];
    }
    Transform(closed_loop_, 1, count, state_.From(k), next, next);
    Transform(feedback_, 1, count, state_.From(k), u, u);
    for (int i = 0; block_ == 1 && i < plant.inputs(); ++i) {
      const double allowed = plant.Clip(i, u[0][i], u[-1][i]);
      Eigen::Map<Vector>(next[0], size) += (allowed - u[0][i]) * whole_.B.col(i);
      u[0][i] = allowed;
    }
  }
  Transform(plant.C, 1, scenario_.steps + 1, state_.From(0), {}, y_.From(0));
  Scorer scorer(scenario_, draw_);
  scorer.Add(scenario_.steps, y_.From(0), u_.From(1));
  return scorer.Finish(0, y_[scenario_.steps]);
}

void Rollout::OutputSlopes(const Cost& cost, int first, int count, MutableRows out) const {
  const int p = y_.channels();
  Series e(count, p, 1);
  for (int at = 0; at < count * p; ++at) e[0][at] = y_[first][at] - draw_.r[first][at];
  for (int at = 0; cost.shape != CostShape::kQuadratic && at < count * p; ++at) {
    double& value = e[0][at];
    if (cost.shape == CostShape::kL1) {
      value = value == 0 ? 0 : std::copysign(0.5, value);
    } else {
      const double inside = std::clamp(value, -cost.width[at % p], cost.width[at % p]);
      value = cost.shape == CostShape::kHuber ? inside : value - inside;
    }
  }
  Transform(2 * cost.Q, 1, count, e.From(0), {}, out);
}

Matrix Rollout::Regressors(int first, int count) const {
  Matrix both(feedback_.cols() + feedforward_.cols(), count);
  both.topRows(feedback_.cols()) = Columns(state_.From(first), feedback_.cols(), count);
  both.bottomRows(feedforward_.cols()) = Columns(features_.From(first), feedforward_.cols(), count);
  return both;
}

Matrix Rollout::Gradient() const {
  const Plant& plant = scenario_.plant;
  const int m = plant.inputs();
  const int size = state_.channels();
  Matrix Ct = Matrix::Zero(size, plant.outputs());
  Ct.topRows(plant.states()) = plant.C.transpose();
  const Matrix Bt = whole_.B.transpose();
  const Matrix feedback_t = feedback_.transpose();
  const Matrix closed_loop_t = closed_loop_.transpose();

  // The slopes of the total cost with respect to y, u and ξ over a block. The last row of the
  // costate is of the step after the block.
  Series output(block_, plant.outputs(), 1);
  Series input(block_, m, 1);
  Series costate(block_ + 1, size, 1);
  Series moves(block_, m, 1);
  costate.SetZero();
  Vector carry = Vector::Zero(m);  // what the later steps add to the slope of the block's last u
  Matrix gradient = Matrix::Zero(size + feedforward_.cols(), m);
  for (int end = scenario_.steps; end > 0 && !stop_;) {
    const TimedCost& timed = scenario_.costs[scenario_.CostAt(end - 1)];
    const int first = std::max(timed.step, end - block_);
    const int count = end - first;
    const Rows u = u_.From(first + 1);
    const MutableRows slope = input.From(0);
    const MutableRows adjoint = costate.From(block_ - count);

    OutputSlopes(timed.cost, first, count, output.From(0));
    Transform(2 * timed.cost.R, 1, count, u, {}, slope);
    AsMutableVector({slope[count - 1], static_cast<size_t>(m)}) += carry;
    carry.setZero();
    if (!timed.cost.S.isZero(0)) {
      for (int at = 0; at < count * m; ++at) moves[0][at] = u[0][at] - u[-1][at];
      Transform(2 * timed.cost.S, 1, count, moves.From(0), slope, slope);
      const Matrix back = -2 * timed.cost.S;
      Transform(back, 1, count - 1, moves.From(0).From(1), slope, slope);
      Transform(back, 1, 1, moves.From(0), {}, {carry.data(), 0});
    }
    Transform(Ct, 1, count, output.From(0), {}, adjoint);
    Transform(feedback_t, 1, count, slope, adjoint, adjoint);
    const MutableRows last = adjoint.From(count - 1).Backward();
    Transform(closed_loop_t, 1, count, adjoint.From(count).Backward(), last, last);
    Transform(Bt, 1, count, adjoint.From(1), slope, slope);
    // An input at a limit does not answer to the law. At a rate limit it answers to the one before.
    for (int i = 0; block_ == 1 && i < m; ++i) {
      const Limits& limits = plant.limits;
      const bool at_edge = u[0][i] <= limits.u_min[i] || u[0][i] >= limits.u_max[i];
      const bool at_rate =
          u[0][i] <= u[-1][i] - limits.du_max[i] || u[0][i] >= u[-1][i] + limits.du_max[i];
      if (!at_edge && !at_rate) continue;
      Eigen::Map<Vector>(adjoint[0], size) -= slope[0][i] * feedback_t.col(i);
      if (!at_edge) carry[i] += slope[0][i];
      slope[0][i] = 0;
    }
    Multiply(Regressors(first, count), Columns(slope, m, count).transpose(), gradient, 1, 1);
    std::copy_n(adjoint[0], size, costate[block_]);
    end = first;
  }
  return gradient.transpose();
}

Matrix Rollout::Gram(bool with_state) const {
  const Eigen::Index size = feedback_.cols() + feedforward_.cols();
  Matrix gram = Matrix::Zero(size, size);
  for (int k = 0; k < scenario_.steps && !stop_; k += kBlock) {
    Matrix f = Regressors(k, std::min(kBlock, scenario_.steps - k));
    if (!with_state) f.topRows(feedback_.cols()).setZero();
    Multiply(f, f.transpose(), gram, 1, 1);
  }
  return gram;
}

}  // namespace loopwise::sim
