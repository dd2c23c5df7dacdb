#include "core/control/ellipsoid.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "core/math/dense.h"
#include "core/math/gemm.h"
#include "core/math/random.h"
#include "core/math/shrinking_ellipsoid.h"
#include "core/math/small_product.h"
#include "core/status.h"

namespace loopwise {
namespace {

// A violation must exceed the rounding in its terms, and values whose squares underflow.
constexpr double kRounding = 1e-12;
constexpr double kUnderflow = 1e-140;
// A refutation stands until this many steps in a row have passed the test.
constexpr int kDoubtSteps = 100;
// The loop falls back if meanwhile the state grows by this factor.
constexpr double kRunaway = 1000;
// A gain is handed over after kTrialSteps + kTrialStepsPerState·n probed steps without a cut.
constexpr int kTrialSteps = 50;
constexpr int kTrialStepsPerState = 10;
constexpr uint64_t kProbeStream = 0xe111;

constexpr const char* kNoGain =
    "no gain within radius contracts this plant by `contraction`, or the noise exceeds "
    "noise_bound; raise one of them, and check that B has an actuator for each state";

class Ellipsoid final : public Controller {
 public:
  Ellipsoid(const Problem& problem, EllipsoidOptions options, Successor successor)
      : n_(problem.outputs),
        m_(problem.inputs),
        options_(std::move(options)),
        inverse_B_(LeastSquares(options_.B, Matrix::Identity(n_, n_)).X),
        u0_(problem.u0),
        probe_(problem.probe),
        least_violation_(kUnderflow + kRounding * options_.B.norm() * u0_.norm()),
        successor_(std::move(successor)),
        random_(problem.seed, kProbeStream),
        region_(m_ * n_, options_.radius),
        input_(m_),
        normal_(m_ * n_),
        handed_gain_(m_, n_) {
    for (Vector* v : {&last_y_, &mean_x_, &mean_drift_, &x_, &drift_, &next_}) v->setZero(n_);
  }

  Verdict Act(const Observation& observation, MutableValues u) override {
    if (observation.new_episode && gave_up_) StartOver();
    const bool in_charge = !handed_over_ || successor_identifying_;
    if (observation.continues && in_charge && !gave_up_) Observe(observation);
    for (int i = 0; i < n_; ++i) last_y_[i] = observation.y[i];
    ++steps_;
    if (gave_up_) return {Phase::kFallback, kCannotControl, kNoGain};

    const bool probes = successor_.controller && !mode_.frozen && !mode_.shadow;
    if (probes && !handed_over_ && held_ >= TrialSteps()) HandOver();
    if (handed_over_) {
      const Verdict verdict = successor_.controller->Act(observation, u);
      successor_identifying_ = verdict.phase == Phase::kIdentifying;
      return verdict;
    }
    Steer(observation, u);
    Verdict verdict;
    if (probes) {
      for (int j = 0; j < m_; ++j) u[j] += probe_[j] * random_.Sign();
      verdict = {Phase::kIdentifying, kProbing};
      if (observation.continues && doubt_ == 0) ++held_;
    }
    if (doubt_ > 0) verdict = {verdict.phase, verdict.flags | kCannotControl, kNoGain};
    return verdict;
  }

  void Learn() override {
    if (handed_over_) successor_.controller->Learn();
  }

  absl::Status Update(const Problem& problem, const Mode& mode) override {
    if (successor_.controller) {
      LOOPWISE_RETURN_IF_ERROR(successor_.controller->Update(problem, mode));
    }
    mode_ = mode;
    return absl::OkStatus();
  }

  Description Describe() const override {
    Description description =
        handed_over_ ? successor_.controller->Describe() : Description{.B = options_.B, .K = K()};
    // Before a hand-over, its gain is only on trial.
    if (!successor_.controller) description.ready = doubt_ == 0;
    description.figures["cuts"] = static_cast<double>(cuts_);
    description.figures["last_cut_step"] = static_cast<double>(last_cut_step_);
    description.figures["refutations"] = static_cast<double>(refutations_);
    description.figures["mean_radius"] = region_.MeanRadius();
    if (successor_.controller) description.figures["handed_over"] = handed_over_ ? 1 : 0;
    return description;
  }

  // Only the probe and the trial of the gain are exact. Without them, the trial begins again.
  void Archive(StateArchive& archive) override {
    const bool chained = successor_.controller != nullptr;
    const auto trial = [&] {
      if (chained) archive.Integer("held", held_, 0, TrialSteps());
    };
    const auto hand_over = [&] {
      if (!chained) return;
      archive.Bool("handed_over", handed_over_);
      archive.Bool("successor_identifying", successor_identifying_);
    };
    if (archive.format() == 1) {
      region_.Archive(archive);
      random_.Archive(archive);
      ArchiveSearch(archive);
      trial();
      hand_over();
    } else {
      archive.Durable("ellipsoid", 1, [&] {
        region_.Archive(archive);
        ArchiveSearch(archive);
        hand_over();
      });
      const bool exact = archive.Exact("ellipsoid", 1, [&] {
        random_.Archive(archive);
        trial();
      });
      if (!exact) held_ = 0;
    }
    if (chained) successor_.controller->Archive(archive);
  }

  size_t Bytes() const override {
    return sizeof(*this) + region_.Bytes() + sizeof(double) * (4 * m_ * n_ + 6 * n_ + 3 * m_) +
           (successor_.controller ? successor_.controller->Bytes() : 0);
  }

 private:
  Eigen::Map<const Matrix> K() const { return {region_.centre().data(), m_, n_}; }
  int TrialSteps() const { return kTrialSteps + kTrialStepsPerState * n_; }

  void ArchiveSearch(StateArchive& archive) {
    archive.Reals("last_y", last_y_);
    archive.Bool("centred", centred_);
    archive.Reals("mean_x", mean_x_);
    archive.Reals("mean_drift", mean_drift_);
    archive.Integer("steps", steps_);
    archive.Integer("cuts", cuts_);
    archive.Integer("last_cut_step", last_cut_step_);
    archive.Integer("refutations", refutations_);
    archive.Integer("doubt", doubt_, 0, kDoubtSteps);
    archive.Real("runaway", runaway_);
    archive.Bool("gave_up", gave_up_);
  }

  // Takes in the step from last_y_ to this reading.
  void Observe(const Observation& observation) {
    for (int j = 0; j < m_; ++j) input_[j] = observation.previous_u[j] - u0_[j];
    for (int i = 0; i < n_; ++i) drift_[i] = observation.y[i];
    AddProduct(options_.B, input_.data(), drift_.data(), -1);
    if (!centred_ && !AsVector(observation.r).isZero(0)) {
      centred_ = true;
      mean_x_ = last_y_;
      mean_drift_ = drift_;
    }
    x_ = last_y_ - mean_x_;
    drift_ -= mean_drift_;
    if (!mode_.frozen) Test(observation.y);
    if (!centred_) return;
    const double rate = 0.5 * (1 - options_.contraction);
    mean_x_ += rate * x_;
    mean_drift_ += rate * drift_;
  }

  // Cuts, unless the gain would have contracted x_.
  void Test(Values y) {
    for (double& value : input_) value = 0;
    AddProduct(K(), x_.data(), input_.data());
    next_ = drift_;
    AddProduct(options_.B, input_.data(), next_.data(), -1);
    const double size = x_.norm();
    const double next_size = next_.norm();
    const double noise = (centred_ ? 2 : 1) * options_.noise_bound;
    const double violation = next_size - options_.contraction * size - noise;
    if (violation <= least_violation_ ||
        violation <= kRounding * (AsVector(y).norm() + drift_.norm() + mean_drift_.norm())) {
      doubt_ = std::max(doubt_ - 1, 0);
      return;
    }
    held_ = 0;
    Multiply(options_.B.transpose(), next_, input_, -1 / next_size);
    for (int i = 0; i < n_; ++i) normal_.segment(i * m_, m_) = x_[i] * input_;
    if (region_.Cut(normal_, violation, options_.central_cuts)) {
      ++cuts_;
      last_cut_step_ = steps_;
      handed_over_ = false;
    } else if (!handed_over_) {
      ++refutations_;
      if (doubt_ == 0) runaway_ = kRunaway * std::max(size, next_size);
      doubt_ = kDoubtSteps;
    }
    gave_up_ = doubt_ > 0 && size > runaway_;
  }

  void Steer(const Observation& observation, MutableValues u) {
    for (int j = 0; j < m_; ++j) u[j] = u0_[j];
    for (int i = 0; i < n_; ++i) {
      x_[i] = observation.y[i] - (centred_ ? mean_x_[i] : observation.r[i]);
    }
    AddProduct(K(), x_.data(), u.data(), -1);
    if (!centred_) return;
    next_ = AsVector(observation.r) - mean_drift_;
    AddProduct(inverse_B_, next_.data(), u.data());
  }

  void HandOver() {
    handed_gain_ = K();
    successor_.start(handed_gain_);
    handed_over_ = true;
  }

  void StartOver() {
    region_.Reset();
    mean_x_.setZero();
    mean_drift_.setZero();
    centred_ = gave_up_ = false;
    doubt_ = 0;
  }

  int n_, m_;
  EllipsoidOptions options_;
  Matrix inverse_B_;
  Vector u0_, probe_;
  double least_violation_;
  Successor successor_;
  Mode mode_;
  Random random_;

  ShrinkingEllipsoid region_;  // over K, column by column
  Vector last_y_;
  bool centred_ = false;  // the means are in use; until then they are zero
  Vector mean_x_, mean_drift_;
  int64_t steps_ = 0, cuts_ = 0, last_cut_step_ = 0, refutations_ = 0;
  int doubt_ = 0;       // steps for which a refutation still stands
  double runaway_ = 0;  // the size of state at which to give up meanwhile
  bool gave_up_ = false;
  int held_ = 0;  // probed steps since the last violation
  bool handed_over_ = false;
  bool successor_identifying_ = false;

  Vector x_, drift_, next_, input_, normal_;  // workspace
  Matrix handed_gain_;
};

absl::Status Check(const EllipsoidOptions& options, const Problem& problem) {
  if (problem.inputs * problem.outputs > kMaxEllipsoidGains) {
    return Invalid("outputs: inputs × outputs is ", problem.inputs * problem.outputs,
                   ", but the ellipsoid takes at most ", kMaxEllipsoidGains);
  }
  if (problem.delay > 0) {
    return Invalid(
        "delay: the ellipsoid needs an input that acts at once; use the auto controller");
  }
  LOOPWISE_RETURN_IF_ERROR(CheckMatrix("B", options.B, problem.outputs, problem.inputs));
  if (const double largest = options.B.cwiseAbs().maxCoeff();
      largest == 0 || largest > kMaxMagnitude) {
    return Invalid("B: its largest value is ", largest, ", but must be above 0 and at most ",
                   kMaxMagnitude);
  }
  if (!(options.noise_bound >= 0 && options.noise_bound <= kMaxMagnitude)) {
    return Invalid("noise_bound: it is ", options.noise_bound, ", but must be from 0 to ",
                   kMaxMagnitude);
  }
  if (!(options.radius > 0 && options.radius <= kMaxMagnitude)) {
    return Invalid("radius: it is ", options.radius, ", but must be positive and at most ",
                   kMaxMagnitude);
  }
  if (!(options.contraction > 0 && options.contraction < 1)) {
    return Invalid("contraction: it is ", options.contraction, ", but must be between 0 and 1");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Controller>> MakeEllipsoid(const Problem& problem,
                                                          EllipsoidOptions options,
                                                          Successor successor) {
  LOOPWISE_RETURN_IF_ERROR(Check(options, problem));
  if (successor.controller) LOOPWISE_RETURN_IF_ERROR(RequireProbe(problem));
  return std::make_unique<Ellipsoid>(problem, std::move(options), std::move(successor));
}

}  // namespace loopwise
