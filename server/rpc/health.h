// grpc.health.v1.Health. It is answered on the network thread, so busy workers cannot starve it.
#pragma once

#include <memory>
#include <string_view>

#include "server/rpc/counted_call.h"

namespace loopwise {

inline constexpr std::string_view kHealthCheck = "/grpc.health.v1.Health/Check";
inline constexpr std::string_view kHealthWatch = "/grpc.health.v1.Health/Watch";

Task ServeHealth(std::unique_ptr<CountedCall> call);

}  // namespace loopwise
