#include "core/control/lqg.h"

#include <utility>

#include "core/control/lqr.h"
#include "core/math/covariance.h"
#include "core/math/dense.h"
#include "core/math/product.h"
#include "core/math/riccati.h"
#include "core/math/small_product.h"
#include "core/status.h"

namespace loopwise {
namespace {

// After a longer gap in the readings, the estimate starts afresh. This bounds a step's work.
constexpr int kLongestPrediction = 64;

// The problem that the state feedback solves: it reads the states.
Problem OnStates(Problem problem, const Matrix& C) {
  problem.outputs = static_cast<int>(C.cols());
  problem.cost.Q = Symmetrized(Product(C.transpose(), problem.cost.Q, C));
  return problem;
}

absl::StatusOr<Matrix> KalmanGain(const LqgOptions& model) {
  const auto dual = SolveRiccati(model.A.transpose(), model.C.transpose(), model.W, model.V);
  if (dual.ok()) {
    const Matrix CP = Product(model.C, dual->X);
    if (const auto Lt = Solve(Product(CP, model.C.transpose()) + model.V, CP)) {
      return Matrix(Lt->transpose());
    }
  }
  return Invalid("C: the model has no stable Kalman filter. C must show every mode that is not ",
                 "stable, W must drive those on the unit circle, and V must not be singular");
}

class Lqg final : public Controller {
 public:
  Lqg(const Problem& problem, const LqgOptions& model, Matrix L, Matrix inverse_C,
      std::unique_ptr<Controller> law)
      : A_(model.A),
        B_(model.B),
        C_(model.C),
        L_(std::move(L)),
        inverse_C_(std::move(inverse_C)),
        u0_(problem.u0),
        law_(std::move(law)),
        estimate_(Vector::Zero(A_.rows())),
        inputs_(Matrix::Zero(problem.inputs, problem.delay + 1)),
        predicted_(A_.rows()),
        innovation_(C_.rows()),
        target_(A_.rows()) {}

  Verdict Act(const Observation& observation, MutableValues u) override {
    Estimate(observation);
    target_.setZero();
    AddProduct(inverse_C_, observation.r.data(), target_.data());
    Observation on_states = observation;
    on_states.y = AsValues(estimate_);
    on_states.r = AsValues(target_);
    on_states.preview = {};
    return law_->Act(on_states, u);
  }

  void Learn() override { law_->Learn(); }

  absl::Status Update(const Problem& problem, const Mode& mode) override {
    return law_->Update(OnStates(problem, C_), mode);
  }

  Description Describe() const override {
    Description description = law_->Describe();
    description.C = C_;
    description.matrices["kalman_gain"] = L_;
    description.matrices["estimate"] = estimate_;
    return description;
  }

  void Archive(StateArchive& archive) override {
    archive.Durable("kalman", 1, [&] {
      archive.Reals("estimate", estimate_);
      archive.Reals("inputs", inputs_);
    });
    law_->Archive(archive);
  }

  size_t Bytes() const override {
    const size_t values = A_.size() + B_.size() + 3 * C_.size() + inputs_.size() + 4 * A_.rows();
    return sizeof(*this) + sizeof(double) * values + law_->Bytes();
  }

 private:
  void Estimate(const Observation& observation) {
    if (observation.new_episode) inputs_.setZero();
    if (observation.new_episode || observation.missed > kLongestPrediction) {
      estimate_.setZero();
      return AddProduct(inverse_C_, observation.y.data(), estimate_.data());
    }
    // An input that was not seen is taken to have been the latest one.
    for (int step = 0; step <= observation.missed; ++step) Predict(observation.previous_u);
    innovation_ = AsVector(observation.y);
    AddProduct(C_, estimate_.data(), innovation_.data(), -1);
    AddProduct(L_, innovation_.data(), estimate_.data());
  }

  void Predict(Values sent) {
    const Eigen::Index delay = inputs_.cols() - 1;
    for (Eigen::Index age = delay; age > 0; --age) inputs_.col(age) = inputs_.col(age - 1);
    inputs_.col(0) = AsVector(sent) - u0_;
    predicted_.setZero();
    AddProduct(A_, estimate_.data(), predicted_.data());
    AddProduct(B_, inputs_.col(delay).data(), predicted_.data());
    estimate_.swap(predicted_);
  }

  Matrix A_, B_, C_, L_, inverse_C_;
  Vector u0_;
  std::unique_ptr<Controller> law_;
  Vector estimate_;
  Matrix inputs_;  // u − u0, a column per step, the newest first
  Vector predicted_, innovation_, target_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Controller>> MakeLqg(const Problem& problem, LqgOptions options) {
  const Eigen::Index n = options.A.rows();
  const Eigen::Index p = problem.outputs;
  if (n < 1 || n > kMaxDesignStates) {
    return Invalid("A: it has ", n, " rows, but must have from 1 to ", kMaxDesignStates);
  }
  if (options.C.size() == 0) options.C = Matrix::Identity(n, n);
  if (options.W.size() == 0) options.W = Matrix::Identity(n, n);
  if (options.V.size() == 0) options.V = Matrix::Identity(p, p);
  LOOPWISE_RETURN_IF_ERROR(CheckMatrix("A", options.A, n, n));
  LOOPWISE_RETURN_IF_ERROR(CheckMatrix("C", options.C, p, n));
  LOOPWISE_RETURN_IF_ERROR(CovarianceFactor("W", options.W, n).status());
  LOOPWISE_RETURN_IF_ERROR(CovarianceFactor("V", options.V, p).status());
  options.W = Symmetrized(options.W);
  options.V = Symmetrized(options.V);
  LOOPWISE_ASSIGN_OR_RETURN(Matrix L, KalmanGain(options));

  Matrix inverse_C = LeastSquares(options.C, Matrix::Identity(p, p)).X;
  LinearOptions linear{.exosystem = options.exosystem};
  LOOPWISE_RETURN_IF_ERROR(Check(linear, problem));
  if (linear.exosystem.F.size() > 0) linear.exosystem.F = Product(inverse_C, linear.exosystem.F);
  LOOPWISE_ASSIGN_OR_RETURN(
      auto law, MakeLinear(OnStates(problem, options.C), options.A, options.B, std::move(linear)));
  return std::make_unique<Lqg>(problem, options, std::move(L), std::move(inverse_C),
                               std::move(law));
}

}  // namespace loopwise
