#include "server/factory/classic.h"

#include "server/factory/convert.h"
#include "server/factory/factory.h"

namespace loopwise {

BuiltController Build(const Problem& /*problem*/, v1::Lqr& /*options*/) {
  return absl::UnimplementedError("controller: Lqr is not built yet");
}

BuiltController Build(const Problem& /*problem*/, v1::HInfinity& /*options*/) {
  return absl::UnimplementedError("controller: HInfinity is not built yet");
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
