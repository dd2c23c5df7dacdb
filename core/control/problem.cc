#include "core/control/problem.h"

#include <algorithm>
#include <cmath>

#include "core/math/dense.h"
#include "core/math/infinity.h"
#include "core/status.h"

namespace loopwise {
namespace {

std::string NameIn(const Problem& problem, std::vector<std::string> ChannelNames::* list, int i) {
  if (problem.names == nullptr || (*problem.names.*list).empty()) return "";
  return (*problem.names.*list)[i];
}

// The outputs or the inputs of a problem, for checking a setting that has a value for each.
class Channels {
 public:
  static Channels Outputs(const Problem& problem) { return {problem, problem.outputs, OutputName}; }
  static Channels Inputs(const Problem& problem) { return {problem, problem.inputs, InputName}; }

  void FillIfEmpty(Vector& values, double value) const {
    if (values.size() == 0) values = Vector::Constant(size_, value);
  }

  template <typename... Parts>
  absl::Status Refuse(absl::string_view field, int i, double value, const Parts&... why) const {
    const std::string name = name_(problem_, i);
    const std::string which =
        name.empty() ? absl::StrCat("value ", i) : absl::StrCat("the value for ", name);
    return Invalid(field, ": ", which, " is ", value, ", ", why...);
  }

  // Each value must pass `test`, which `demand` puts in words.
  absl::Status Require(absl::string_view field, const Vector& values, bool (*test)(double),
                       absl::string_view demand) const {
    LOOPWISE_RETURN_IF_ERROR(CheckSize(field, values, size_));
    for (int i = 0; i < size_; ++i) {
      if (!test(values[i])) return Refuse(field, i, values[i], "but must be ", demand);
    }
    return absl::OkStatus();
  }

  absl::Status CheckOrder(absl::string_view low_field, Values low, absl::string_view high_field,
                          Values high) const {
    for (int i = 0; i < size_; ++i) {
      if (!(low[i] > high[i])) continue;
      return Refuse(low_field, i, low[i], "which is above ", high_field, " (", high[i], ")");
    }
    return absl::OkStatus();
  }

  absl::Status CheckBounds(absl::string_view low_field, const Vector& low,
                           absl::string_view high_field, const Vector& high) const {
    LOOPWISE_RETURN_IF_ERROR(
        Require(low_field, low, [](double x) { return x <= kMaxMagnitude; }, "at most 1e+100"));
    LOOPWISE_RETURN_IF_ERROR(Require(
        high_field, high, [](double x) { return x >= -kMaxMagnitude; }, "at least -1e+100"));
    return CheckOrder(low_field, AsValues(low), high_field, AsValues(high));
  }

  absl::Status CheckMagnitude(absl::string_view field, const Vector& values) const {
    LOOPWISE_RETURN_IF_ERROR(CheckVector(field, values, size_));
    if (values.cwiseAbs().maxCoeff() <= kMaxMagnitude) return absl::OkStatus();
    return Invalid(field, ": its values must be within ±", kMaxMagnitude);
  }

 private:
  using Namer = std::string (*)(const Problem&, int);
  Channels(const Problem& problem, int size, Namer name)
      : problem_(problem), size_(size), name_(name) {}

  const Problem& problem_;
  int size_;
  Namer name_;
};

bool IsPositive(double value) { return value > 0; }
bool IsSize(double value) { return value >= 0 && value <= kMaxMagnitude; }

absl::Status CheckCount(absl::string_view field, int count, int low, int high) {
  if (count >= low && count <= high) return absl::OkStatus();
  return Invalid(field, ": it is ", count, ", but must be from ", low, " to ", high);
}

absl::Status CheckAction(const Problem& problem, absl::string_view field, const Vector& u) {
  const Channels inputs = Channels::Inputs(problem);
  const Limits& limits = problem.limits;
  LOOPWISE_RETURN_IF_ERROR(inputs.CheckMagnitude(field, u));
  for (int j = 0; j < problem.inputs; ++j) {
    if (u[j] >= limits.u_min[j] && u[j] <= limits.u_max[j]) continue;
    return inputs.Refuse(field, j, u[j], "which is outside u_min…u_max (", limits.u_min[j], " to ",
                         limits.u_max[j], ")");
  }
  return absl::OkStatus();
}

Vector NearestAllowed(const Problem& problem, Vector u) {
  for (int j = 0; j < problem.inputs; ++j) u[j] = Nearest(problem.allowed[j], u[j]);
  return u;
}

absl::Status ResolveAllowed(Problem& problem) {
  if (problem.allowed.empty()) problem.allowed.resize(problem.inputs);
  if (std::ssize(problem.allowed) != problem.inputs) {
    return Invalid("allowed: it is given for ", problem.allowed.size(), " inputs, but there are ",
                   problem.inputs);
  }
  for (int j = 0; j < problem.inputs; ++j) {
    if (problem.allowed[j].empty()) continue;
    const std::string name = InputName(problem, j);
    LOOPWISE_RETURN_IF_ERROR(
        Resolve(problem.allowed[j], name.empty() ? absl::StrCat("input ", j) : name));
  }
  return absl::OkStatus();
}

absl::Status ReviseInputLimits(Problem& problem) {
  const Channels inputs = Channels::Inputs(problem);
  Limits& limits = problem.limits;
  LOOPWISE_RETURN_IF_ERROR(inputs.CheckBounds("u_min", limits.u_min, "u_max", limits.u_max));
  for (int j = 0; j < problem.inputs; ++j) {
    const double least = AtOrAbove(problem.allowed[j], limits.u_min[j]);
    const double most = AtOrBelow(problem.allowed[j], limits.u_max[j]);
    if (least > most) {
      return inputs.Refuse("u_min", j, limits.u_min[j],
                           "and `allowed` has no value from there to u_max (", limits.u_max[j],
                           ")");
    }
    limits.u_min[j] = least;
    limits.u_max[j] = most;
  }
  LOOPWISE_RETURN_IF_ERROR(inputs.Require("du_max", limits.du_max, IsPositive, "positive"));
  LOOPWISE_RETURN_IF_ERROR(
      inputs.Require("du_min", problem.du_min, IsSize, "finite, and at least 0"));
  return inputs.CheckOrder("du_min", AsValues(problem.du_min), "du_max", AsValues(limits.du_max));
}

// An input whose smallest move is wider than its range could never move.
absl::Status CheckRoomToMove(const Problem& problem) {
  for (int j = 0; j < problem.inputs; ++j) {
    const double range = problem.limits.u_max[j] - problem.limits.u_min[j];
    if (range == 0 || problem.du_min[j] <= range) continue;
    return Channels::Inputs(problem).Refuse("du_min", j, problem.du_min[j],
                                            "which is more than the input's range (", range, ")");
  }
  return absl::OkStatus();
}

absl::Status CheckDirection(const Problem& problem) {
  const Matrix& direction = problem.direction;
  if (direction.size() == 0) return absl::OkStatus();
  if (direction.rows() != problem.outputs || direction.cols() != problem.inputs) {
    return Invalid("direction: its shape is (", direction.rows(), ", ", direction.cols(),
                   "), but must be outputs × inputs, (", problem.outputs, ", ", problem.inputs,
                   ")");
  }
  for (const double sign : direction.reshaped()) {
    if (sign == 0 || std::abs(sign) == 1) continue;
    return Invalid("direction: it holds ", sign,
                   ", but each value must be 1, -1, or 0 for unknown");
  }
  return absl::OkStatus();
}

absl::Status ResolveProbe(Problem& problem) {
  if (problem.probe.size() == 0) {
    const Vector range = problem.limits.u_max - problem.limits.u_min;
    if (range.maxCoeff() <= kMaxMagnitude) problem.probe = kProbeShare * range;
    return absl::OkStatus();
  }
  const Channels inputs = Channels::Inputs(problem);
  LOOPWISE_RETURN_IF_ERROR(inputs.CheckMagnitude("probe", problem.probe));
  for (int j = 0; j < problem.inputs; ++j) {
    const bool pinned = problem.limits.u_min[j] == problem.limits.u_max[j];
    if (problem.probe[j] > 0 || (pinned && problem.probe[j] == 0)) continue;
    return inputs.Refuse("probe", j, problem.probe[j], "but must be positive");
  }
  return absl::OkStatus();
}

void FillDefaults(Problem& problem) {
  const Channels outputs = Channels::Outputs(problem);
  const Channels inputs = Channels::Inputs(problem);
  inputs.FillIfEmpty(problem.limits.u_min, -kInfinity);
  inputs.FillIfEmpty(problem.limits.u_max, kInfinity);
  inputs.FillIfEmpty(problem.limits.du_max, kInfinity);
  inputs.FillIfEmpty(problem.du_min, 0);
  inputs.FillIfEmpty(problem.price, 0);
  outputs.FillIfEmpty(problem.limits.y_min, -kInfinity);
  outputs.FillIfEmpty(problem.limits.y_max, kInfinity);
  outputs.FillIfEmpty(problem.y_low, -kInfinity);
  outputs.FillIfEmpty(problem.y_high, kInfinity);
  outputs.FillIfEmpty(problem.band_cost, kInfinity);
  outputs.FillIfEmpty(problem.period, 0);
}

}  // namespace

std::string OutputName(const Problem& problem, int i) {
  return NameIn(problem, &ChannelNames::outputs, i);
}
std::string InputName(const Problem& problem, int j) {
  return NameIn(problem, &ChannelNames::inputs, j);
}

bool HasBand(const Problem& problem) {
  return problem.y_low.array().isFinite().any() || problem.y_high.array().isFinite().any();
}

absl::Status CheckFallback(const Problem& problem) {
  const Vector& fallback = problem.limits.fallback;
  LOOPWISE_RETURN_IF_ERROR(CheckAction(problem, "fallback", fallback));
  for (int j = 0; j < problem.inputs; ++j) {
    if (Nearest(problem.allowed[j], fallback[j]) == fallback[j]) continue;
    return Channels::Inputs(problem).Refuse("fallback", j, fallback[j],
                                            "which is not in `allowed`");
  }
  return absl::OkStatus();
}

absl::Status CheckUncrossed(const Problem& problem, Values low, Values high) {
  return Channels::Outputs(problem).CheckOrder("y_low", low, "y_high", high);
}

absl::Status Revise(Problem& problem) {
  const Channels outputs = Channels::Outputs(problem);
  const Channels inputs = Channels::Inputs(problem);
  const Limits& limits = problem.limits;
  LOOPWISE_RETURN_IF_ERROR(ReviseInputLimits(problem));
  LOOPWISE_RETURN_IF_ERROR(outputs.CheckBounds("y_min", limits.y_min, "y_max", limits.y_max));
  LOOPWISE_RETURN_IF_ERROR(outputs.CheckBounds("y_low", problem.y_low, "y_high", problem.y_high));
  LOOPWISE_RETURN_IF_ERROR(outputs.Require(
      "band_cost", problem.band_cost,
      [](double x) { return x == kInfinity || (x > 0 && IsSize(x)); },
      "positive, and either infinite or at most 1e+100"));
  LOOPWISE_RETURN_IF_ERROR(inputs.CheckMagnitude("price", problem.price));
  return inputs.CheckMagnitude("fallback", limits.fallback);
}

absl::Status Resolve(Problem& problem) {
  LOOPWISE_RETURN_IF_ERROR(CheckCount("outputs", problem.outputs, 1, kMaxOutputs));
  LOOPWISE_RETURN_IF_ERROR(CheckCount("inputs", problem.inputs, 1, kMaxInputs));
  LOOPWISE_RETURN_IF_ERROR(CheckCount("disturbances", problem.disturbances, 0, kMaxDisturbances));
  LOOPWISE_RETURN_IF_ERROR(CheckCount("delay", problem.delay, 0, kMaxDelay));
  LOOPWISE_RETURN_IF_ERROR(CheckCount("patience", problem.patience, 0, kMaxPatience));
  LOOPWISE_RETURN_IF_ERROR(Resolve(problem.cost, problem.outputs, problem.inputs));
  FillDefaults(problem);
  LOOPWISE_RETURN_IF_ERROR(CheckDirection(problem));
  LOOPWISE_RETURN_IF_ERROR(Channels::Outputs(problem).Require(
      "period", problem.period, IsSize, "finite and positive, or 0 for none"));
  LOOPWISE_RETURN_IF_ERROR(ResolveAllowed(problem));
  LOOPWISE_RETURN_IF_ERROR(ReviseInputLimits(problem));
  LOOPWISE_RETURN_IF_ERROR(CheckRoomToMove(problem));

  Limits& limits = problem.limits;
  if (problem.u0.size() == 0) {
    problem.u0 = NearestAllowed(problem, limits.u_min.cwiseMax(0.0).cwiseMin(limits.u_max));
  }
  // It may lie between the pieces of `allowed`: a relay's plant can rest at a duty of 30%.
  LOOPWISE_RETURN_IF_ERROR(CheckAction(problem, "u0", problem.u0));
  if (limits.fallback.size() == 0) limits.fallback = NearestAllowed(problem, problem.u0);
  LOOPWISE_RETURN_IF_ERROR(Revise(problem));
  LOOPWISE_RETURN_IF_ERROR(CheckFallback(problem));
  return ResolveProbe(problem);
}

absl::Status RequireProbe(const Problem& problem) {
  if (problem.probe.size() > 0) return absl::OkStatus();
  return Invalid(
      "probe: this controller probes the plant, and must know how hard it may push; give finite "
      "u_min and u_max for every input, or a probe size");
}

}  // namespace loopwise
