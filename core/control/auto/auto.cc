#include "core/control/auto/auto.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "core/control/auto/describe.h"
#include "core/control/auto/fall_watch.h"
#include "core/control/auto/head_start.h"
#include "core/control/auto/pilot.h"
#include "core/control/auto/supervisor.h"
#include "core/status.h"

namespace loopwise {
namespace adaptive {
namespace {

constexpr double kStrain = 3;  // probes from u0, short of which an input is not straining
constexpr int kFirstSteps = 30;

class Auto final : public Controller {
 public:
  Auto(const Problem& problem, const AutoOptions& options)
      : sizes_(problem.outputs, problem.inputs, problem.delay),
        starts_in_shadow_(options.shadow),
        gain_(options.gain),
        units_(problem),
        learner_(sizes_),
        explorer_(problem.inputs, problem.seed),
        supervisor_(problem.outputs),
        fall_watch_(problem.outputs),
        forecast_(problem.outputs),
        pilot_(sizes_),
        account_(problem.outputs),
        bounds_(problem.inputs),
        sample_(sizes_.block),
        reference_(problem.outputs),
        move_(problem.inputs),
        logged_u_(problem.u0),
        guided_(gain_.size() > 0 || options.pid) {
    if (options.pid) pid_.emplace(*options.pid, problem.u0);
  }

  absl::Status Start(const Problem& problem, const AutoOptions& options) {
    LOOPWISE_RETURN_IF_ERROR(Update(problem, InitialMode()));
    if (options.log_y.rows() > 0) {
      const Vector last_u = LearnLog(options, units_, learner_, explorer_);
      logged_ = last_u.size() > 0;
      if (logged_) logged_u_ = last_u;
    }
    explorer_.TakeOver(learner_);
    if (learner_.proven()) return absl::OkStatus();
    learner_.Forget();
    return options.A.size() > 0 ? LearnRoughModel(options, units_, learner_) : absl::OkStatus();
  }

  Verdict Act(const Observation& observation, MutableValues u) override {
    const uint32_t flags = Take(observation);
    Verdict verdict = Decide(observation, u);
    verdict.flags |= flags;
    if (flags != 0) verdict.reason = "the reading is far from its prediction, and was not used";
    return verdict;
  }

  void Learn() override {
    forecast_.Learn();
    if (!std::exchange(worked_, false)) Work();
  }

  absl::Status Update(const Problem& problem, const Mode& mode) override {
    for (int j = 0; j < sizes_.inputs; ++j) {
      bounds_.low[j] = units_.Input(j, problem.limits.u_min[j]);
      bounds_.high[j] = units_.Input(j, problem.limits.u_max[j]);
      bounds_.rate[j] = problem.limits.du_max[j] / units_.probe[j];
    }
    // Steps that taught nothing would only slow the learning that must now begin.
    if (mode_.shadow && !mode.shadow && started_ && !learner_.proven()) {
      learner_.Forget();
      explorer_.Start(input());
    }
    if (mode_.shadow && !mode.shadow) explorer_.TakeOver(learner_);
    if (mode.shadow != mode_.shadow || mode.frozen != mode_.frozen) supervisor_.Retry();
    mode_ = mode;
    learner_.Freeze(mode.frozen);
    learner_.Reweigh(units_.Weigh(problem.cost));
    return absl::OkStatus();
  }

  Mode InitialMode() const override { return {.shadow = starts_in_shadow_}; }
  Description Describe() const override { return adaptive::Describe(learner_, units_); }

  // Without its exact section, it learns afresh from the input in force.
  void Archive(StateArchive& archive) override {
    std::ignore = archive.Exact("auto", 1, [&] { ArchiveParts(archive); });
  }

  void ArchiveParts(StateArchive& archive) {
    units_.Archive(archive);
    learner_.Archive(archive);
    explorer_.Archive(archive);
    supervisor_.Archive(archive);
    fall_watch_.Archive(archive);
    forecast_.Archive(archive);
    if (pid_) pid_->Archive(archive);
    archive.Bool("at_bound", account_.at_bound);
    archive.Bool("at_limit", account_.at_limit);
    archive.Reals("logged_u", logged_u_);
    archive.Bool("logged", logged_);
    archive.Bool("started", started_);
    archive.Bool("guided", guided_);
  }

  size_t Bytes() const override { return sizeof(*this) + learner_.Bytes(); }

 private:
  bool has_guide() const { return gain_.size() > 0 || pid_; }
  const double* input() const { return &learner_.last()[sizes_.outputs]; }

  void Work() {
    if ((supervisor_.moved() || learner_.ready()) && !fall_watch_.down()) learner_.Work();
  }

  // Passes the observation on to the parts that learn from it, and returns any flags on it.
  uint32_t Take(const Observation& observation) {
    const bool resumes_log = logged_ && !started_ && !observation.applied_known;
    units_.Sample(observation.y, resumes_log ? AsValues(logged_u_) : observation.previous_u,
                  sample_.data());
    for (int i = 0; i < sizes_.outputs; ++i) reference_[i] = observation.r[i] - units_.origin[i];
    double* u = &sample_[sizes_.outputs];
    account_.move = 0;
    bool wild = false;
    if (!std::exchange(started_, true)) {
      if (!logged_) explorer_.Start(u);
      learner_.Take(sample_.data(), logged_ || mode_.shadow ? Link::kCut : Link::kRest);
    } else if (observation.new_episode) {
      // A plant that was reset has forgotten the last action.
      if (!observation.applied_known) std::fill_n(u, sizes_.inputs, 0.0);
      if (fall_watch_.down()) supervisor_.Resume();
      if (fall_watch_.Restart() && !mode_.frozen) {
        supervisor_.Resume();
        learner_.Forget();
        explorer_.Start(u);
      }
      learner_.Take(sample_.data(), Link::kRest);
    } else if (fall_watch_.down()) {
      learner_.Skip(sample_.data());
    } else if (!observation.continues) {
      learner_.TakeAfterGap(sample_.data(), observation.missed);
    } else {
      for (int j = 0; j < sizes_.inputs; ++j) {
        account_.move = std::max(account_.move, std::abs(u[j] - input()[j]));
      }
      wild = learner_.TakeScreened(sample_.data()) && Wild();
    }
    forecast_.Observe(observation.r, !observation.new_episode);
    Supervise();
    // In the first steps, a model that is one reading fresher is worth the wait.
    worked_ = learner_.age() < kFirstSteps && !mode_.frozen;
    if (worked_) Work();
    return wild ? kBadReading | kOutlier : 0;
  }

  // Whether a reading that was set aside is off by more than the plant has ever moved. A smaller
  // jump may be a load, which the next reading will confirm, and is not worth an alarm.
  bool Wild() const {
    for (int i = 0; i < sizes_.outputs; ++i) {
      if (Square(sample_[i] - learner_.last()[i]) > 2 * fall_watch_.travels()[i]) return true;
    }
    return false;
  }

  void Supervise() {
    account_.in_charge = !mode_.shadow && !mode_.frozen;
    for (int i = 0; i < sizes_.outputs; ++i) {
      const double y = learner_.last()[i];
      account_.errors[i] = Square(y - reference_[i]);
      account_.resting_errors[i] = Square(reference_[i]);
      account_.travels[i] = Square(y);
      account_.moved |= y != 0;
    }
    fall_watch_.Observe(learner_, account_);
    supervisor_.Observe(learner_, account_);
    if (supervisor_.slipping()) learner_.Hurry();
    if (!supervisor_.retry() || fall_watch_.down()) return;
    learner_.Forget();
    explorer_.Start(input());
  }

  Verdict Decide(const Observation& observation, MutableValues u) {
    const bool proven = learner_.proven();
    if (proven && learner_.age() > 10 * sizes_.block + learner_.model().features()) guided_ = false;
    if (supervisor_.withdrawn()) guided_ = has_guide();
    if (mode_.shadow) return Shadow(observation, u);
    if (supervisor_.withdrawn() && !guided_) {
      explorer_.Quiet();
      return {Phase::kFallback, kCannotControl, supervisor_.complaint()};
    }
    if (mode_.frozen && !guided_ && !proven) {
      return {Phase::kFallback, kCannotControl, "learning was frozen before there was a model"};
    }
    return Drive(observation, u);
  }

  // The action is what the law would do, were it to take over now.
  Verdict Shadow(const Observation& observation, MutableValues u) {
    explorer_.Quiet();
    explorer_.Witness(input());
    if (pid_) pid_->Follow(observation);
    std::ranges::fill(move_, 0.0);
    if (learner_.proven()) Wish(observation);
    for (int j = 0; j < sizes_.inputs; ++j) {
      u[j] = observation.previous_u[j] + move_[j] * units_.probe[j];
    }
    return {Phase::kShadow};
  }

  void Wish(const Observation& observation) {
    pilot_.Wish(learner_, units_, reference_.data(), forecast_, observation.preview, move_.data());
  }

  // Writes the safe gain's or the safe PID's action.
  void Guide(const Observation& observation, MutableValues u) {
    if (pid_) return pid_->Act(observation, u);
    for (int j = 0; j < sizes_.inputs; ++j) {
      u[j] = units_.u0[j];
      for (int i = 0; i < sizes_.outputs; ++i) {
        u[j] -= gain_(j, i) * (observation.y[i] - observation.r[i]);
      }
    }
  }

  // Sets the move that comes before the probe, and narrows this step's bounds to what is trusted.
  void Plan(const Observation& observation, MutableValues u) {
    const int m = sizes_.inputs;
    if (guided_) {
      Guide(observation, u);
      explorer_.Witness(input());
      for (int j = 0; j < m; ++j) move_[j] = units_.Input(j, u[j]) - input()[j];
      return;
    }
    if (pid_) pid_->Follow(observation);
    if (!learner_.ready()) {
      for (int j = 0; j < m; ++j) move_[j] = explorer_.anchor()[j] - input()[j];
      return;
    }
    Wish(observation);
    AddScaled(move_.data(), -1, explorer_.last_probe().data(), m);
    explorer_.Restrain(learner_, input(), move_.data(), fall_watch_.trend(), bounds_);
    pilot_.Constrain(learner_, units_, bounds_, move_.data());
  }

  Verdict Drive(const Observation& observation, MutableValues u) {
    for (int j = 0; j < sizes_.inputs; ++j) {
      bounds_.now_low[j] = units_.Input(j, observation.low[j]);
      bounds_.now_high[j] = units_.Input(j, observation.high[j]);
    }
    Verdict verdict{learner_.proven() && !guided_ ? Phase::kControlling : Phase::kIdentifying, 0,
                    supervisor_.complaint()};
    if (verdict.reason != nullptr) verdict.flags |= kCannotControl;
    if (mode_.frozen || supervisor_.withdrawn()) {
      explorer_.Quiet();
    } else if (explorer_.Probe(learner_, supervisor_.boost(), guided_, fall_watch_.trend())) {
      verdict.flags |= kProbing;
    }
    Plan(observation, u);
    account_.at_bound = account_.at_limit = false;
    for (int j = 0; j < sizes_.inputs; ++j) {
      const auto within = [&](double value) {
        return std::min(std::max(value, bounds_.now_low[j]), bounds_.now_high[j]);
      };
      const double planned = within(input()[j] + move_[j]);
      account_.at_bound |=
          std::abs(planned) > kStrain &&
          std::min(planned - bounds_.now_low[j], bounds_.now_high[j] - planned) < 1e-6;
      account_.at_limit |= bounds_.low[j] < bounds_.high[j] &&
                           std::min(planned - bounds_.low[j], bounds_.high[j] - planned) < 1.5;
      u[j] = units_.u0[j] + units_.probe[j] * (planned + explorer_.probe()[j]);
      // An action within rounding of an edge of the box is put on it.
      const double rounding =
          1e-7 * std::min(units_.probe[j], observation.high[j] - observation.low[j]);
      if (u[j] < observation.low[j] + rounding) u[j] = observation.low[j];
      if (u[j] > observation.high[j] - rounding) u[j] = observation.high[j];
    }
    return verdict;
  }

  const Sizes sizes_;
  const bool starts_in_shadow_;
  const Matrix gain_;
  std::optional<PidLaw> pid_;
  Mode mode_;
  Units units_;
  Learner learner_;
  Explorer explorer_;
  Supervisor supervisor_;
  FallWatch fall_watch_;
  Forecast forecast_;
  Pilot pilot_;
  Account account_;
  Bounds bounds_;
  Buffer sample_;
  Buffer reference_;
  Buffer move_;
  Vector logged_u_;  // the log's last input
  bool logged_ = false;
  bool started_ = false;
  bool guided_;          // the safe gain or PID is in charge
  bool worked_ = false;  // Act has done this step's share of redesigning
};

}  // namespace
}  // namespace adaptive

absl::StatusOr<std::unique_ptr<Controller>> MakeAuto(const Problem& problem, AutoOptions options) {
  LOOPWISE_RETURN_IF_ERROR(adaptive::Resolve(options, problem));
  auto controller = std::make_unique<adaptive::Auto>(problem, options);
  LOOPWISE_RETURN_IF_ERROR(controller->Start(problem, options));
  return controller;
}

}  // namespace loopwise
