#include "core/control/cost.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/control/problem.h"
#include "core/math/dense.h"
#include "core/status.h"

namespace loopwise {
namespace {

// How far rounding may have taken a weight from semidefinite, relative to its
// diagonal. It covers weights that were computed in single precision.
constexpr double kRounding = 1e-6;

double QuadraticForm(const Matrix& W, Values v) {
  double sum = 0;
  const double* weight = W.data();
  for (const double a : v) {
    double column = 0;
    for (const double b : v) column += *weight++ * b;
    sum += a * column;
  }
  return sum;
}

// Definiteness is checked on W scaled to a unit diagonal, so it does not depend on units.
absl::Status ResolveWeight(absl::string_view field, Matrix& W, int size, double by_default) {
  if (W.size() == 0) {
    W = by_default * Matrix::Identity(size, size);
    return absl::OkStatus();
  }
  LOOPWISE_RETURN_IF_ERROR(CheckMatrix(field, W, size, size));
  LOOPWISE_RETURN_IF_ERROR(CheckSymmetric(field, W));
  Matrix scaled = Matrix::Identity(size, size);
  for (int i = 0; i < size; ++i) {
    if (W(i, i) < 0) {
      return Invalid(field, ": it must be positive semidefinite, but the value at (", i, ", ", i,
                     ") is ", W(i, i));
    }
    for (int j = 0; j < i; ++j) {
      const double scale = std::sqrt(W(i, i)) * std::sqrt(W(j, j));
      scaled(i, j) = W(i, j) == 0 ? 0 : W(i, j) / scale;
    }
  }
  scaled.diagonal().array() += kRounding;
  if (!Cholesky(scaled)) {
    return Invalid(field, ": it must be positive semidefinite, but it has a negative eigenvalue");
  }
  W = Symmetrized(W);
  return absl::OkStatus();
}

absl::Status CheckPenalty(const Cost& cost, int outputs) {
  if (cost.shape != CostShape::kQuadratic && !cost.Q.isDiagonal(0)) {
    return Invalid("Q: it must be diagonal, unless the cost's shape is quadratic");
  }
  if (cost.shape != CostShape::kHuber && cost.shape != CostShape::kDeadBand) {
    if (cost.width.size() == 0) return absl::OkStatus();
    return Invalid("cost.width: only the Huber and dead-band shapes take one");
  }
  LOOPWISE_RETURN_IF_ERROR(CheckVector("cost.width", cost.width, outputs));
  const double least = cost.width.minCoeff();
  if (least > 0 || (least == 0 && cost.shape == CostShape::kDeadBand)) return absl::OkStatus();
  return Invalid("cost.width: it must be positive, but it holds ", least);
}

}  // namespace

double Cost::Value(Values e, Values u, Values du) const {
  const double effort = QuadraticForm(R, u) + QuadraticForm(S, du);
  if (shape == CostShape::kQuadratic) return QuadraticForm(Q, e) + effort;
  double penalty = 0;
  for (Eigen::Index i = 0; i < Q.rows(); ++i) {
    const double size = std::abs(e[i]);
    if (shape == CostShape::kL1) {
      penalty += Q(i, i) * size;
    } else if (shape == CostShape::kHuber) {
      const double inside = std::min(size, width[i]);
      penalty += Q(i, i) * inside * (2 * size - inside);
    } else {
      const double beyond = std::max(size - width[i], 0.0);
      penalty += Q(i, i) * beyond * beyond;
    }
  }
  return penalty + effort;
}

void Cost::PenaltyGradient(Values e, MutableValues gradient) const {
  const auto size = static_cast<Eigen::Index>(e.size());
  if (shape == CostShape::kQuadratic) {
    std::array<double, kMaxOutputs> product;
    for (Eigen::Index j = 0; j < size; ++j) {
      product[j] = 0;
      for (Eigen::Index i = 0; i < size; ++i) product[j] += Q(i, j) * e[i];
    }
    for (Eigen::Index j = 0; j < size; ++j) gradient[j] = 2 * product[j];
    return;
  }
  for (Eigen::Index i = 0; i < size; ++i) {
    if (shape == CostShape::kL1) {
      gradient[i] = e[i] == 0 ? 0 : std::copysign(Q(i, i), e[i]);
    } else {
      const double inside = std::clamp(e[i], -width[i], width[i]);
      gradient[i] = 2 * Q(i, i) * (shape == CostShape::kHuber ? inside : e[i] - inside);
    }
  }
}

absl::Status Resolve(Cost& cost, int outputs, int inputs) {
  cost.given = cost.Q.size() + cost.R.size() + cost.S.size() > 0;
  LOOPWISE_RETURN_IF_ERROR(ResolveWeight("Q", cost.Q, outputs, 1));
  LOOPWISE_RETURN_IF_ERROR(ResolveWeight("R", cost.R, inputs, 0));
  LOOPWISE_RETURN_IF_ERROR(ResolveWeight("S", cost.S, inputs, 0));
  return CheckPenalty(cost, outputs);
}

}  // namespace loopwise
