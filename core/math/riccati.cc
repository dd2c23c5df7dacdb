#include "core/math/riccati.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <string>
#include <utility>

#include "core/math/dense.h"
#include "core/math/modes.h"
#include "core/math/product.h"
#include "core/status.h"

namespace loopwise {
namespace {

// Doubling k times looks 2ᵏ steps ahead, so a loop must settle at a rate of about 10⁻¹¹ or more.
constexpr int kMaxDoublings = 42;
// A loop that takes more squarings than this to shrink may be marginal but for rounding.
constexpr int kSlowSquarings = 18;
constexpr double kCircleWidth = 1e-7;
constexpr int kMaxNewtonSteps = 6;
// Errors: not worth polishing, not worth a second attempt, and not to be returned.
constexpr double kExact = 3e-15;
constexpr double kAccurate = 1e-12;
constexpr double kAcceptable = 1e-7;

struct Equation {
  const Matrix& A;
  const Matrix& B;
  const Matrix& Q;
  const Matrix& R;
  Matrix Nt;  // Nᵀ, with zeros for an empty N
};

struct Candidate {
  Matrix X, K;
  Matrix closed;        // A − BK
  Matrix defect;        // the equation's right side, less X
  double residual = 0;  // ‖defect‖ over max(1, ‖X‖), in the Frobenius norm
  double error = 0;     // the largest entry of `defect`, over the size of the terms that make it up
  int squarings = 0;    // after which `closed` is a contraction
};

void Symmetrize(Matrix& M) {
  for (Eigen::Index j = 0; j < M.cols(); ++j) {
    for (Eigen::Index i = 0; i < j; ++i) M(i, j) = M(j, i) = 0.5 * M(i, j) + 0.5 * M(j, i);
  }
}

// Whether adding `step` has changed the semidefinite `sum` by no more than `share`, in any units.
bool Negligible(const Matrix& step, const Matrix& sum, double share) {
  return (step.diagonal().array().abs() <= share * sum.diagonal().array().abs()).all();
}

// How often F must be squared for its norm to fall under 1/2, which proves it stable.
std::optional<int> SquaringsToContract(Matrix F) {
  Matrix square(F.rows(), F.cols());
  for (int squarings = 0; squarings <= kMaxDoublings; ++squarings) {
    const double norm = F.norm();
    if (norm < 0.5) return squarings;
    if (!std::isfinite(norm)) break;
    Multiply(F, F, square);
    F.swap(square);
  }
  return std::nullopt;
}

// Σ (Fᵏ)ᵀ X Fᵏ, for an F that contracts after `squarings` (Smith's method).
Matrix SumOverPowers(Matrix F, Matrix X, int squarings) {
  constexpr int kToVanish = 6;  // (1/2)^(2⁶) is below rounding
  Matrix product(F.rows(), F.cols());
  for (int k = 0; k < squarings + kToVanish; ++k) {
    Multiply(X, F, product);
    Multiply(F.transpose(), product, X, 1, 1);
    Multiply(F, F, product);
    F.swap(product);
  }
  Symmetrize(X);
  return X;
}

// Solves X = FᵀX(I + GX)⁻¹F + H (Chu, Fan, Lin and Wang, 2004). With W = I + GH, each pass is
//   G ← G + F W⁻¹G Fᵀ,   H ← H + Fᵀ H W⁻¹F,   F ← F W⁻¹F.
std::optional<Matrix> Double(Matrix F, Matrix G, Matrix H) {
  // Convergence is quadratic, so the step after one of this size is below rounding.
  constexpr double kLastStep = 1e-9;
  const Eigen::Index n = F.rows();
  Matrix W(n, n), both(n, 2 * n), product(n, 2 * n), step(n, n);
  for (int k = 0; k < kMaxDoublings; ++k) {
    Multiply(G, H, W);
    W.diagonal().array() += 1;
    both.leftCols(n) = F;
    both.rightCols(n) = G;
    const std::optional<Matrix> solved = Solve(W, both);
    if (!solved) return std::nullopt;
    Multiply(H, solved->leftCols(n), W);
    Multiply(F.transpose(), W, step);
    H += step;
    Symmetrize(H);
    if (Negligible(step, H, kLastStep)) break;
    Multiply(F, *solved, product);
    Multiply(product.rightCols(n), F.transpose(), G, 1, 1);
    Symmetrize(G);
    F = product.leftCols(n);
  }
  return H;
}

// Doubles for X − diag(shift), which solves an equation of the same kind.
std::optional<Matrix> DoubleFrom(const Equation& equation, const Vector& shift) {
  const auto& [A, B, Q, R, Nt] = equation;
  const Eigen::Index n = A.rows();
  Matrix weight = R;
  Matrix both(B.cols(), 2 * n);
  both.leftCols(n) = Nt;
  both.rightCols(n) = B.transpose();
  Matrix H = Q;
  if (!shift.isZero(0)) {
    const Matrix DA = shift.asDiagonal() * A;
    const Matrix DB = shift.asDiagonal() * B;
    Multiply(B.transpose(), DB, weight, 1, 1);
    Multiply(B.transpose(), DA, both.leftCols(n), 1, 1);
    Multiply(A.transpose(), DA, H, 1, 1);
    H.diagonal() -= shift;
  }
  const std::optional<Matrix> solved = Solve(weight, both);
  if (!solved) return std::nullopt;
  Matrix F = A;
  Multiply(B, solved->leftCols(n), F, -1, 1);
  Multiply(both.leftCols(n).transpose(), solved->leftCols(n), H, -1, 1);
  std::optional<Matrix> X = Double(std::move(F), Product(B, solved->rightCols(n)), std::move(H));
  if (X) X->diagonal() += shift;
  return X;
}

// A guess at X's diagonal, in the states' units: what each state costs through Q, or else what it
// costs to move through B. A generous guess takes the larger of the two.
Vector GuessDiagonal(const Equation& equation, bool generous = false) {
  const auto& [A, B, Q, R, Nt] = equation;
  Vector guess = Excitation(A.transpose(), Q.diagonal().cwiseAbs().cwiseSqrt()).cwiseAbs2();
  Matrix priced = B;
  for (Eigen::Index j = 0; j < B.cols(); ++j) {
    const double price = std::abs(R(j, j)) + B.col(j).cwiseAbs2().dot(guess);
    if (price > 0) priced.col(j) /= std::sqrt(price);
  }
  const Vector reach = Excitation(A, priced);
  for (Eigen::Index i = 0; i < guess.size(); ++i) {
    if (reach[i] == 0 || (guess[i] > 0 && !generous)) continue;
    guess[i] = std::max(guess[i], 1 / (reach[i] * reach[i]));
  }
  return guess;
}

// The gain and errors of X. Nothing unless that gain stabilises.
std::optional<Candidate> Assess(const Equation& equation, Matrix X, const Vector& shift) {
  const auto& [A, B, Q, R, Nt] = equation;
  const Matrix XB = Product(X, B);
  std::optional<Matrix> K = Solve(R + Product(B.transpose(), XB), Nt + Product(XB.transpose(), A));
  if (!K) return std::nullopt;
  Matrix closed = A;
  Multiply(B, *K, closed, -1, 1);
  const std::optional<int> squarings = SquaringsToContract(closed);
  if (!squarings) return std::nullopt;

  // This form, the cost of K, is blind to first-order errors in K.
  Matrix defect = Q - X;
  Matrix effort = -2 * Nt;
  Multiply(R, *K, effort, 1, 1);
  Multiply(K->transpose(), effort, defect, 1, 1);
  Multiply(closed.transpose(), Product(X, closed), defect, 1, 1);
  Symmetrize(defect);

  const Vector root = (X.diagonal().cwiseAbs() + shift).cwiseSqrt();
  const Matrix magnitudes = closed.cwiseAbs();
  const Vector size =
      root + Q.diagonal().cwiseAbs().cwiseSqrt() + Product(magnitudes.transpose(), root);
  double error = 0;
  for (Eigen::Index j = 0; j < X.cols(); ++j) {
    for (Eigen::Index i = 0; i <= j; ++i) {
      const double terms = size[i] * size[j];
      if (terms > 0) error = std::max(error, std::abs(defect(i, j)) / terms);
    }
  }
  const double residual = defect.norm() / std::max(1.0, X.norm());
  if (!std::isfinite(residual)) return std::nullopt;
  return Candidate{std::move(X), *std::move(K), std::move(closed), std::move(defect),
                   residual,     error,         *squarings};
}

std::optional<Candidate> Attempt(const Equation& equation, const Vector& shift) {
  std::optional<Matrix> X = DoubleFrom(equation, shift);
  if (!X) return std::nullopt;
  std::optional<Candidate> best = Assess(equation, *std::move(X), shift);
  for (int k = 0; best && k < kMaxNewtonSteps; ++k) {
    if (std::max(best->error, best->residual) <= kExact) break;
    std::optional<Candidate> next = Assess(
        equation, best->X + SumOverPowers(best->closed, best->defect, best->squarings), shift);
    if (!next) break;
    const bool halves = next->error < 0.5 * best->error;
    const bool helps = next->residual < best->residual && next->error < best->error + kExact;
    if (halves || helps) best = std::move(next);
    if (!halves) break;
  }
  return best;
}

// Doubling from 0 is quickest, but needs an invertible R and a Q that sees every unstable mode.
// Doubling from a positive guess needs neither. A generous one serves a Q that is tiny beside R.
std::optional<Candidate> Search(const Equation& equation) {
  std::optional<Candidate> best = Attempt(equation, Vector::Zero(equation.A.rows()));
  for (const bool generous : {false, true}) {
    if ((best && best->error <= kAccurate) || (generous && !Cholesky(equation.R))) break;
    std::optional<Candidate> other = Attempt(equation, GuessDiagonal(equation, generous));
    if (other && (!best || other->error < best->error)) best = std::move(other);
  }
  return best;
}

std::string Name(std::complex<double> mode) {
  if (std::abs(mode.imag()) <= kCircleWidth * std::abs(mode)) return absl::StrCat(mode.real());
  return absl::StrCat(mode.real(), " ± ", std::abs(mode.imag()), "i");
}

absl::Status CheckStabilisable(const Equation& equation) {
  for (const std::complex<double> mode : UnreachableModes(equation.A, equation.B)) {
    if (!(std::abs(mode) >= 1 - kCircleWidth)) continue;
    return Invalid("A, B: the plant is not stabilisable: no input reaches its mode at ",
                   Name(mode));
  }
  return absl::OkStatus();
}

// A mode on the unit circle that costs nothing is cheapest left alone, and so is never stabilised.
absl::Status CheckCircleIsSeen(const Equation& equation) {
  Matrix A = equation.A;
  Matrix Q = equation.Q;
  if (!equation.Nt.isZero(0)) {
    const std::optional<Matrix> free = Solve(equation.R, equation.Nt);
    if (!free) return absl::OkStatus();
    Multiply(equation.B, *free, A, -1, 1);
    Multiply(equation.Nt.transpose(), *free, Q, -1, 1);
  }
  for (Eigen::Index j = 0; j < Q.cols(); ++j) {
    if (Q(j, j) != 0) Q.col(j) /= std::sqrt(std::abs(Q(j, j)));
  }
  for (const std::complex<double> mode : UnreachableModes(A.transpose(), Q)) {
    if (!(std::abs(std::abs(mode) - 1) <= kCircleWidth)) continue;
    return Invalid("Q: there is no stabilising solution, because the mode at ", Name(mode),
                   " lies on the unit circle and is not detectable through Q; weigh it");
  }
  return absl::OkStatus();
}

// Whether some mix of inputs neither costs nor does anything.
absl::Status CheckInputsMatter(const Equation& equation) {
  constexpr double kSingular = 1e-13;
  const Matrix DB = GuessDiagonal(equation).asDiagonal() * equation.B;
  const Matrix weight = equation.R + Product(equation.B.transpose(), DB);
  const Vector scale = weight.diagonal().cwiseAbs().cwiseSqrt().cwiseInverse();
  if (!weight.allFinite()) return absl::OkStatus();
  const Vector values = SymmetricEigen(scale.asDiagonal() * weight * scale.asDiagonal()).values;
  if ((values.array().abs() > kSingular).all()) return absl::OkStatus();
  return Invalid(
      "R: R + BᵀXB is singular: some mix of inputs has no cost and no effect, so the best gain is "
      "not unique; give a positive definite R");
}

absl::Status Explain(const Equation& equation, const std::optional<Candidate>& failed) {
  LOOPWISE_RETURN_IF_ERROR(CheckStabilisable(equation));
  LOOPWISE_RETURN_IF_ERROR(CheckCircleIsSeen(equation));
  LOOPWISE_RETURN_IF_ERROR(CheckInputsMatter(equation));
  if (failed) {
    return Invalid("A, B, Q, R: the Riccati iteration did not converge (relative error ",
                   failed->error, "); the problem has no solution, or is too ill-conditioned");
  }
  if (!Cholesky(equation.R)) {
    return Invalid(
        "R: no stabilising solution was found with this R, which is not positive "
        "definite; give one that is");
  }
  return Invalid(
      "A, B, Q, R: no stabilising solution was found; the values overflow, Q is "
      "indefinite, or the plant is barely stabilisable");
}

// Rounding can make a loop look stable if it is nearly marginal, or if its large entries cancel.
// Such a loop must also come from a problem whose structure allows a solution.
bool IsSound(const Equation& equation, const std::optional<Candidate>& candidate) {
  constexpr double kCancellation = 1e3;
  if (!candidate || candidate->error > kAcceptable) return false;
  const Matrix& closed = candidate->closed;
  const double round_trip = closed.cwiseProduct(closed.transpose()).cwiseAbs().maxCoeff();
  if (candidate->squarings <= kSlowSquarings && round_trip <= kCancellation) return true;
  return CheckStabilisable(equation).ok() && CheckCircleIsSeen(equation).ok();
}

Equation Pose(const Matrix& A, const Matrix& B, const Matrix& Q, const Matrix& R, const Matrix& N) {
  return {A, B, Q, R, N.size() > 0 ? Matrix(N.transpose()) : Matrix::Zero(B.cols(), A.rows())};
}

RiccatiSolution Release(Candidate& candidate) {
  return {std::move(candidate.X), std::move(candidate.K)};
}

}  // namespace

absl::StatusOr<RiccatiSolution> SolveRiccati(const Matrix& A, const Matrix& B, const Matrix& Q,
                                             const Matrix& R, const Matrix& N) {
  const Eigen::Index n = std::max<Eigen::Index>(A.rows(), 1);
  const Eigen::Index m = std::max<Eigen::Index>(B.cols(), 1);
  LOOPWISE_RETURN_IF_ERROR(CheckMatrix("A", A, n, n));
  LOOPWISE_RETURN_IF_ERROR(CheckMatrix("B", B, n, m));
  LOOPWISE_RETURN_IF_ERROR(CheckMatrix("Q", Q, n, n));
  LOOPWISE_RETURN_IF_ERROR(CheckMatrix("R", R, m, m));
  if (N.size() > 0) LOOPWISE_RETURN_IF_ERROR(CheckMatrix("N", N, n, m));
  LOOPWISE_RETURN_IF_ERROR(CheckSymmetric("Q", Q));
  LOOPWISE_RETURN_IF_ERROR(CheckSymmetric("R", R));
  const Matrix symmetric_Q = Symmetrized(Q);
  const Matrix symmetric_R = Symmetrized(R);
  const Equation equation = Pose(A, B, symmetric_Q, symmetric_R, N);
  std::optional<Candidate> best = Search(equation);
  if (!IsSound(equation, best)) return Explain(equation, best);
  return Release(*best);
}

std::optional<RiccatiSolution> TrySolveRiccati(const Matrix& A, const Matrix& B, const Matrix& Q,
                                               const Matrix& R, const Matrix& N) {
  const Equation equation = Pose(A, B, Q, R, N);
  std::optional<Candidate> best = Search(equation);
  if (!IsSound(equation, best)) return std::nullopt;
  return Release(*best);
}

absl::StatusOr<Matrix> SolveLyapunov(const Matrix& A, const Matrix& Q) {
  LOOPWISE_RETURN_IF_ERROR(CheckMatrix("A", A, A.rows(), A.rows()));
  LOOPWISE_RETURN_IF_ERROR(CheckMatrix("Q", Q, A.rows(), A.rows()));
  const std::optional<int> squarings = SquaringsToContract(A);
  if (!squarings) return Invalid("A: it is not stable; its spectral radius is ", SpectralRadius(A));
  return SumOverPowers(A, Q, *squarings);
}

}  // namespace loopwise
