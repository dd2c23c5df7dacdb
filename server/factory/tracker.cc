#include "server/factory/factory.h"

namespace loopwise {

BuiltController Build(const Problem& /*problem*/, v1::Tracker& /*options*/) {
  return absl::UnimplementedError("controller: Tracker is not built yet");
}

}  // namespace loopwise
