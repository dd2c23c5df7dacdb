#include "core/math/riccati.h"

#include <algorithm>

#include "core/math/dense.h"
#include "core/status.h"

namespace loopwise {
namespace {

constexpr int kMaxDoublings = 50;

Matrix Times(const Matrix& A, const Matrix& B) { return A * B; }

}  // namespace

absl::StatusOr<RiccatiSolution> SolveRiccati(const Matrix& A, const Matrix& B, const Matrix& Q,
                                             const Matrix& R, const Matrix& N) {
  const Eigen::Index n = A.rows();
  const Matrix At = A.transpose();
  const Matrix Bt = B.transpose();
  const Matrix cross = N.size() > 0 ? Matrix(N.transpose()) : Matrix::Zero(B.cols(), n);
  const Matrix I = Matrix::Identity(n, n);
  const absl::Status failure = Invalid("A, B: the Riccati equation has no stabilising solution");
  // Doubling finds X − shift·I, whose equation has an invertible R.
  const double shift = Cholesky(R) ? 0 : Q.norm();
  const Matrix shifted_R = R + shift * Times(Bt, B);
  const Matrix shifted_cross = cross + shift * Times(Bt, A);
  const auto gain = Solve(shifted_R, shifted_cross);
  const auto reach = Solve(shifted_R, Bt);
  if (!gain || !reach) return failure;
  Matrix F = A - Times(B, *gain);
  Matrix G = Times(B, *reach);
  Matrix H = Q + shift * (Times(At, A) - I) - Times(shifted_cross.transpose(), *gain);
  for (int i = 0; i < kMaxDoublings && F.norm() > 1e-12; ++i) {
    const auto W = Solve(I + Times(G, H), I);
    if (!W) return failure;
    const Matrix WF = Times(*W, F);
    G = Symmetrized(G + Times(F, Times(Times(*W, G), F.transpose())));
    H = Symmetrized(H + Times(F.transpose(), Times(H, WF)));
    F = Times(F, WF);
  }
  const Matrix X = H + shift * I;
  const Matrix coupling = Times(Bt, Times(X, A)) + cross;
  const auto K = Solve(R + Times(Bt, Times(X, B)), coupling);
  if (!K || !(SpectralRadius(A - Times(B, *K)) < 1)) return failure;
  const Matrix residual = Times(At, Times(X, A)) - Times(coupling.transpose(), *K) + Q - X;
  return RiccatiSolution{X, *K, residual.norm() / std::max(1.0, X.norm())};
}

absl::StatusOr<Matrix> SolveLyapunov(const Matrix& A, const Matrix& Q) {
  Matrix F = A;
  Matrix X = Q;
  for (int i = 0; i < kMaxDoublings; ++i) {
    if (F.norm() < 1e-12) return Symmetrized(X);
    X += Times(F.transpose(), Times(X, F));
    F = Times(F, F);
  }
  return Invalid("A: it is not stable");
}

}  // namespace loopwise
