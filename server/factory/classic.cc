#include "core/control/pid.h"
#include "server/factory/convert.h"
#include "server/factory/factory.h"

namespace loopwise {

BuiltController Build(const Problem& /*problem*/, v1::Lqr& /*options*/) {
  return absl::UnimplementedError("controller: Lqr is not built yet");
}

BuiltController Build(const Problem& /*problem*/, v1::HInfinity& /*options*/) {
  return absl::UnimplementedError("controller: HInfinity is not built yet");
}

BuiltController Build(const Problem& problem, v1::Pid& options) {
  return MakePid(problem, {.kp = ToVector(options.kp()),
                           .ki = ToVector(options.ki()),
                           .kd = ToVector(options.kd()),
                           .setpoint_weight = ToVector(options.setpoint_weight()),
                           .derivative_filter = ToVector(options.derivative_filter())});
}

}  // namespace loopwise
