#include "core/sim/rollout.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/math/product.h"
#include "core/sim/kernels.h"
#include "core/sim/scorer.h"

namespace loopwise::sim {
namespace {

constexpr int kBlock = 128;

// The rows as a matrix with a column per step.
MatrixView ByStep(Rows rows, Eigen::Index channels, int count) {
  return {rows.data, channels, count, 1, rows.stride};
}

// Turns each error e, of whole steps, into the value whose product with 2Q is the penalty's slope.
void Bend(const Cost& cost, MutableValues errors) {
  for (size_t at = 0; cost.shape != CostShape::kQuadratic && at < errors.size(); ++at) {
    double& e = errors[at];
    if (cost.shape == CostShape::kL1) {
      e = e == 0 ? 0 : std::copysign(0.5, e);
    } else {
      const double width = cost.width[at % cost.width.size()];
      const double inside = std::clamp(e, -width, width);
      e = cost.shape == CostShape::kHuber ? inside : e - inside;
    }
  }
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
  std::copy_n(draw.starts[0], plant.states(), state_[0]);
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
  closed_loop_ = whole_.A + Product(whole_.B, feedback_);
  const LinearMap feedback(feedback_, 1);
  const LinearMap feedforward(feedforward_, 1);
  const LinearMap closed_loop(closed_loop_, 1);
  const LinearMap B(whole_.B, 1);
  for (int k = 0; k < scenario_.steps; k += block_) {
    if (stop_) return {};
    const int count = std::min(block_, scenario_.steps - k);
    const MutableRows u = u_.From(k + 1);
    const MutableRows next = state_.From(k + 1);
    feedforward(count, features_.From(k), {}, u);
    B(count, u, {}, next);
    for (int j = 0; j < count; ++j) {
      for (int i = 0; i < plant.states(); ++i) next[j][i] += draw_.w[k + j][i];
    }
    closed_loop(count, state_.From(k), next, next);
    feedback(count, state_.From(k), u, u);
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

Matrix Rollout::Gradient() const {
  const Plant& plant = scenario_.plant;
  const int m = plant.inputs();
  const int p = plant.outputs();
  const int size = state_.channels();
  const Matrix Bt = whole_.B.transpose();
  const Matrix feedback_t = feedback_.transpose();
  const Matrix closed_loop_t = closed_loop_.transpose();

  // The slopes of the total cost with respect to each step's law, and to ξ over a block. The last
  // row of the costate is of the step after the block.
  Series slopes(scenario_.steps, m, 1);
  Series costate(block_ + 1, size, 1);
  Series scratch(block_, std::max(p, m), 1);
  costate.SetZero();
  Vector carry = Vector::Zero(m);  // what the later steps add to the slope of the block's last u
  for (int index = scenario_.CostAt(scenario_.steps - 1); index >= 0; --index) {
    const auto& [begin, cost] = scenario_.costs[index];
    Matrix from_error = Matrix::Zero(size, p);
    from_error.topRows(plant.states()) = 2 * Product(plant.C.transpose(), cost.Q);
    const Matrix from_input = 2 * cost.R;
    const Matrix from_move = 2 * cost.S;
    const Matrix from_next_move = -from_move;
    const bool moves = !cost.S.isZero(0);
    for (int end = scenario_.CostEnd(index); end > begin && !stop_; end -= block_) {
      const int first = std::max(begin, end - block_);
      const int count = end - first;
      const Rows u = u_.From(first + 1);
      const MutableRows slope = slopes.From(first);
      const MutableRows adjoint = costate.From(block_ - count);

      Transform(from_input, 1, count, u, {}, slope);
      for (int i = 0; i < m; ++i) slope[count - 1][i] += std::exchange(carry[i], 0);
      if (moves) {
        const MutableRows move{scratch[0], m};
        for (int at = 0; at < count * m; ++at) move[0][at] = u[0][at] - u[-1][at];
        Transform(from_move, 1, count, move, slope, slope);
        Transform(from_next_move, 1, count - 1, move.From(1), slope, slope);
        Transform(from_next_move, 1, 1, move, {}, {carry.data()});
      }
      for (int at = 0; at < count * p; ++at) scratch[0][at] = y_[first][at] - draw_.r[first][at];
      Bend(cost, {scratch[0], static_cast<size_t>(count * p)});
      Transform(from_error, 1, count, {scratch[0], p}, {}, adjoint);
      Transform(feedback_t, 1, count, slope, adjoint, adjoint);
      const MutableRows last = adjoint.From(count - 1).Backward();
      Transform(closed_loop_t, 1, count, adjoint.From(count).Backward(), last, last);
      Transform(Bt, 1, count, adjoint.From(1), slope, slope);
      if (block_ == 1) Unclip(u, slope[0], adjoint[0], carry);
      std::copy_n(adjoint[0], size, costate[block_]);
    }
  }
  const int steps = scenario_.steps;
  const MatrixView by_step = ByStep(slopes.From(0), m, steps).Transposed();
  Matrix gradient(m, size + feedforward_.cols());
  gradient.leftCols(size) = Product(ByStep(state_.From(0), size, steps), by_step).transpose();
  gradient.rightCols(feedforward_.cols()) =
      Product(ByStep(features_, feedforward_.cols(), steps), by_step).transpose();
  return gradient;
}

void Rollout::Unclip(Rows u, double* slope, double* adjoint, Vector& carry) const {
  const Limits& limits = scenario_.plant.limits;
  for (int i = 0; i < u_.channels(); ++i) {
    const double value = u[0][i];
    const bool at_edge = value <= limits.u_min[i] || value >= limits.u_max[i];
    const bool at_rate =
        value <= u[-1][i] - limits.du_max[i] || value >= u[-1][i] + limits.du_max[i];
    if (!at_edge && !at_rate) continue;
    for (int j = 0; j < state_.channels(); ++j) adjoint[j] -= slope[i] * feedback_(i, j);
    if (!at_edge) carry[i] += slope[i];
    slope[i] = 0;
  }
}

Matrix Rollout::Gram(bool with_state) const {
  const Eigen::Index size = feedback_.cols();
  const Eigen::Index features = feedforward_.cols();
  Matrix gram = Matrix::Zero(size + features, size + features);
  for (int k = 0; k < scenario_.steps && !stop_; k += kBlock) {
    const int count = std::min(kBlock, scenario_.steps - k);
    const MatrixView state = ByStep(state_.From(k), size, count);
    const MatrixView given = ByStep(features_.From(k), features, count);
    Multiply(given, given.Transposed(), gram.bottomRightCorner(features, features), 1, 1);
    if (!with_state) continue;
    Multiply(state, state.Transposed(), gram.topLeftCorner(size, size), 1, 1);
    Multiply(given, state.Transposed(), gram.bottomLeftCorner(features, size), 1, 1);
  }
  gram.topRightCorner(size, features) = gram.bottomLeftCorner(features, size).transpose();
  return gram;
}

}  // namespace loopwise::sim
