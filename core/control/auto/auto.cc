#include "core/control/auto/auto.h"

#include <utility>

#include "core/control/auto/describe.h"
#include "core/control/auto/head_start.h"
#include "core/control/auto/memory.h"
#include "core/control/auto/steering.h"
#include "core/control/auto/supervisor.h"
#include "core/math/dense.h"
#include "core/status.h"

namespace loopwise {
namespace adaptive {
namespace {

class Auto final : public Controller {
 public:
  Auto(const Problem& problem, const AutoOptions& options)
      : problem_(problem),
        sizes_{problem.outputs, problem.inputs, problem.disturbances, problem.delay},
        starts_in_shadow_(options.shadow),
        rests_at_reference_(SpectralRadius(options.A) > 1),
        gain_(options.gain),
        units_(problem),
        learner_(sizes_),
        steering_(problem, sizes_),
        explorer_(
            sizes_,
            (kGapProbe * steering_.modulator().gaps().cwiseQuotient(units_.probe)).cwiseMax(1),
            problem.seed),
        supervisor_(sizes_),
        sample_(Vector::Zero(sizes_.block())),
        error_(problem.outputs),
        aim_(problem.outputs),
        last_d_(Vector::Zero(sizes_.disturbances)) {
    if (options.pid) pid_.emplace(*options.pid, problem.u0);
  }

  absl::Status Start(const Problem& problem, const AutoOptions& options) {
    LOOPWISE_RETURN_IF_ERROR(Update(problem, InitialMode()));
    if (options.log_y.rows() > 0) {
      Vector last_drives;
      const Record log = ReadLog(options, sizes_, units_, last_drives);
      placed_ = log.rows() > 0;
      if (placed_)
        std::tie(steering_.action(), last_d_) =
            std::pair(last_drives.head(sizes_.inputs), last_drives.tail(sizes_.disturbances));
      log_experiment_ = learner_.Digest(log);
      if (learner_.proven()) {
        taught_ = learner_.model().ProvesAll();
        for (int t = 1; t < log.rows(); ++t)
          explorer_.KeepPace(log.inputs().col(t - 1), log.inputs().col(t));
        return absl::OkStatus();
      }
    }
    if (options.A.size() == 0) return absl::OkStatus();
    learner_.Digest(Simulate(options, sizes_, units_));
    if (learner_.proven()) learner_.Borrow(Record(sizes_), learner_.model());
    if (learner_.proven()) return absl::OkStatus();
    return Invalid("B: no control law can be designed for this model; check that its inputs reach ",
                   "its outputs, and that its values are of a sane size");
  }

  std::unique_ptr<Controller> Twin(uint64_t seed) const override {
    auto twin = std::make_unique<Auto>(*this);
    twin->explorer_.Reseed(seed);
    return twin;
  }

  Verdict Act(const Observation& observation, MutableValues u) override {
    const bool believed = Take(observation);
    // A guide that was in charge of a restored loop hands over as usual, within the trust region.
    if (learner_.eager() && !(taking_over_ && guided())) learner_.Work();
    Verdict verdict = mode_.shadow ? Advise(observation) : Drive(observation, u);
    steering_.Send(observation, units_, u);
    if (mode_.shadow || verdict.phase == Phase::kFallback) steering_.Withhold();
    if (steering_.unsolved() && verdict.reason == nullptr)
      verdict.reason =
          "the plan could not be solved, so the law's action was clipped to the limits";
    if (believed) return verdict;
    verdict.flags |= kBadReading | kOutlier;
    if (verdict.reason == nullptr) verdict.reason = "y is far from what the model predicts";
    return verdict;
  }

  void Learn() override {
    steering_.Learn();
    if (!mode_.shadow && supervisor_.retrying()) learner_.Forget();
    learner_.Work();
  }

  absl::Status Update(const Problem& problem, const Mode& mode) override {
    problem_ = problem;
    steering_.Update(problem, units_);
    fallback_ = units_.Inputs(AsValues(problem.limits.fallback));
    if (started_ && mode_.shadow && !mode.shadow) {
      // Rows that prove nothing would mislead the models to come.
      if (!learner_.proven()) learner_.Forget();
      taught_ = learner_.proven() && !learner_.borrowed() && learner_.model().ProvesAll();
      taking_over_ = true;
    }
    mode_ = mode;
    learner_.SetMode(mode.frozen, mode.shadow);
    const Demands& demands = learner_.goal().demands;
    learner_.SetGoal(units_.ToGoal(
        problem, steering_.bands().Notice({.has_reference = demands.tracks}, demands)));
    return absl::OkStatus();
  }

  Mode InitialMode() const override { return {.shadow = starts_in_shadow_}; }
  Capabilities Honours() const override { return {true, true, true, true}; }
  Description Describe() const override {
    return adaptive::Describe(learner_, units_, steering_.expected_input(), log_experiment_);
  }
  Prediction Plan() const override { return steering_.Plan(learner_, units_); }
  void Archive(StateArchive& archive) override;
  size_t Bytes() const override { return sizeof(*this) + learner_.Bytes() + steering_.Bytes(); }

 private:
  bool guided() const { return gain_.size() > 0 || pid_; }
  // Gives the step to the learner. Returns false if its reading is an outlier.
  bool Take(const Observation& observation);
  bool AddRow(const Observation& observation, bool first);
  void EndEpisode();
  // In shadow, the action is only advice.
  Verdict Advise(const Observation& observation);
  Verdict Drive(const Observation& observation, MutableValues scratch);
  void Guide(const Observation& observation, MutableValues scratch);
  // For the PID: with a band and no reference, r becomes the nearest readings in the band.
  Observation Aimed(Observation observation);
  Memory Remember() const;
  // Goes on from the durable tier alone.
  void Recall(const Memory& memory);

  Problem problem_;
  const Sizes sizes_;
  const bool starts_in_shadow_;
  // A rough model does not say where the plant rests. An unstable one cannot have been left there.
  const bool rests_at_reference_;
  const Matrix gain_;
  std::optional<PidLaw> pid_;
  Mode mode_;
  Units units_;
  Learner learner_;
  Steering steering_;
  Explorer explorer_;
  Supervisor supervisor_;
  Vector fallback_, sample_, error_, aim_;
  Vector last_d_;
  bool last_d_trusted_ = true;
  Experiment log_experiment_ = Experiment::kInputsStill;
  int falls_ = 0;        // since an episode last ended with a reliable law
  bool placed_ = false;  // a log or a step has set the origins
  bool started_ = false;
  bool taught_ = false;      // a log or a shadow proved the model, so there is no dither
  bool taking_over_ = true;  // the next step that it drives is its first
};

bool Auto::Take(const Observation& observation) {
  if (!std::exchange(placed_, true)) {
    units_.origin = AsVector(rests_at_reference_ ? observation.r : observation.y);
    units_.d_origin = AsVector(observation.d).head(sizes_.disturbances);
  }
  steering_.Observe(observation, units_);
  if (const Demands demands = steering_.bands().Notice(observation, learner_.goal().demands);
      demands != learner_.goal().demands) {
    learner_.SetGoal(units_.ToGoal(problem_, demands));
  }
  const bool believed = AddRow(observation, !std::exchange(started_, true));
  learner_.Aim(steering_.reference());
  last_d_ = units_.Disturbances(observation.d);
  last_d_trusted_ = observation.d_trusted;
  return believed;
}

bool Auto::AddRow(const Observation& observation, bool first) {
  sample_ << units_.Readings(observation.y), units_.Inputs(observation.previous_u), last_d_;
  auto input = sample_.segment(sizes_.outputs, sizes_.inputs);
  if (mode_.shadow && observation.continues) explorer_.KeepPace(learner_.input(), input);
  if (!observation.applied_known || observation.new_episode || mode_.shadow || taking_over_) {
    steering_.ForgetShortfall();
  } else if (observation.continues) {
    steering_.ReadBack(input);
  }
  if (observation.continues)
    return learner_.Take(sample_, Link::kFollows, observation.missing, last_d_trusted_);
  if (!observation.new_episode) {
    learner_.TakeAfterGap(sample_, observation.missed);
    return true;
  }
  if (!mode_.shadow && !mode_.frozen && !taking_over_) EndEpisode();
  // A plant that was reset has forgotten the last action.
  if (!observation.applied_known) input = (first ? 1 : 0) * steering_.action();
  if (!first || !learner_.proven() || learner_.record().rows() == 0) {
    sample_.tail(sizes_.disturbances) = units_.Disturbances(observation.d);
    return learner_.Take(sample_, Link::kRest);
  }
  learner_.TakeAfterLog(sample_);
  // A pace guards against a bump, and must not hold back the answer to a real error.
  if (Surprise(learner_.model(), learner_.reading() - steering_.reference()) >
      kOutlierMiss * kOutlierMiss)
    explorer_.FreePace();
  return true;
}

void Auto::EndEpisode() {
  if (learner_.proven() && learner_.design()->assessment.reliable) falls_ = 0;
  if (supervisor_.lost_for() == 0 || !supervisor_.watch().astray()) return;
  if (++falls_ < kMostFalls) {
    learner_.DropFall(supervisor_.lost_for());
  } else {
    falls_ = 0;
    learner_.Forget();
    explorer_.Start(fallback_);
  }
}

Verdict Auto::Advise(const Observation& observation) {
  if (pid_) pid_->Follow(Aimed(observation));
  steering_.action() = learner_.input();
  return {Phase::kShadow,
          learner_.proven() ? steering_.Follow(observation, units_, learner_, nullptr) : 0};
}

Verdict Auto::Drive(const Observation& observation, MutableValues scratch) {
  if (std::exchange(taking_over_, false)) {
    explorer_.Start(learner_.input());
    if (learner_.proven()) explorer_.TrustAll();
    supervisor_.Start(learner_);
  }
  supervisor_.Observe(learner_, steering_.reference(), fallback_,
                      {guided(), mode_.frozen, observation.new_episode, steering_.at_limit()});
  const Regime regime = supervisor_.regime();
  if (supervisor_.retrying()) explorer_.Start(guided() ? explorer_.centre() : fallback_);
  if (supervisor_.entered() && regime == Regime::kRetreating) explorer_.Retreat();
  taught_ &= regime == Regime::kControlling || mode_.frozen;
  explorer_.Boost(learner_, supervisor_.watch());

  Verdict verdict = supervisor_.verdict();
  const Design* design = learner_.design();
  const bool guides = guided() && regime != Regime::kControlling;
  if (pid_ && !guides) pid_->Follow(Aimed(observation));
  if (guides) {
    Guide(observation, scratch);
    // Under Phase::kFallback the guard would send its own fallback in place of the guide's action.
    if (regime == Regime::kWithdrawn)
      verdict = {Phase::kIdentifying, verdict.flags | kFallback, verdict.reason};
  } else if (regime == Regime::kControlling ||
             (regime == Regime::kIdentifying && design != nullptr &&
              design->assessment.beats_holding)) {
    verdict.flags |=
        steering_.Follow(observation, units_, learner_, mode_.frozen ? nullptr : &explorer_);
  } else if (regime == Regime::kWithdrawn) {
    steering_.action() = fallback_;
  } else {
    error_ = learner_.reading() - steering_.reference();
    explorer_.Lean(learner_, error_, steering_.bounds());
    steering_.action() = explorer_.centre();
  }

  using enum Explorer::Strength;
  const bool in_doubt = supervisor_.watch().far_lost() || (learner_.borrowed() && !taught_);
  const auto strength = regime != Regime::kControlling ? kFull : in_doubt ? kHalf : kDither;
  if (mode_.frozen || regime == Regime::kWithdrawn || (taught_ && strength == kDither))
    return verdict;
  if (explorer_.Probe(learner_, steering_.bounds(), strength, steering_.action()))
    verdict.flags |= kProbing;
  return verdict;
}

void Auto::Guide(const Observation& observation, MutableValues scratch) {
  if (pid_) {
    pid_->Act(Aimed(observation), scratch);
  } else {
    error_ = learner_.reading() - steering_.reference();
    AsMutableVector(scratch) = units_.u0 - gain_.lazyProduct(error_);
  }
  steering_.action() = units_.Inputs(scratch);
  explorer_.Witness(steering_.action());
}

Observation Auto::Aimed(Observation observation) {
  if (observation.has_reference) return observation;
  aim_ = steering_.reference() + units_.origin;
  observation.r = AsValues(aim_);
  return observation;
}

Memory Auto::Remember() const {
  Memory memory(sizes_);
  std::tie(memory.origin, memory.d_origin) = std::tie(units_.origin, units_.d_origin);
  memory.record = learner_.record();
  if (learner_.proven()) {
    Model& model = memory.model.emplace(learner_.model());
    model.load = learner_.design()->estimator.load();
  }
  memory.last = learner_.last();
  memory.action = steering_.sent();
  memory.demands = learner_.goal().demands;
  memory.placed = placed_;
  memory.started = started_;
  memory.withdrawn = supervisor_.regime() == Regime::kWithdrawn;
  return memory;
}

void Auto::Recall(const Memory& memory) {
  learner_.Borrow(memory.record, memory.model);
  taught_ = learner_.proven() && learner_.age() > 0;
  if (!started_) return;
  if (memory.record.interrupted()) learner_.Take(memory.last, Link::kCut);
  last_d_ = memory.last.tail(sizes_.disturbances);
  last_d_trusted_ = sizes_.disturbances == 0;
  taking_over_ = !memory.withdrawn;
  if (taking_over_) return;
  supervisor_.Start(learner_);
  supervisor_.Withdraw(learner_);
}

void Auto::Archive(StateArchive& archive) {
  Memory memory = archive.reading() ? Memory(sizes_) : Remember();
  if (archive.format() == 1) {
    if (sizes_.disturbances > 0) return archive.Fail("disturbances", "state format 1 has none");
    const format1::AutoState state = format1::ReadAuto(archive, problem_, pid_ ? &*pid_ : nullptr);
    if (archive.ok()) memory = Memory(sizes_, units_, state);
  } else {
    archive.Durable("auto", 1, [&] {
      memory.Archive(archive);
      if (pid_) pid_->Archive(archive);
    });
  }
  if (!archive.ok()) return;
  if (archive.reading()) {
    std::tie(units_.origin, units_.d_origin, placed_, started_) =
        std::tie(memory.origin, memory.d_origin, memory.placed, memory.started);
    steering_.action() = memory.action;
    learner_.Borrow(memory.record, std::nullopt);
    learner_.SetGoal(units_.ToGoal(
        problem_,
        steering_.bands().Notice({.has_reference = memory.demands.tracks}, memory.demands)));
  }
  const bool exact = archive.format() > 1 && archive.Exact("auto", 1, [&] {
    learner_.Archive(archive);
    steering_.Archive(archive);
    explorer_.Archive(archive);
    supervisor_.Archive(archive);
    archive.Reals("last_d", last_d_);
    archive.Integer("falls", falls_, 0, kMostFalls);
    archive.Integer("log_experiment", log_experiment_, 0, static_cast<int>(Experiment::kAnswered));
    for (bool* flag : {&last_d_trusted_, &taught_, &taking_over_}) archive.Bool("flag", *flag);
  });
  if (!exact) Recall(memory);
}

}  // namespace
}  // namespace adaptive

absl::StatusOr<std::unique_ptr<Controller>> MakeAuto(const Problem& problem, AutoOptions options) {
  LOOPWISE_RETURN_IF_ERROR(adaptive::Resolve(options, problem));
  auto controller = std::make_unique<adaptive::Auto>(problem, options);
  LOOPWISE_RETURN_IF_ERROR(controller->Start(problem, options));
  return controller;
}

}  // namespace loopwise
