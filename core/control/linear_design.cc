#include "core/control/linear_design.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/math/dense.h"
#include "core/math/h_infinity.h"
#include "core/math/product.h"
#include "core/math/regulator.h"
#include "core/math/riccati.h"
#include "core/status.h"

namespace loopwise {
namespace {

Matrix Identity(Eigen::Index size) { return Matrix::Identity(size, size); }

bool WeighsMoves(const Problem& problem) { return !problem.cost.S.isZero(0); }

absl::Status CheckExosystem(const Exosystem& exosystem, const Problem& problem) {
  if (exosystem.S.size() + exosystem.F.size() == 0) return absl::OkStatus();
  const Eigen::Index order = std::max(exosystem.S.rows(), exosystem.F.cols());
  const int most =
      std::min(kMaxExosystemOrder, kMaxRegulatorUnknowns / (problem.outputs + problem.inputs));
  if (order > most) {
    return Invalid("exosystem.S: its order is ", order, ", but this plant allows at most ", most);
  }
  const Eigen::Index stated = exosystem.S.size() > 0 ? exosystem.S.rows() : order;
  LOOPWISE_RETURN_IF_ERROR(CheckMatrix("exosystem.S", exosystem.S, stated, stated));
  return CheckMatrix("exosystem.F", exosystem.F, problem.outputs, stated);
}

// The references of `steps` steps, newest first, from the state z of the oldest.
Matrix Observability(const Exosystem& exosystem, int steps) {
  const Eigen::Index n = exosystem.F.rows();
  Matrix stack(steps * n, exosystem.F.cols());
  Matrix rows = exosystem.F;
  for (int age = steps - 1; age >= 0; --age) {
    stack.middleRows(age * n, n) = rows;
    rows = Product(rows, exosystem.S);
  }
  return stack;
}

// A left inverse where M has one, found with M's columns scaled alike.
LeastSquaresSolution PseudoInverse(const Matrix& M) {
  Vector scale = M.cwiseAbs().colwise().maxCoeff().transpose();
  for (double& value : scale) value = value > 0 ? 1 / value : 1;
  LeastSquaresSolution inverse = LeastSquares(M * scale.asDiagonal(), Identity(M.rows()));
  inverse.X = scale.asDiagonal() * inverse.X;
  return inverse;
}

Matrix TimesPower(Matrix M, const Matrix& S, int power) {
  for (int k = 0; k < power && !S.isIdentity(0); ++k) M = Product(M, S);
  return M;
}

// The plant in the state ξ = x, or with a weight on moves ξ = [x; last u].
DisturbedPlant Extend(const LinearModel& model, const Problem& problem) {
  // With no weight given, this share of its effect prices an input that others could stand in for.
  constexpr double kTieBreak = 1e-9;
  const Eigen::Index n = problem.outputs;
  const Eigen::Index m = problem.inputs;
  const Eigen::Index size = WeighsMoves(problem) ? n + m : n;
  const Cost& cost = problem.cost;
  DisturbedPlant plant{.A = Matrix::Zero(size, size),
                       .B = Matrix::Zero(size, m),
                       .E = Matrix::Identity(size, n),
                       .Q = Matrix::Zero(size, size),
                       .R = cost.R + cost.S,
                       .N = Matrix::Zero(size, m)};
  plant.A.topLeftCorner(n, n) = model.A;
  plant.B.topRows(n) = model.B;
  plant.Q.topLeftCorner(n, n) = cost.Q;
  if (size > n) {
    plant.B.bottomRows(m) = Identity(m);
    plant.Q.bottomRightCorner(m, m) = cost.S;
    plant.N.bottomRows(m) = -cost.S;
  }
  if (!cost.given && PseudoInverse(model.B).rank < m) {
    for (Eigen::Index j = 0; j < m; ++j) {
      const double effect = model.B.col(j).squaredNorm();
      plant.R(j, j) = effect > 0 ? kTieBreak * effect : 1;
    }
  }
  return plant;
}

// u = −Kξ − Kw·(the w before this step's).
struct Feedback {
  Matrix K, Kw;
  double level = 0;
};

absl::StatusOr<Feedback> DesignRobust(const DisturbedPlant& plant, const Robustness& robustness) {
  double level = robustness.level.value_or(0);
  std::optional<Matrix> K = robustness.level ? GainOfLevel(plant, level) : std::nullopt;
  if (!K) {
    LOOPWISE_ASSIGN_OR_RETURN(const double smallest, SmallestLevel(plant));
    if (robustness.level) {
      return Invalid("level: ", level, " cannot be had; the smallest that can is ", smallest);
    }
    level = robustness.margin * smallest;
    K = GainOfLevel(plant, level);
    if (!K) return Invalid("margin: the design at level ", level, " is too ill-conditioned");
  }
  return Feedback{*std::move(K), Matrix::Zero(plant.B.cols(), plant.E.cols()), level};
}

// With w′ = ρw + noise, Kw = ρ (R + BᵀXB)⁻¹ Bᵀ (I − ρ(A − BK)ᵀ)⁻¹ XE. That is the LQR gain of the
// paper's equation 24, in a form that also holds at ρ = 1.
absl::StatusOr<Feedback> DesignOptimal(const DisturbedPlant& plant, double decay) {
  LOOPWISE_ASSIGN_OR_RETURN(RiccatiSolution solution,
                            SolveRiccati(plant.A, plant.B, plant.Q, plant.R, plant.N));
  std::optional<Matrix> Kw = Matrix::Zero(plant.B.cols(), plant.E.cols());
  if (decay != 0) {
    const Matrix closed = plant.A - Product(plant.B, solution.K);
    const std::optional<Matrix> value = Solve(Identity(closed.rows()) - decay * closed.transpose(),
                                              decay * Product(solution.X, plant.E));
    if (value) {
      Kw = Solve(plant.R + Product(plant.B.transpose(), solution.X, plant.B),
                 Product(plant.B.transpose(), *value));
    }
    if (!value || !Kw) return Invalid("disturbance_decay: the gain on the disturbance overflows");
  }
  return Feedback{std::move(solution.K), *std::move(Kw)};
}

// L such that u = Lz − Kξ holds the plant on the steady motion for z′ = Sz, r = Fz and a push Dz.
Matrix SteadyInput(const DisturbedPlant& plant, const Problem& problem, const Matrix& K,
                   const Exosystem& exosystem, const Matrix& D) {
  const Eigen::Index n = problem.outputs;
  const Eigen::Index extra = plant.A.rows() - n;
  // The regulator equations need a gain on x alone. If K is not one, LQR at any price gives one.
  const Matrix A = plant.A.topLeftCorner(n, n);
  const Matrix B = plant.B.topRows(n);
  Matrix Kx = K.leftCols(n);
  if (extra > 0) {
    const std::optional<RiccatiSolution> plain = TrySolveRiccati(A, B, problem.cost.Q, plant.R);
    if (plain) Kx = plain->K;
  }
  const auto [Pi, Gamma] =
      SolveRegulator({A, B, problem.cost.Q, plant.R, Kx}, exosystem.S, exosystem.F, D);
  Matrix L = Gamma + Product(K.leftCols(n), Pi);
  if (extra > 0) L += Product(K.rightCols(extra), Gamma, PseudoInverse(exosystem.S).X);
  return L;
}

// Writes the feedback on the state `delay` steps on, in terms of what is known now.
Matrix PredictiveFeedback(const LinearModel& model, const Problem& problem, const Feedback& gains,
                          const Vector& bias, double decay) {
  const Eigen::Index n = problem.outputs;
  const Eigen::Index m = problem.inputs;
  Matrix law = Matrix::Zero(m, 2 * n + 1 + InputsRemembered(problem) * m);
  Matrix on_state = -gains.K.leftCols(n);
  Matrix on_disturbance = -gains.Kw;
  law.col(n) = bias;
  for (int age = 0; age < problem.delay; ++age) {
    law.middleCols(2 * n + 1 + age * m, m) = Product(on_state, model.B);
    law.col(n) += Product(on_state, model.offset);
    on_disturbance = decay * (on_disturbance + on_state);
    on_state = Product(on_state, model.A);
  }
  law.leftCols(n) = on_state;
  law.middleCols(n + 1, n) = on_disturbance;
  if (gains.K.cols() > n) law.middleCols(2 * n + 1, m) -= gains.K.rightCols(m);
  return law;
}

}  // namespace

absl::Status Check(const LinearOptions& options, const Problem& problem) {
  const int states = problem.outputs + (WeighsMoves(problem) ? problem.inputs : 0);
  const int most = options.robustness ? kMaxRobustStates : kMaxDesignStates;
  if (states > most) {
    return Invalid("outputs: this controller takes at most ", most,
                   " states, counting the inputs if S is given, but there are ", states);
  }
  if (problem.inputs * problem.delay > kMaxDelayedInputs) {
    return Invalid("delay: inputs × delay is ", problem.inputs * problem.delay,
                   ", but must be at most ", kMaxDelayedInputs);
  }
  if (!(std::abs(options.disturbance_decay.value_or(0)) <= 1)) {
    return Invalid("disturbance_decay: it is ", *options.disturbance_decay,
                   ", but must be from -1 to 1");
  }
  if (options.robustness) {
    const auto& [level, margin] = *options.robustness;
    if (level && !(*level > 0 && *level <= kMaxMagnitude)) {
      return Invalid("level: it is ", *level, ", but must be positive and at most ", kMaxMagnitude);
    }
    if (!(margin >= 1 && margin <= kMaxMagnitude)) {
      return Invalid("margin: it is ", margin, ", but must be from 1 to ", kMaxMagnitude);
    }
  }
  return CheckExosystem(options.exosystem, problem);
}

// One more than the delay, to work out the last disturbance.
int InputsRemembered(const Problem& problem) { return problem.delay + 1; }

int ReferencesRemembered(const Exosystem& exosystem) {
  int steps = 1;
  if (exosystem.S.size() == 0) return steps;
  for (int rank = PseudoInverse(exosystem.F).rank; rank < exosystem.S.rows(); ++steps) {
    const int next = PseudoInverse(Observability(exosystem, steps + 1)).rank;
    if (next <= rank) break;
    rank = next;
  }
  return steps;
}

absl::StatusOr<LinearLaw> DesignLinearLaw(const LinearModel& model, const Problem& problem,
                                          const LinearOptions& options) {
  const Eigen::Index n = problem.outputs;
  const double decay = options.disturbance_decay.value_or(0);
  const DisturbedPlant plant = Extend(model, problem);
  LOOPWISE_ASSIGN_OR_RETURN(const Feedback gains, options.robustness
                                                      ? DesignRobust(plant, *options.robustness)
                                                      : DesignOptimal(plant, decay));

  Vector bias = Vector::Zero(problem.inputs);
  if (!model.offset.isZero(0)) {
    bias = SteadyInput(plant, problem, gains.K, {Identity(1), Matrix::Zero(n, 1)}, model.offset);
  }
  const Exosystem exosystem =
      options.exosystem.S.size() > 0 ? options.exosystem : Exosystem{Identity(n), Identity(n)};
  const Matrix L = TimesPower(
      SteadyInput(plant, problem, gains.K, exosystem, Matrix::Zero(n, exosystem.S.rows())),
      exosystem.S, problem.delay);
  const int steps = ReferencesRemembered(options.exosystem);
  LinearLaw law{.feedback = PredictiveFeedback(model, problem, gains, bias, decay),
                .feedforward = Product(TimesPower(L, exosystem.S, steps - 1),
                                       PseudoInverse(Observability(exosystem, steps)).X),
                .first_feedforward = Product(L, PseudoInverse(exosystem.F).X),
                .K = gains.K.leftCols(n),
                .level = gains.level};
  if (!law.feedback.allFinite() || !law.feedforward.allFinite() ||
      !law.first_feedforward.allFinite()) {
    return Invalid("A, B: the law overflows; rescale the model, or check the delay and exosystem");
  }
  return law;
}

}  // namespace loopwise
