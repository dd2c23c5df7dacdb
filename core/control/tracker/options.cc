#include "core/control/tracker/options.h"

#include <algorithm>
#include <cmath>

#include "core/control/tracker/full_replay.h"
#include "core/math/dense.h"
#include "core/math/gemm.h"
#include "core/status.h"

namespace loopwise {
namespace {

// By default, where a full replay can take over from a longer one, and where it cannot.
constexpr int kShortRollout = 20;
constexpr int kLongRollout = 80;

int LongestForSize(int outputs, int inputs) {
  return kMaxTrackerSize / (std::max(outputs, inputs) * inputs);
}

absl::Status CheckLength(absl::string_view field, int length, int most, const Problem& problem) {
  most = std::min(most, LongestForSize(problem.outputs, problem.inputs));
  if (length >= 1 && length <= most) return absl::OkStatus();
  return Invalid(field, ": is ", length, ", but must be 1 to ", most, " for a plant of this size");
}

absl::Status CheckPositive(absl::string_view field, std::optional<double> value, double most) {
  if (!value || (*value > 0 && *value <= most)) return absl::OkStatus();
  return Invalid(field, ": is ", *value, ", but must be above 0 and at most ", most);
}

absl::Status CheckModel(const TrackerOptions& options, int n, int m) {
  if (options.A.size() == 0 || options.B.size() == 0) {
    return Invalid(options.A.size() == 0 ? "A" : "B",
                   ": is missing; give both A and B, or neither to have them identified");
  }
  LOOPWISE_RETURN_IF_ERROR(CheckMatrix("A", options.A, n, n));
  LOOPWISE_RETURN_IF_ERROR(CheckMatrix("B", options.B, n, m));
  Matrix closed_loop = options.A;
  Multiply(options.B, options.gain, closed_loop, -1, 1);
  const double radius = SpectralRadius(closed_loop);
  if (radius < 1) return absl::OkStatus();
  return Invalid("gain: does not stabilise the model: A − B·gain has spectral radius ", radius,
                 " (gains mean u = −Kx)");
}

}  // namespace

absl::Status Check(const TrackerOptions& options, const Problem& problem) {
  if (options.gain.size() == 0) {
    return Invalid(
        "gain: is missing; the tracker needs a K such that u = −Kx stabilises the plant "
        "(zeros, if it is stable already)");
  }
  LOOPWISE_RETURN_IF_ERROR(CheckMatrix("gain", options.gain, problem.inputs, problem.outputs));
  if (problem.delay != 0) {
    return Invalid(
        "delay: the tracker reads the whole state, so it takes no delay; add the late inputs to "
        "the reading, or use auto");
  }
  const PolicyOptions& policy = options.policy;
  LOOPWISE_RETURN_IF_ERROR(CheckLength("memory", policy.memory, kMaxMemory, problem));
  LOOPWISE_RETURN_IF_ERROR(
      CheckLength("rollout", policy.rollout.value_or(1), kMaxRollout, problem));
  LOOPWISE_RETURN_IF_ERROR(CheckPositive("step_size", policy.step_size, kMaxMagnitude));
  LOOPWISE_RETURN_IF_ERROR(CheckPositive("radius", policy.radius, kMaxMagnitude));
  LOOPWISE_RETURN_IF_ERROR(CheckPositive("radius_decay", policy.radius_decay, 1));
  if (options.A.size() == 0 && options.B.size() == 0) return absl::OkStatus();
  return CheckModel(options, problem.outputs, problem.inputs);
}

bool MayReplayFully(const PolicyOptions& options, int outputs, int inputs) {
  return !options.rollout && !options.as_published &&
         FullReplay::Suits(outputs, inputs, options.memory);
}

int LongestRollout(const PolicyOptions& options, int outputs, int inputs) {
  if (options.rollout || options.as_published) return options.rollout.value_or(options.memory);
  const int most = std::min(MayReplayFully(options, outputs, inputs) ? kShortRollout : kLongRollout,
                            LongestForSize(outputs, inputs));
  int rollout = options.memory;
  while (2 * rollout <= most) rollout *= 2;
  return rollout;
}

}  // namespace loopwise
