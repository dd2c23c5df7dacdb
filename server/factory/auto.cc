#include "server/factory/factory.h"

namespace loopwise {

BuiltController Build(const Problem& /*problem*/, v1::Auto& /*options*/) {
  return absl::UnimplementedError("controller: Auto is not built yet");
}

}  // namespace loopwise
