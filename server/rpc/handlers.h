// The methods that go through the router. Steps do not: see call.cc.
#pragma once

#include "server/rpc/router.h"

namespace loopwise {

class Registry;

void RegisterSessions(Router& router, Registry& registry);
void RegisterHealthAndReflection(Router& router);

}  // namespace loopwise
