#include "core/math/regulator.h"

#include <cmath>
#include <optional>

#include "core/math/dense.h"
#include "core/math/product.h"

namespace loopwise {
namespace {

// A size for each input, such that a unit of each costs or does about as much.
Vector InputUnits(const Matrix& B, const Matrix& R) {
  const bool priced = (R.diagonal().array() > 0).all();
  Vector units(B.cols());
  for (Eigen::Index j = 0; j < B.cols(); ++j) {
    const double size = priced ? std::sqrt(R(j, j)) : B.col(j).norm();
    units[j] = size > 0 ? 1 / size : 1;
  }
  return units;
}

// C with CᵀC = Q. The factor is of Q scaled to a unit diagonal, so that small weights survive.
Matrix Root(const Matrix& Q) {
  constexpr double kRounding = 1e-13;
  Vector scale = Q.diagonal().cwiseSqrt();
  for (double& value : scale) value = value > 0 ? value : 1;
  const Vector inverse = scale.cwiseInverse();
  auto [values, vectors] = SymmetricEigen(inverse.asDiagonal() * Q * inverse.asDiagonal());
  for (double& value : values) value = value > kRounding ? std::sqrt(value) : 0;
  return values.asDiagonal() * vectors.transpose() * scale.asDiagonal();
}

// diag(M, …, M).
Matrix Repeat(const Matrix& M, Eigen::Index count) {
  Matrix result = Matrix::Zero(count * M.rows(), count * M.cols());
  for (Eigen::Index k = 0; k < count; ++k) {
    result.block(k * M.rows(), k * M.cols(), M.rows(), M.cols()) = M;
  }
  return result;
}

// Finds E and V with ES = (A − BK)E + BV + miss, for the least tr EᵀQE. If S = I the columns are
// separate problems; otherwise they are stacked into one.
std::optional<SteadyMotion> NearestMotion(const Matrix& closed, const Matrix& B, const Matrix& Q,
                                          const Matrix& S, Matrix miss) {
  const Eigen::Index n = closed.rows();
  const Eigen::Index order = S.rows();
  const Eigen::Index stacked = S.isIdentity(0) ? 1 : order;
  Matrix system = -Repeat(closed, stacked);
  for (Eigen::Index i = 0; i < stacked; ++i) {
    for (Eigen::Index j = 0; j < stacked; ++j) {
      system.block(i * n, j * n, n, n).diagonal().array() += S(j, i);
    }
  }
  miss.resize(stacked * n, order / stacked);  // keeps the values, as the count is unchanged
  const std::optional<Matrix> response = Solve(system, Repeat(B, stacked));
  std::optional<Matrix> E = Solve(system, miss);
  if (!response || !E) return std::nullopt;
  const Matrix root = Repeat(Root(Q), stacked);
  Matrix V = -LeastSquares(Product(root, *response), Product(root, *E)).X;
  Multiply(*response, V, *E, 1, 1);
  E->resize(n, order);
  V.resize(B.cols(), order);
  return SteadyMotion{*std::move(E), std::move(V)};
}

}  // namespace

SteadyMotion SolveRegulator(const RegulatorProblem& plant, const Matrix& S, const Matrix& F,
                            const Matrix& D) {
  const Vector units = InputUnits(plant.B, plant.R);
  const Matrix B = plant.B * units.asDiagonal();
  const Matrix needed = Product(F, S) - Product(plant.A, F) - D;
  const auto [inputs, rank] = LeastSquares(B, needed);
  SteadyMotion motion{F, units.asDiagonal() * inputs};
  if (rank == B.rows()) return motion;
  // There is no nearest motion only if S shares a mode with the closed loop, and so dies out.
  const std::optional<SteadyMotion> change = NearestMotion(plant.A - Product(plant.B, plant.K), B,
                                                           plant.Q, S, Product(B, inputs) - needed);
  if (!change) return motion;
  motion.Pi += change->Pi;
  motion.Gamma += units.asDiagonal() * change->Gamma - Product(plant.K, change->Pi);
  return motion;
}

}  // namespace loopwise
