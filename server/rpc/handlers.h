// The methods that go through the router. Steps and health do not: see serve.cc.
#pragma once

#include <string_view>

#include "server/rpc/router.h"

namespace loopwise {

class Registry;

void RegisterSessions(Router& router, Registry& registry);
void RegisterReflection(Router& router);

// Whether health and reflection know a service by this name.
bool HasService(std::string_view name);

}  // namespace loopwise
