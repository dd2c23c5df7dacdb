#include "core/math/h_infinity.h"

#include <cmath>

#include "core/math/dense.h"
#include "core/math/product.h"
#include "core/math/riccati.h"
#include "core/status.h"

namespace loopwise {

std::optional<Matrix> GainOfLevel(const DisturbedPlant& plant, double level) {
  const Eigen::Index n = plant.A.rows();
  const Eigen::Index m = plant.B.cols();
  const Eigen::Index p = plant.E.cols();
  // With w measured in units of 1/γ, its weight is −I.
  const Matrix E = plant.E / level;
  Matrix B(n, m + p);
  B.leftCols(m) = plant.B;
  B.rightCols(p) = E;
  Matrix R = -Matrix::Identity(m + p, m + p);
  R.topLeftCorner(m, m) = plant.R;
  Matrix N = Matrix::Zero(n, m + p);
  N.leftCols(m) = plant.N;
  const std::optional<RiccatiSolution> game = TrySolveRiccati(plant.A, B, plant.Q, R, N);
  if (!game || !Cholesky(Matrix::Identity(p, p) - Product(E.transpose(), game->X, E))) {
    return std::nullopt;
  }
  // X solves a Lyapunov equation in A − BK with a semidefinite source, so this test is X ≥ 0.
  Matrix K = game->K.topRows(m);
  if (!(SpectralRadius(plant.A - Product(plant.B, K)) < 1)) return std::nullopt;
  return K;
}

absl::StatusOr<double> SmallestLevel(const DisturbedPlant& plant) {
  constexpr double kPrecision = 1e-4;
  constexpr int kMaxWidenings = 6;  // to 2⁶³ times the lower bound
  LOOPWISE_ASSIGN_OR_RETURN(const RiccatiSolution regulator,
                            SolveRiccati(plant.A, plant.B, plant.Q, plant.R, plant.N));
  // One impulse costs this much under the best law there is.
  double low = std::sqrt(SpectralNorm(Product(plant.E.transpose(), regulator.X, plant.E)));
  if (!(low > 0)) return Invalid("Q: no disturbance costs anything, so every level can be had");
  double high = 2 * low;
  for (int widenings = 1; !GainOfLevel(plant, high); ++widenings) {
    if (widenings == kMaxWidenings) {
      return Invalid("level: none up to ", high, " can be had; the plant is barely stabilisable");
    }
    low = high;
    high = std::ldexp(high, 1 << widenings);
  }
  while (high > (1 + kPrecision) * low) {
    const double middle = std::sqrt(low) * std::sqrt(high);
    (GainOfLevel(plant, middle) ? high : low) = middle;
  }
  return high;
}

}  // namespace loopwise
