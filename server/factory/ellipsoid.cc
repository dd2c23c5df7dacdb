#include "server/factory/factory.h"

namespace loopwise {

BuiltController Build(const Problem& /*problem*/, v1::Ellipsoid& /*options*/) {
  return absl::UnimplementedError("controller: Ellipsoid is not built yet");
}

}  // namespace loopwise
