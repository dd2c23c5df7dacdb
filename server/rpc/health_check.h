// The client side of `loopwise-server --check_health`, for an image that holds no other client.
#pragma once

#include "absl/status/status.h"
#include "server/rpc/address.h"
#include "server/rpc/security.h"

namespace loopwise {

absl::Status CheckHealth(const Address& listen, const SecurityOptions& security);

}  // namespace loopwise
