#include "core/control/auto/regression.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "core/control/problem.h"
#include "core/math/product.h"

namespace loopwise::adaptive {
namespace {

// Whether some output moves mostly in steps that a repeat follows. One slow sensor among fast ones
// does, since reports.h fills a row in only if all are held.
bool HasStaircase(const Record& record) {
  const int count = record.rows() - 2;
  if (count < 1) return false;
  const auto from = [&](int first) { return record.readings().middleCols(first, count).array(); };
  const Eigen::ArrayXXd squares = (from(1) - from(0)).square();
  return ((from(2) == from(1)).select(squares, 0).rowwise().sum() > squares.rowwise().sum() / 2)
      .any();
}

}  // namespace

RowFacts::RowFacts(const Record& record)
    : weights(record.Learned()), remoteness(Vector::Zero(record.rows())), persistence(remoteness) {}

RowFacts::RowFacts(const Record& record, const Vector& centre, int delay) : RowFacts(record) {
  // A staircase is missed most where the plant moves fast, and that would pass for a bend.
  if (HasStaircase(record)) return;
  constexpr double kTiny = std::numeric_limits<double>::min();
  // Each channel counts by its range, and all together have a range of 1.
  const auto scaled = [](const auto& values) -> Matrix {
    const Vector range =
        (values.rowwise().maxCoeff() - values.rowwise().minCoeff()).cwiseMax(1 / kMaxMagnitude);
    return (range * std::sqrt(range.size())).cwiseInverse().asDiagonal() * values;
  };
  const Matrix y = scaled(record.readings().colwise() - centre);
  const Matrix u = scaled(record.inputs());
  double motion = 0;
  for (int t = 1; t < record.rows(); ++t) {
    if (Restarts(record.link(t))) continue;
    const int late = std::max(t - delay, 1);
    motion = motion / 2 + (y.col(t) - y.col(t - 1)).squaredNorm() +
             kInputMotion * (u.col(late) - u.col(late - 1)).squaredNorm();
    remoteness[t] = y.col(t - 1).squaredNorm();
    persistence[t] = remoteness[t] / (remoteness[t] + kBendTurnover * motion + kTiny);
  }
  Vector sorted = remoteness;
  const int nearest = std::min(kNearestRowsPerChannel * record.sizes().block(), record.rows() / 3);
  std::ranges::nth_element(sorted, sorted.begin() + nearest);
  remoteness = (remoteness.array() - sorted[nearest]).max(0);
  remoteness /= std::max(remoteness.maxCoeff(), kTiny);
}

Matrix Regressors(const Record& record, const Structure& structure) {
  const int ny = record.sizes().outputs;
  Matrix rows(ny + structure.features(record.sizes()), record.rows());
  Filters filters(record.sizes(), structure);
  for (int t = 0; t < record.rows(); ++t) {
    const auto sample = record.samples().col(t);
    if (Restarts(record.link(t))) {
      filters.Restart(sample);
    } else {
      filters.Push(sample.tail(record.sizes().drives()));
    }
    rows.col(t) << sample.head(ny) - filters.reading(), filters.features();
    if (t > 0 && record.link(t - 1) == Link::kHeld) rows.col(t) += rows.col(t - 1);
    filters.Read(sample.head(ny));
  }
  return rows;
}

Regression::Regression(const Record& record, const Matrix& regressors, const Structure& choice,
                       const RowFacts& facts)
    : structure(choice), rows(regressors), level(choice.period * rows.col(0)) {
  constexpr double kUnknown = 1e12;
  const auto [drift, jumps] = kLoads[structure.load];
  const double wander = drift * drift / (1 - drift);
  const double curvature =
      structure.locality > 0 ? std::pow(kLocalityStep, structure.locality / 2.0) : 0;
  // The filter's state is (load, bend), and P its covariance over the noise's variance.
  Vector bend = Vector::Zero(level.size());
  Eigen::Matrix2d P = Eigen::Vector2d(structure.rested ? 0 : kUnknown, 1).asDiagonal();
  bool counts = structure.rested;  // the first row of a run only sets the level
  Vector used = Vector::Zero(record.rows());
  Vector spreads = Vector::Ones(record.rows());
  double faded = 1;  // by how much `bend` has, over rows that were left out
  for (int t = 0, reported = 0; t < record.rows(); ++t) {
    auto row = rows.col(t);
    if (t > 0 && record.link(t) == Link::kCut) counts = false;
    if (t > 0 && Restarts(record.link(t)) && jumps) P(0, 0) += counts ? kResetJump : kUnknown;
    const double kept = facts.persistence[t];
    faded *= kept;
    const double periods = static_cast<double>(t - reported) / structure.period;
    if (record.link(t) != Link::kHeld) {
      P(0, 0) += wander + (jumps ? record.jump(t) : 0);
      reported = t;
    }
    P(0, 1) = P(1, 0) *= kept;
    P(1, 1) = 1 + kept * kept * (P(1, 1) - 1);
    if (record.link(t) != Link::kFollows || facts.weights[t] == 0) {
      row.setZero();
      continue;
    }
    const Eigen::Vector2d h(periods, curvature * facts.remoteness[t]);
    const Eigen::Vector2d Ph = P * h;
    const double spread = h.dot(Ph) + 1 / facts.weights[t];
    const Eigen::Vector2d gain = Ph / spread;
    P -= gain * Ph.transpose();
    const double scale = counts ? 1 / std::sqrt(spread * (1 - drift)) : 0;
    for (int k = 0; k < row.size(); ++k) {
      const double miss = row[k] - h[0] * level[k] - h[1] * faded * bend[k];
      level[k] += gain[0] * miss;
      bend[k] = faded * bend[k] + gain[1] * miss;
      row[k] = scale * miss;
    }
    faded = 1;
    if (std::exchange(counts, true))
      std::tie(used[t], spreads[t]) = std::pair(1, spread * (1 - drift));
  }
  level /= structure.period;
  scatter = {Product(rows, rows.transpose()), used.sum(), used.dot(spreads.array().log().matrix())};
}

}  // namespace loopwise::adaptive
