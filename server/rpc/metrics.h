// The Prometheus page. It holds counts only: no names, readings or secrets.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "server/counters.h"
#include "server/rpc/address.h"

namespace loopwise {

class JobService;
class Registry;

class MetricsPage {
 public:
  static absl::StatusOr<std::unique_ptr<MetricsPage>> Start(const Address& address,
                                                            const Counters& counters,
                                                            Registry& registry,
                                                            const JobService& jobs);
  virtual ~MetricsPage() = default;

  // With the port that was chosen.
  virtual Address address() const = 0;
};

}  // namespace loopwise
