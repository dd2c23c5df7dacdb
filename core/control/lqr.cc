#include "core/control/lqr.h"

#include <algorithm>
#include <mutex>
#include <optional>
#include <utility>

#include "core/math/dense.h"
#include "core/math/product.h"
#include "core/math/small_product.h"
#include "core/status.h"

namespace loopwise {
namespace {

// Makes room for a newest entry of `width` values at the front.
void Age(MutableValues history, size_t width) {
  for (size_t i = history.size(); i-- > width;) history[i] = history[i - width];
}

bool SameWeights(const Cost& a, const Cost& b) {
  return a.Q == b.Q && a.R == b.R && a.S == b.S && a.given == b.given;
}

// The last law that was designed for a given model, so that twins design each new one only once.
class SharedDesign {
 public:
  absl::StatusOr<LinearLaw> For(const LinearModel& model, const Problem& problem,
                                const LinearOptions& options) {
    const std::lock_guard lock(mutex_);
    if (!cost_ || !SameWeights(*cost_, problem.cost)) {
      LOOPWISE_ASSIGN_OR_RETURN(law_, DesignLinearLaw(model, problem, options));
      cost_ = problem.cost;
    }
    return law_;
  }

 private:
  std::mutex mutex_;
  std::optional<Cost> cost_;
  LinearLaw law_;
};

class LinearController final : public Controller {
 public:
  LinearController(const Problem& problem, LinearOptions options)
      : n_(problem.outputs),
        m_(problem.inputs),
        problem_(problem),
        options_(std::move(options)),
        model_{Matrix::Zero(n_, n_), Matrix::Zero(n_, m_), Vector::Zero(n_)},
        known_(Vector::Zero(2 * n_ + 1 + InputsRemembered(problem) * m_)),
        references_(Vector::Zero(ReferencesRemembered(options_.exosystem) * n_)) {
    known_[n_] = 1;
  }

  absl::Status Adopt(LinearModel model) {
    LOOPWISE_ASSIGN_OR_RETURN(law_, DesignLinearLaw(model, problem_, options_));
    model_ = std::move(model);
    designed_ = true;
    return absl::OkStatus();
  }

  void Identify(const IdentificationOptions& options, const Matrix& gain) {
    identification_.emplace(problem_, options, gain);
    meets_offset_ = !options.as_published;
  }

  std::unique_ptr<Controller> Twin(uint64_t /*seed*/) const override {
    return identification_ ? nullptr : std::make_unique<LinearController>(*this);
  }

  Verdict Act(const Observation& observation, MutableValues u) override {
    Remember(observation);
    if (!designed_) return identification_->Act(observation, mode_, u);
    for (int j = 0; j < m_; ++j) u[j] = problem_.u0[j];
    AddProduct(law_.feedback, known_.data(), u.data());
    AddProduct(references_known_ == references_.size() ? law_.feedforward : law_.first_feedforward,
               references_.data(), u.data());
    return {};
  }

  void Learn() override {
    if (designed_ || !identification_->Learn()) return;
    const Matrix& B = identification_->B();
    Vector offset = Vector::Zero(n_);
    if (meets_offset_) offset = identification_->offset() + Product(B, problem_.u0);
    if (!Adopt({identification_->A(), B, offset}).ok()) {
      identification_->Reject("no law could be designed for the identified model; check Q and R");
    }
  }

  absl::Status Update(const Problem& problem, const Mode& mode) override {
    LOOPWISE_RETURN_IF_ERROR(Check(options_, problem));
    if (designed_ && !SameWeights(problem.cost, problem_.cost)) {
      // An identified model is this controller's own.
      LOOPWISE_ASSIGN_OR_RETURN(law_, identification_ ? DesignLinearLaw(model_, problem, options_)
                                                      : shared_->For(model_, problem, options_));
    }
    problem_ = problem;
    mode_ = mode;
    return absl::OkStatus();
  }

  Description Describe() const override {
    Description description;
    if (identification_) description = identification_->Describe(designed_);
    if (!designed_) return description;
    description.ready = true;
    description.A = model_.A;
    description.B = model_.B;
    description.offset = model_.offset - Product(model_.B, problem_.u0);
    description.K = law_.K;
    description.matrices = {{"feedback", law_.feedback}, {"feedforward", law_.feedforward}};
    if (options_.robustness) description.figures["level"] = law_.level;
    return description;
  }

  // The law follows from the model and the cost, so it needs no exact section.
  void Archive(StateArchive& archive) override {
    archive.Durable("linear_past", 1, [&] {
      archive.Reals("known", known_);
      archive.Reals("references", references_);
      archive.Integer("references_known", references_known_, 0, references_.size());
    });
    if (!identification_) return;
    identification_->Archive(archive);
    archive.Durable("linear_model", 1, [&] {
      archive.Bool("designed", designed_);
      archive.Reals("A", model_.A);
      archive.Reals("B", model_.B);
      archive.Reals("offset", model_.offset);
    });
    if (archive.reading() && std::exchange(designed_, false) && archive.ok() &&
        !Adopt(model_).ok()) {
      archive.Fail("A", "no law can be designed for this model");
    }
  }

  size_t Bytes() const override {
    const size_t values =
        2 * (n_ + m_) * (n_ + m_) + (m_ + 1) * (known_.size() + references_.size());
    return sizeof(*this) + sizeof(double) * values +
           (identification_ ? identification_->Bytes() : 0);
  }

 private:
  void Remember(const Observation& observation) {
    const MutableValues known = AsMutableValues(known_);
    const MutableValues inputs = known.subspan(2 * n_ + 1);
    if (observation.new_episode) {
      std::ranges::fill(known.subspan(n_ + 1), 0.0);
    }
    // An input that was not seen is taken to have been the latest one.
    const int unseen = std::min(observation.missed, problem_.delay);
    for (int step = 0; step <= unseen; ++step) {
      Age(inputs, m_);
      for (int j = 0; j < m_; ++j) inputs[j] = observation.previous_u[j] - problem_.u0[j];
    }
    // A reset plant has no input on its way.
    if (observation.new_episode && problem_.delay > 0) std::ranges::fill(inputs, 0.0);
    if (options_.disturbance_decay && observation.continues && designed_) {
      MeasureDisturbance(observation.y, inputs.last(m_));
    }
    Age(AsMutableValues(references_), n_);
    for (int i = 0; i < n_; ++i) {
      known[i] = observation.y[i];
      references_[i] = observation.r[i];
    }
    references_known_ =
        std::min(n_ + (observation.continues ? references_known_ : 0), references_.size());
  }

  // ŵ = y − (Ax + Bu + offset), while known_ still holds the last state x.
  void MeasureDisturbance(Values y, Values u) {
    const MutableValues w = AsMutableValues(known_).subspan(n_ + 1, n_);
    for (int i = 0; i < n_; ++i) w[i] = model_.offset[i];
    AddProduct(model_.A, known_.data(), w.data());
    AddProduct(model_.B, u.data(), w.data());
    for (int i = 0; i < n_; ++i) w[i] = y[i] - w[i];
  }

  int n_, m_;
  Problem problem_;
  LinearOptions options_;
  Mode mode_;
  std::optional<Identification> identification_;
  bool meets_offset_ = false;  // the identified one
  bool designed_ = false;
  LinearModel model_;
  LinearLaw law_;
  std::shared_ptr<SharedDesign> shared_ = std::make_shared<SharedDesign>();
  Vector known_;  // what LinearLaw::feedback multiplies: y, 1, ŵ, then past u − u0; it is stored
  Vector references_;
  Eigen::Index references_known_ = 0;  // how many of those values follow on from each other
};

}  // namespace

absl::StatusOr<std::unique_ptr<Controller>> MakeLinear(const Problem& problem, const Matrix& A,
                                                       const Matrix& B, LinearOptions options) {
  LOOPWISE_RETURN_IF_ERROR(CheckMatrix("A", A, problem.outputs, problem.outputs));
  LOOPWISE_RETURN_IF_ERROR(CheckMatrix("B", B, problem.outputs, problem.inputs));
  LOOPWISE_RETURN_IF_ERROR(Check(options, problem));
  auto controller = std::make_unique<LinearController>(problem, std::move(options));
  LOOPWISE_RETURN_IF_ERROR(controller->Adopt({A, B, Vector::Zero(problem.outputs)}));
  return controller;
}

absl::StatusOr<std::unique_ptr<Controller>> MakeCertaintyEquivalent(
    const Problem& problem, const Matrix& gain, const IdentificationOptions& identification,
    LinearOptions options) {
  LOOPWISE_RETURN_IF_ERROR(CheckMatrix("gain", gain, problem.inputs, problem.outputs));
  LOOPWISE_RETURN_IF_ERROR(Check(options, problem));
  if (problem.delay > 0) {
    return Invalid(
        "delay: a plant with a delay cannot be identified here; give A and B, or use "
        "the auto controller");
  }
  auto controller = std::make_unique<LinearController>(problem, std::move(options));
  controller->Identify(identification, gain);
  return controller;
}

}  // namespace loopwise
