#include "server/factory/classic.h"

#include <utility>

#include "core/control/lqg.h"
#include "core/control/lqr.h"
#include "core/control/online_lqr.h"
#include "core/status.h"
#include "server/factory/convert.h"
#include "server/factory/factory.h"
#include "server/factory/identification.h"

namespace loopwise {
namespace {

absl::StatusOr<Exosystem> ToExosystem(const v1::Exosystem& message) {
  Exosystem exosystem;
  LOOPWISE_ASSIGN_OR_RETURN(exosystem.S, ToMatrix(message.s(), "exosystem.S"));
  LOOPWISE_ASSIGN_OR_RETURN(exosystem.F, ToMatrix(message.f(), "exosystem.F"));
  return exosystem;
}

// Lqr and HInfinity give their model, or the means to identify one, in the same fields.
template <typename Message>
BuiltController BuildLinear(const Problem& problem, Message& message, LinearOptions options) {
  LOOPWISE_ASSIGN_OR_RETURN(options.exosystem, ToExosystem(message.exosystem()));
  LOOPWISE_ASSIGN_OR_RETURN(const Matrix A, ToMatrix(message.a(), "A"));
  LOOPWISE_ASSIGN_OR_RETURN(const Matrix B, ToMatrix(message.b(), "B"));
  LOOPWISE_ASSIGN_OR_RETURN(const Matrix gain, ToMatrix(message.gain(), "gain"));
  if (A.size() + B.size() > 0) {
    if (gain.size() > 0 || message.identification().ByteSizeLong() > 0) {
      return Invalid(gain.size() > 0 ? "gain" : "identification",
                     ": it has no use when A and B are given; leave out one or the other");
    }
    return MakeLinear(problem, A, B, std::move(options));
  }
  if (gain.size() == 0) {
    return Invalid("A: give the model as A and B, or a stabilising gain to identify it under");
  }
  LOOPWISE_ASSIGN_OR_RETURN(const IdentificationOptions identification,
                            ToIdentification(problem, *message.mutable_identification()));
  return MakeCertaintyEquivalent(problem, gain, identification, std::move(options));
}

}  // namespace

BuiltController Build(const Problem& problem, v1::Lqr& options) {
  LinearOptions linear;
  if (options.has_disturbance_decay()) linear.disturbance_decay = options.disturbance_decay();
  return BuildLinear(problem, options, std::move(linear));
}

BuiltController Build(const Problem& problem, v1::HInfinity& options) {
  Robustness robustness;
  if (options.has_level()) robustness.level = options.level();
  if (options.has_margin()) robustness.margin = options.margin();
  options.set_margin(robustness.margin);
  return BuildLinear(problem, options, {.robustness = robustness});
}

BuiltController Build(const Problem& problem, v1::Lqg& options) {
  LqgOptions lqg;
  LOOPWISE_ASSIGN_OR_RETURN(lqg.A, ToMatrix(options.a(), "A"));
  LOOPWISE_ASSIGN_OR_RETURN(lqg.B, ToMatrix(options.b(), "B"));
  LOOPWISE_ASSIGN_OR_RETURN(lqg.C, ToMatrix(options.c(), "C"));
  LOOPWISE_ASSIGN_OR_RETURN(lqg.W, ToMatrix(options.w(), "W"));
  LOOPWISE_ASSIGN_OR_RETURN(lqg.V, ToMatrix(options.v(), "V"));
  LOOPWISE_ASSIGN_OR_RETURN(lqg.exosystem, ToExosystem(options.exosystem()));
  return MakeLqg(problem, std::move(lqg));
}

BuiltController Build(const Problem& problem, v1::OnlineLqr& options) {
  OnlineLqrOptions online;
  LOOPWISE_ASSIGN_OR_RETURN(online.gain, ToMatrix(options.gain(), "gain"));
  if (options.has_dither_decay()) online.dither_decay = options.dither_decay();
  options.set_dither_decay(online.dither_decay);
  return MakeOnlineLqr(problem, std::move(online));
}

PidOptions ToPidOptions(const v1::Pid& message) {
  return {.kp = ToVector(message.kp()),
          .ki = ToVector(message.ki()),
          .kd = ToVector(message.kd()),
          .setpoint_weight = ToVector(message.setpoint_weight()),
          .derivative_filter = ToVector(message.derivative_filter())};
}

BuiltController Build(const Problem& problem, v1::Pid& options) {
  return MakePid(problem, ToPidOptions(options));
}

}  // namespace loopwise
