#include "server/factory/factory.h"

namespace loopwise {

BuiltController Build(const Problem& /*problem*/, v1::Lqr& /*options*/) {
  return absl::UnimplementedError("controller: Lqr is not built yet");
}

BuiltController Build(const Problem& /*problem*/, v1::HInfinity& /*options*/) {
  return absl::UnimplementedError("controller: HInfinity is not built yet");
}

BuiltController Build(const Problem& /*problem*/, v1::Pid& /*options*/) {
  return absl::UnimplementedError("controller: Pid is not built yet");
}

}  // namespace loopwise
