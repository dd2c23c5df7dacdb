#include "core/control/pid.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/math/dense.h"
#include "core/status.h"

namespace loopwise {
namespace {

class Pid final : public Controller {
 public:
  Pid(const Problem& problem, PidOptions options) : law_(std::move(options), problem.u0) {}

  Verdict Act(const Observation& observation, MutableValues u) override {
    if (shadow_) {
      law_.Follow(observation);
      std::ranges::copy(observation.previous_u, u.begin());
    } else {
      law_.Act(observation, u);
    }
    return {};
  }

  absl::Status Update(const Problem& /*problem*/, const Mode& mode) override {
    shadow_ = mode.shadow;
    return absl::OkStatus();
  }

  Description Describe() const override {
    const PidOptions& options = law_.options();
    Description description{.ready = true};
    description.K = options.kp.asDiagonal();
    description.matrices = {{"kp", options.kp}, {"ki", options.ki}, {"kd", options.kd}};
    return description;
  }

  void Archive(StateArchive& archive) override {
    archive.Durable("pid", 1, [&] { law_.Archive(archive); });
  }
  size_t Bytes() const override { return sizeof(*this) + 12 * sizeof(double) * inputs(); }

 private:
  size_t inputs() const { return law_.options().kp.size(); }

  PidLaw law_;
  bool shadow_ = false;
};

absl::Status ResolveList(absl::string_view field, Vector& values, int size, double by_default) {
  if (values.size() == 0) values = Vector::Constant(size, by_default);
  return CheckVector(field, values, size);
}

}  // namespace

absl::Status Resolve(PidOptions& options, const Problem& problem) {
  const int size = problem.inputs;
  if (problem.outputs != size) {
    return Invalid("inputs: a PID pairs output i with input i, but there are ", problem.outputs,
                   " outputs and ", size, " inputs");
  }
  if (options.kp.size() + options.ki.size() + options.kd.size() == 0) {
    return Invalid("kp: a PID needs at least one of kp, ki and kd");
  }
  LOOPWISE_RETURN_IF_ERROR(ResolveList("kp", options.kp, size, 0));
  LOOPWISE_RETURN_IF_ERROR(ResolveList("ki", options.ki, size, 0));
  LOOPWISE_RETURN_IF_ERROR(ResolveList("kd", options.kd, size, 0));
  LOOPWISE_RETURN_IF_ERROR(ResolveList("setpoint_weight", options.setpoint_weight, size, 1));
  LOOPWISE_RETURN_IF_ERROR(ResolveList("derivative_filter", options.derivative_filter, size, 0));
  for (const double pole : options.derivative_filter) {
    if (pole >= 0 && pole < 1) continue;
    return Invalid("derivative_filter: it holds ", pole, ", but must be in [0, 1)");
  }
  return absl::OkStatus();
}

PidLaw::PidLaw(PidOptions options, Vector u0)
    : options_(std::move(options)),
      u0_(std::move(u0)),
      integral_(Vector::Zero(u0_.size())),
      slope_(integral_),
      first_y_(integral_),
      last_y_(integral_),
      last_u_(u0_) {}

inline double PidLaw::Observe(const Observation& observation, int i) {
  const double y = observation.y[i];
  if (observation.new_episode) {
    integral_[i] = 0;
    first_y_[i] = y;
  }
  const double pole = options_.derivative_filter[i];
  slope_[i] = observation.continues ? pole * slope_[i] + (1 - pole) * (y - last_y_[i]) : 0;
  last_y_[i] = y;
  const double weight = options_.setpoint_weight[i];
  const double target = weight * observation.r[i] + (1 - weight) * first_y_[i];
  return u0_[i] + options_.kp[i] * (target - y) - options_.kd[i] * slope_[i];
}

void PidLaw::Act(const Observation& observation, MutableValues u) {
  for (int i = 0; i < u0_.size(); ++i) {
    const double direct = Observe(observation, i);
    const double low = observation.low[i];
    const double high = observation.high[i];
    double& integral = integral_[i];
    const double ki = options_.ki[i];
    if (observation.applied_known && observation.continues && ki != 0) {
      const double share = std::abs(ki) / (std::abs(options_.kp[i]) + std::abs(ki));
      // Rounding is no shortfall of the actuator: the integral must go on to the next allowed
      // value.
      const double asked = observation.inputs.empty() ? last_u_[i] : observation.inputs[i].sent;
      integral += std::min(share, 0.5) * (observation.previous_u[i] - asked);
    }
    const double wanted = integral + ki * (observation.r[i] - observation.y[i]);
    integral =
        std::clamp(wanted, std::min(integral, low - direct), std::max(integral, high - direct));
    u[i] = direct + wanted;
    last_u_[i] = std::clamp(u[i], low, high);
  }
}

void PidLaw::Follow(const Observation& observation) {
  for (int i = 0; i < u0_.size(); ++i) {
    const double direct = Observe(observation, i);
    last_u_[i] = observation.previous_u[i];
    // Without integral action, nothing would ever take this offset out again.
    integral_[i] = options_.ki[i] == 0 ? 0 : last_u_[i] - direct;
  }
}

void PidLaw::Archive(StateArchive& archive) {
  archive.Reals("integral", integral_);
  archive.Reals("slope", slope_);
  archive.Reals("first_y", first_y_);
  archive.Reals("last_y", last_y_);
  archive.Reals("last_u", last_u_);
}

absl::StatusOr<std::unique_ptr<Controller>> MakePid(const Problem& problem, PidOptions options) {
  LOOPWISE_RETURN_IF_ERROR(Resolve(options, problem));
  return std::make_unique<Pid>(problem, std::move(options));
}

}  // namespace loopwise
