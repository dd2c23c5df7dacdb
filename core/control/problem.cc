#include "core/control/problem.h"

#include <cmath>
#include <limits>

#include "core/math/dense.h"
#include "core/status.h"

namespace loopwise {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

absl::Status CheckCount(absl::string_view field, int count, int low, int high) {
  if (count >= low && count <= high) return absl::OkStatus();
  return Invalid(field, ": it is ", count, ", but must be from ", low, " to ", high);
}

void FillIfEmpty(Vector& values, int size, double value) {
  if (values.size() == 0) values = Vector::Constant(size, value);
}

absl::Status CheckBounds(absl::string_view low_field, const Vector& low,
                         absl::string_view high_field, const Vector& high, int size) {
  LOOPWISE_RETURN_IF_ERROR(CheckSize(low_field, low, size));
  LOOPWISE_RETURN_IF_ERROR(CheckSize(high_field, high, size));
  for (int i = 0; i < size; ++i) {
    if (!(low[i] <= kMaxMagnitude)) {
      return Invalid(low_field, ": value ", i, " is ", low[i], ", but must be at most ",
                     kMaxMagnitude);
    }
    if (!(high[i] >= -kMaxMagnitude)) {
      return Invalid(high_field, ": value ", i, " is ", high[i], ", but must be at least ",
                     -kMaxMagnitude);
    }
    if (low[i] > high[i]) {
      return Invalid(low_field, ": value ", i, " is ", low[i], ", which is above ", high_field,
                     " (", high[i], ")");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckMagnitude(absl::string_view field, const Vector& values, int size) {
  LOOPWISE_RETURN_IF_ERROR(CheckVector(field, values, size));
  if (values.cwiseAbs().maxCoeff() <= kMaxMagnitude) return absl::OkStatus();
  return Invalid(field, ": its values must be within ±", kMaxMagnitude);
}

absl::Status ResolveProbe(Problem& problem) {
  if (problem.probe.size() == 0) {
    const Vector range = problem.limits.u_max - problem.limits.u_min;
    if (range.maxCoeff() <= kMaxMagnitude) problem.probe = kProbeShare * range;
    return absl::OkStatus();
  }
  LOOPWISE_RETURN_IF_ERROR(CheckMagnitude("probe", problem.probe, problem.inputs));
  for (int i = 0; i < problem.inputs; ++i) {
    const bool pinned = problem.limits.u_min[i] == problem.limits.u_max[i];
    if (problem.probe[i] > 0 || (pinned && problem.probe[i] == 0)) continue;
    return Invalid("probe: value ", i, " is ", problem.probe[i], ", but must be positive");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckAction(absl::string_view field, const Vector& u, const Limits& limits) {
  const int inputs = static_cast<int>(limits.u_min.size());
  LOOPWISE_RETURN_IF_ERROR(CheckMagnitude(field, u, inputs));
  for (int i = 0; i < inputs; ++i) {
    if (u[i] >= limits.u_min[i] && u[i] <= limits.u_max[i]) continue;
    return Invalid(field, ": value ", i, " is ", u[i], ", which is outside u_min…u_max (",
                   limits.u_min[i], " to ", limits.u_max[i], ")");
  }
  return absl::OkStatus();
}

absl::Status Check(const Limits& limits, int outputs, int inputs) {
  LOOPWISE_RETURN_IF_ERROR(CheckBounds("u_min", limits.u_min, "u_max", limits.u_max, inputs));
  LOOPWISE_RETURN_IF_ERROR(CheckBounds("y_min", limits.y_min, "y_max", limits.y_max, outputs));
  LOOPWISE_RETURN_IF_ERROR(CheckSize("du_max", limits.du_max, inputs));
  for (int i = 0; i < inputs; ++i) {
    if (limits.du_max[i] > 0) continue;
    return Invalid("du_max: value ", i, " is ", limits.du_max[i], ", but must be positive");
  }
  return CheckMagnitude("fallback", limits.fallback, inputs);
}

absl::Status Resolve(Problem& problem) {
  LOOPWISE_RETURN_IF_ERROR(CheckCount("outputs", problem.outputs, 1, kMaxOutputs));
  LOOPWISE_RETURN_IF_ERROR(CheckCount("inputs", problem.inputs, 1, kMaxInputs));
  LOOPWISE_RETURN_IF_ERROR(CheckCount("delay", problem.delay, 0, kMaxDelay));
  LOOPWISE_RETURN_IF_ERROR(Resolve(problem.cost, problem.outputs, problem.inputs));

  Limits& limits = problem.limits;
  FillIfEmpty(limits.u_min, problem.inputs, -kInfinity);
  FillIfEmpty(limits.u_max, problem.inputs, kInfinity);
  FillIfEmpty(limits.du_max, problem.inputs, kInfinity);
  FillIfEmpty(limits.y_min, problem.outputs, -kInfinity);
  FillIfEmpty(limits.y_max, problem.outputs, kInfinity);
  LOOPWISE_RETURN_IF_ERROR(
      CheckBounds("u_min", limits.u_min, "u_max", limits.u_max, problem.inputs));
  if (problem.u0.size() == 0) problem.u0 = limits.u_min.cwiseMax(0.0).cwiseMin(limits.u_max);
  LOOPWISE_RETURN_IF_ERROR(CheckAction("u0", problem.u0, limits));
  if (limits.fallback.size() == 0) limits.fallback = problem.u0;
  LOOPWISE_RETURN_IF_ERROR(Check(limits, problem.outputs, problem.inputs));
  LOOPWISE_RETURN_IF_ERROR(CheckAction("fallback", limits.fallback, limits));
  return ResolveProbe(problem);
}

absl::Status RequireProbe(const Problem& problem) {
  if (problem.probe.size() > 0) return absl::OkStatus();
  return Invalid(
      "probe: this controller probes the plant, and must know how hard it may push; give finite "
      "u_min and u_max for every input, or a probe size");
}

}  // namespace loopwise
