#include "core/math/horizon.h"

#include <limits>

#include "core/math/dense.h"
#include "core/math/product.h"

namespace loopwise {
namespace {

// A doubling that adds less than this share to the cost leaves only its square to add.
constexpr double kSettled = 1e-4;

// A⁻¹B, or NaN, which then reaches the result.
Matrix Divide(const Matrix& A, const Matrix& B) {
  std::optional<Matrix> X = Solve(A, B);
  return X ? *std::move(X)
           : Matrix::Constant(B.rows(), B.cols(), std::numeric_limits<double>::quiet_NaN());
}

}  // namespace

std::optional<HorizonLaw> SolveHorizon(const Matrix& AB, const Matrix& W, int doublings) {
  const auto n = AB.rows();
  const auto m = AB.cols() - n;
  const Matrix B = AB.rightCols(m);
  const Matrix cross = Divide(W.bottomRightCorner(m, m), W.bottomLeftCorner(m, n));
  Matrix A = AB.leftCols(n) - Product(B, cross);
  Matrix P = W.topLeftCorner(n, n) - Product(W.topRightCorner(n, m), cross);
  Matrix G = Product(B, Divide(W.bottomRightCorner(m, m), B.transpose()));
  Matrix AG(n, 2 * n);
  for (int k = 0; k < doublings; ++k) {
    AG << A, G;
    const Matrix X = Divide(Matrix::Identity(n, n) + Product(G, P), AG);
    const Matrix added = Product(A.transpose(), P, X.leftCols(n));
    P = Symmetrized(P + added);
    const bool settled = (added.diagonal().array() <= kSettled * P.diagonal().array()).all();
    if (settled || k + 1 == doublings) break;
    G = Symmetrized(G + Product(A, X.rightCols(n), A.transpose()));
    A = Product(A, X.leftCols(n));
  }
  const Matrix M = W.bottomRows(m) + Product(Product(AB.rightCols(m).transpose(), P), AB);
  HorizonLaw law{.H = Symmetrized(M.rightCols(m)), .P = P};
  law.K = -Divide(law.H, M.leftCols(n));
  if (!law.K.allFinite() || !Cholesky(law.H)) return std::nullopt;
  return law;
}

Matrix SummedCost(Matrix A, Matrix C, int doublings) {
  Matrix work(A.rows(), A.cols());
  for (int k = 0; k < doublings; ++k) {
    if (k > 0) {
      Multiply(A, A, work);
      A.swap(work);
    }
    Multiply(C, A, work);
    const Vector before = C.diagonal();
    Multiply(A.transpose(), work, C, 1, 1);
    if (((1 - kSettled) * C.diagonal().array() <= before.array()).all()) break;
  }
  return C;
}

}  // namespace loopwise
