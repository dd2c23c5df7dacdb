#include "core/sim/plant.h"

#include "core/math/dense.h"
#include "core/math/product.h"
#include "core/math/random.h"
#include "core/math/riccati.h"
#include "core/sim/normal.h"

namespace loopwise::sim {
namespace {

constexpr uint64_t kPlantStream = 0x400000000;

Matrix GaussianMatrix(int rows, int columns, Random& random) {
  Matrix M(rows, columns);
  Normals normals({&random, 1});
  for (Eigen::Index i = 0; i < M.size(); ++i) M(i) = *normals.Next();
  return M;
}

// Random orthonormal columns.
Matrix Directions(int rows, int columns, Random& random) {
  Matrix M = GaussianMatrix(rows, columns, random);
  for (int j = 0; j < columns; ++j) {
    for (int i = 0; i < j; ++i) M.col(j) -= M.col(i).dot(M.col(j)) * M.col(i);
    M.col(j).normalize();
  }
  return M;
}

}  // namespace

Dynamics Discretize(const Dynamics& continuous, double sample_time) {
  const Eigen::Index n = continuous.A.rows();
  const Eigen::Index m = continuous.B.cols();
  Matrix joint = Matrix::Zero(n + m, n + m);
  joint.topLeftCorner(n, n) = continuous.A;
  joint.topRightCorner(n, m) = continuous.B;
  joint = Exponential(joint * sample_time);
  return {joint.topLeftCorner(n, n), joint.topRightCorner(n, m)};
}

Dynamics RandomDynamics(int states, int inputs, double spectral_radius, uint64_t seed) {
  Random random(seed, kPlantStream);
  Matrix A = GaussianMatrix(states, states, random);
  A *= spectral_radius / SpectralRadius(A);
  const int rank = std::min(states, inputs);
  Matrix left = Directions(states, rank, random);
  for (int j = 0; j < rank; ++j) left.col(j) *= 0.5 + random.Uniform();
  return {A, Product(left, Directions(inputs, rank, random).transpose())};
}

Dynamics WithDelay(const Dynamics& dynamics, int delay) {
  if (delay == 0) return dynamics;
  const Eigen::Index n = dynamics.A.rows();
  const Eigen::Index m = dynamics.B.cols();
  const Eigen::Index size = n + delay * m;
  Dynamics whole{Matrix::Zero(size, size), Matrix::Zero(size, m)};
  whole.A.topLeftCorner(n, n) = dynamics.A;
  whole.A.topRightCorner(n, m) = dynamics.B;
  whole.A.block(n + m, n, (delay - 1) * m, (delay - 1) * m).setIdentity();
  whole.B.middleRows(n, m).setIdentity();
  return whole;
}

bool Plant::Limited() const {
  return limits.u_min.array().isFinite().any() || limits.u_max.array().isFinite().any() ||
         limits.du_max.array().isFinite().any();
}

absl::StatusOr<Matrix> LqrGain(const Dynamics& dynamics, const Matrix& C, const Cost& cost) {
  Matrix Q = Matrix::Zero(dynamics.A.rows(), dynamics.A.rows());
  Q.topLeftCorner(C.cols(), C.cols()) = Symmetrized(Product(C.transpose(), cost.Q, C));
  Matrix R = cost.R + cost.S;
  auto solution = SolveRiccati(dynamics.A, dynamics.B, Q, R);
  if (!solution.ok()) {
    const double scale = std::max(Q.trace(), R.trace());
    const double ridge = scale > 0 ? 1e-6 * scale : 1;
    Q.diagonal().array() += ridge;
    R.diagonal().array() += ridge;
    solution = SolveRiccati(dynamics.A, dynamics.B, Q, R);
  }
  if (!solution.ok()) return solution.status();
  return solution->K;
}

}  // namespace loopwise::sim
