#include "core/control/tracker/tracker.h"

#include <tuple>

#include "core/status.h"

namespace loopwise {

Tracker::Tracker(const Problem& problem, const TrackerOptions& options)
    : policy_(problem, options.policy),
      known_a_(options.A),
      known_b_(options.B),
      no_origin_(Vector::Zero(problem.outputs)) {
  if (options.A.size() == 0) identification_.emplace(problem, options.identification, options.gain);
  saturation_.Configure(problem);
  Restart(options.gain);
}

void Tracker::Restart(const Matrix& gain) {
  RestartSaturationWatch();
  if (identification_) {
    identification_->Restart(gain);
    policy_.Stop();
    watch_ = {};
  } else {
    policy_.Start(known_a_, known_b_, gain, no_origin_);
  }
}

void Tracker::RestartSaturationWatch() {
  saturation_.Restart(identification_ ? identification_->PoleError() : 0);
}

// Only identification depends on the seed, and it has no design to share.
std::unique_ptr<Controller> Tracker::Twin(uint64_t /*seed*/) const {
  return identification_ ? nullptr : std::make_unique<Tracker>(*this);
}

Verdict Tracker::Act(const Observation& observation, MutableValues u) {
  if (!identification_) {
    if (policy_.fresh()) policy_.SetOrigin(observation);
  } else if (!policy_.started() || policy_.slow_settling() > 0) {
    return ActWatched(observation, u);
  }
  policy_.Act(observation, u);
  return Judge(observation, u);
}

// Probes, or controls a slow loop for as long as its identified model holds.
Verdict Tracker::ActWatched(const Observation& observation, MutableValues u) {
  double square = 0;
  for (size_t i = 0; i < observation.y.size(); ++i) {
    const double error = observation.y[i] - observation.r[i];
    square += policy_.cost().Q(i, i) * error * error;
  }
  if (!policy_.started()) {
    watch_.Calibrate(square);
  } else if (!mode_.frozen && !mode_.shadow && watch_.Follow(square, policy_.slow_settling() / 2)) {
    policy_.Stop();
    identification_->Reject("the error kept growing under the identified model; probing again");
    identification_->Lengthen();
    RestartSaturationWatch();
  }
  if (!policy_.started()) return Probe(observation, u);
  policy_.Act(observation, u);
  for (size_t a = 0; a < u.size(); ++a) {
    if (u[a] < observation.low[a] || u[a] > observation.high[a]) watch_.Excuse();
  }
  return Judge(observation, u);
}

Verdict Tracker::Probe(const Observation& observation, MutableValues u) {
  Verdict verdict = identification_->Act(observation, mode_, u);
  // The gain ignores the reference, and holds the plant at the origin.
  Observation held = observation;
  held.r = AsValues(identification_->origin());
  if (saturation_.Lost(held, u, nullptr) && !mode_.shadow) {
    verdict.flags |= kLost.flags;
    verdict.reason = kLost.reason;
  }
  return verdict;
}

void Tracker::Learn() {
  if (policy_.started()) {
    policy_.Learn(mode_.frozen);
  } else if (!mode_.frozen && identification_ && identification_->Learn()) {
    const Identification& found = *identification_;
    policy_.Start(found.A(), found.B(), found.gain(), found.origin());
    RestartSaturationWatch();
  }
}

absl::Status Tracker::Update(const Problem& problem, const Mode& mode) {
  policy_.SetCost(problem.cost);
  saturation_.Configure(problem);
  mode_ = mode;
  return absl::OkStatus();
}

Description Tracker::Describe() const {
  Description description;
  if (identification_) description = identification_->Describe(policy_.started());
  if (policy_.started()) policy_.Describe(description);
  return description;
}

void Tracker::Archive(StateArchive& archive) {
  bool controlling = policy_.started();
  if (identification_) {
    identification_->Archive(archive);
    if (!archive.Exact("runaway", 1, [&] { watch_.Archive(archive); })) watch_ = {};
    archive.Durable("tracker", 1, [&] { archive.Bool("controlling", controlling); });
  }
  if (controlling) policy_.Archive(archive);
  if (archive.reading()) RestartSaturationWatch();
  if (archive.format() == 1) return;
  std::ignore = archive.Exact("saturation", 1, [&] { saturation_.Archive(archive); });
}

size_t Tracker::Bytes() const {
  return policy_.Bytes() + saturation_.Bytes() +
         (identification_ ? identification_->Bytes()
                          : sizeof(double) * (known_a_.size() + known_b_.size()));
}

absl::StatusOr<std::unique_ptr<Tracker>> MakeTracker(const Problem& problem,
                                                     const TrackerOptions& options) {
  LOOPWISE_RETURN_IF_ERROR(Check(options, problem));
  return std::make_unique<Tracker>(problem, options);
}

}  // namespace loopwise
