#include "core/control/auto/experiment.h"

#include <algorithm>

#include "core/math/dense.h"
#include "core/math/product.h"

namespace loopwise::adaptive {

Experiment JudgeExperiment(const Record& record) {
  const Sizes& sizes = record.sizes();
  const int rows = record.rows() - 1;
  if (rows < 2) return Experiment::kInputsStill;
  const Vector used = record.Learned().tail(rows);
  // Row t holds what was known when the input of the record's row t + 1 was chosen.
  const int lags = std::clamp(rows / (8 * sizes.block()), 1, 4);
  Matrix past = Matrix::Ones(rows, lags * sizes.block() + 1);
  for (int t = 0; t < rows; ++t) {
    for (int lag = 0; lag < lags; ++lag) {
      past.row(t).segment(lag * sizes.block(), sizes.block()) =
          record.samples().col(std::max(t - lag, 0));
    }
  }
  past = used.asDiagonal() * past;
  for (auto column : past.colwise()) column.normalize();
  const auto unexplained = [&](const Matrix& values) -> Matrix {
    const Matrix kept = used.asDiagonal() * values;
    return kept - Product(past, LeastSquares(past, kept).X);
  };
  const Matrix moves =
      used.asDiagonal() *
      (record.inputs().rightCols(rows) - record.inputs().leftCols(rows)).transpose();
  if (moves.isZero(0)) return Experiment::kInputsStill;
  // Linear feedback would move the inputs whenever the readings move.
  const auto moving = [](const Matrix& steps) {
    return (steps.array() != 0).rowwise().any().count();
  };
  const Matrix steps =
      (record.readings().rightCols(rows) - record.readings().leftCols(rows)).transpose();
  if (moving(moves) < kOpenLoopShare * moving(steps)) return Experiment::kAnswered;
  const Matrix tests = unexplained(moves);
  if (tests.squaredNorm() < 1e-8 * moves.squaredNorm()) return Experiment::kFeedbackOnly;

  for (int ahead = 1; ahead <= std::min(2 * sizes.max_delay(), rows / 2); ahead *= 2) {
    Matrix later(rows, sizes.outputs);
    for (int t = 0; t < rows; ++t)
      later.row(t) = record.readings().col(std::min(t + ahead + sizes.delay, rows));
    const Matrix answers = unexplained(later);
    for (const auto& test : tests.colwise()) {
      for (const auto& answer : answers.colwise()) {
        const double along = test.dot(answer) * test.dot(answer) / test.squaredNorm();
        if (along * (used.sum() - past.cols()) > kProof * kProof * (answer.squaredNorm() - along))
          return Experiment::kAnswered;
      }
    }
  }
  return tests.squaredNorm() < 0.1 * moves.squaredNorm() ? Experiment::kFeedbackOnly
                                                         : Experiment::kNoAnswer;
}

}  // namespace loopwise::adaptive
