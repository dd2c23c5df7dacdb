// The gRPC server: its port, its settings, and the threads that run its completion queues.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "server/counters.h"
#include "server/rpc/address.h"
#include "server/rpc/router.h"
#include "server/rpc/security.h"

namespace loopwise {

class Registry;

class Network {
 public:
  struct Options {
    Address listen;
    Security security;
    int threads = 0;  // 0: one for every four cores
    int64_t max_streams = 0;
    std::chrono::microseconds poll{};
    // Whether jobs fill the cores. Polling would then hand them time slices. It must not block.
    std::function<bool()> cores_are_busy;
  };

  static absl::StatusOr<std::unique_ptr<Network>> Start(const Options& options,
                                                        const Router& router, Registry& registry,
                                                        Counters& counters);
  // Cancels the open calls, and waits for their handlers.
  ~Network();

  // With the port that was chosen.
  const Address& address() const { return address_; }

 private:
  struct Parts;

  Network();

  Address address_;
  std::unique_ptr<Parts> parts_;
};

}  // namespace loopwise
