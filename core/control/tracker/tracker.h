// The tracking paper's Algorithm 1: identify the plant under a stabilising gain (identification.h),
// unless its model is given, then learn to track any reference under any disturbance (policy.h).
// The reading is the whole state.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "core/control/controller.h"
#include "core/control/identification.h"
#include "core/control/tracker/options.h"
#include "core/control/tracker/policy.h"
#include "core/control/tracker/runaway_watch.h"
#include "core/control/tracker/saturation_watch.h"

namespace loopwise {

class Tracker final : public Controller {
 public:
  // `options` have passed Check.
  Tracker(const Problem& problem, const TrackerOptions& options);

  // Starts over under another gain, without allocating. With a given model, the caller vouches that
  // the gain stabilises it.
  void Restart(const Matrix& gain);

  std::unique_ptr<Controller> Twin(uint64_t seed) const override;
  Verdict Act(const Observation& observation, MutableValues u) override;
  void Learn() override;
  absl::Status Update(const Problem& problem, const Mode& mode) override;
  Description Describe() const override;
  void Archive(StateArchive& archive) override;
  size_t Bytes() const override;

  // For stepping in lanes. It has started once the tracker controls.
  MemoryPolicy& policy() { return policy_; }
  // The verdict on an action of the policy. Lanes need ask only at a limit, or while watching().
  Verdict Judge(const Observation& observation, Values u) {
    return saturation_.Lost(observation, u, &policy_.model()) && !mode_.shadow ? kLost : Verdict{};
  }
  bool watching() const { return saturation_.watching(); }

 private:
  static constexpr Verdict kLost{
      Phase::kControlling, kCannotControl,
      "the plant is running away with an input at its limit; widen the limits, or lessen the load"};

  void RestartSaturationWatch();
  Verdict Probe(const Observation& observation, MutableValues u);
  Verdict ActWatched(const Observation& observation, MutableValues u);

  Mode mode_;
  MemoryPolicy policy_;
  SaturationWatch saturation_;
  std::optional<Identification> identification_;
  RunawayWatch watch_;
  Matrix known_a_, known_b_;
  Vector no_origin_;
};

absl::StatusOr<std::unique_ptr<Tracker>> MakeTracker(const Problem& problem,
                                                     const TrackerOptions& options);

}  // namespace loopwise
