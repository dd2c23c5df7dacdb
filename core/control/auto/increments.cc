#include "core/control/auto/increments.h"

#include "core/math/product.h"

namespace loopwise::adaptive {

// With the pole at 0, nothing depends on what the last lag held.
Layout::Layout(const Model& model)
    : step((model.structure.order - (model.structure.pole > 0 ? 0 : 1)) * model.sizes.block()),
      error(step + model.sizes.outputs),
      input(error + model.sizes.outputs),
      correction(input + model.sizes.inputs),
      queue(correction + model.sizes.outputs),
      states(queue + model.structure.excess_delay(model.sizes)) {}

void WriteState(const Model& model, const Estimator& estimator, const Sample& error,
                const Vector& u0, Vector& x) {
  const Layout at(model);
  const Filters& filters = estimator.filters();
  const int delay = model.delay();
  x.head(at.queue) << estimator.feature_change().segment(model.structure.direct(model.sizes),
                                                         at.step),
      estimator.step(), error, filters.past(delay).head(u0.size()) + u0, estimator.correction();
  for (int j = 0, k = at.queue; k < at.states; ++j) {
    for (int back = delay; back < model.structure.delays[j]; ++back) x[k++] = filters.move(back)[j];
  }
}

Increments::Increments(const Model& model)
    : at_(model), moved_(at_.states + model.sizes.inputs), keep_(1 - Estimator::Gain(model)) {
  const auto [ny, m, nd] =
      std::tuple(model.sizes.outputs, model.sizes.inputs, model.sizes.disturbances);
  const int block = model.sizes.block();
  const int direct = model.structure.direct(model.sizes);
  // Each part of (x, v, Δd) as the rows that select it.
  const Matrix I = Matrix::Identity(moved_ + nd, moved_ + nd);
  const auto step = I.middleRows(at_.step, ny);
  const auto error = I.middleRows(at_.error, ny);
  const auto move = I.middleRows(at_.states, m);
  Matrix sample(block, I.cols());
  sample << step, move, I.bottomRows(nd);
  Matrix queue(at_.states - at_.queue, I.cols());
  for (int j = 0, k = 0; j < m; ++j) {
    for (int back = model.delay(); back < model.structure.delays[j]; ++back, ++k) {
      queue.row(k) = sample.row(ny + j);
      sample.row(ny + j) = I.row(at_.queue + k);
    }
  }

  const Laguerre filter(model.structure.pole, model.structure.order);
  features_.resize(model.theta.cols(), I.cols());
  features_.topRows(direct) = step.topRows(direct);
  for (int k = 0; k < model.structure.order; ++k) {
    auto lag = features_.middleRows(direct + k * block, block);
    lag = filter.g[k] * sample;
    for (int l = 0, column = 0; column < at_.step; ++l, column += block) {
      lag.middleCols(column, block).diagonal().array() += filter.F(k, l);
    }
  }
  still_.resize(at_.states, I.cols());
  still_ << features_.middleRows(direct, at_.step), step, error + step,
      I.middleRows(at_.input, m) + move, Matrix::Zero(ny, I.cols()), queue;
  kick_ =
      (step + error - keep_ * I.middleRows(at_.correction, ny)).leftCols(at_.states).transpose();
}

Matrix Increments::Whole(const Matrix& theta) const {
  Matrix change = Product(theta, features_);
  change.middleCols(at_.correction, theta.rows()).diagonal().array() += 1;
  Matrix system = still_;
  system.middleRows(at_.step, theta.rows()) += change;
  system.middleRows(at_.error, theta.rows()) += change;
  return system;
}

Matrix Increments::Exogenous(const Matrix& theta) const {
  const auto nd = still_.cols() - moved_;
  Matrix E(at_.states, theta.rows() + nd);
  E << -Matrix::Identity(at_.states, at_.states).middleCols(at_.error, theta.rows()),
      Whole(theta).rightCols(nd);
  return E;
}

Matrix Increments::Mismatched(const Matrix& actual, const Matrix& believed) const {
  Matrix miss = Product(Matrix(actual - believed), features());
  miss.middleCols(at_.correction, actual.rows()).diagonal().array() -= 1;
  return System(believed) + Product(kick_, miss);
}

}  // namespace loopwise::adaptive
