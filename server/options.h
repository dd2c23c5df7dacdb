// The server's settings, from its flags and its environment.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "server/jobs/job_service.h"
#include "server/rpc/network.h"
#include "server/rpc/security.h"
#include "server/sessions/maintenance.h"
#include "server/sessions/registry.h"

namespace loopwise {

// The parts that depend on the data folder are left for the caller to fill in.
struct Options {
  bool check_health = false;
  bool salvage = false;
  bool is_private = false;
  std::string data_dir;  // empty only for a private server that keeps nothing
  std::string isa;
  std::optional<Address> advertise;
  std::optional<Address> metrics;
  SecurityOptions security;
  Network::Options network;
  Registry::Options sessions;
  Maintenance::Options maintenance;
  JobService::Options jobs;
};

// A flag outranks its variable, LOOPWISE_<FLAG>. This also sets the log level.
absl::StatusOr<Options> ParseOptions(int argc, char** argv);

}  // namespace loopwise
