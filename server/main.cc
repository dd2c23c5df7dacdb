// loopwise-server: puts the parts together, serves, and takes them apart in reverse.
#include <iostream>
#include <string>

#include "core/math/simd.h"
#include "core/status.h"
#include "server/jobs/job_service.h"
#include "server/jobs/store.h"
#include "server/log.h"
#include "server/options.h"
#include "server/process.h"
#include "server/rpc/handlers.h"
#include "server/rpc/health_check.h"
#include "server/rpc/metrics.h"

namespace loopwise {
namespace {

absl::Status PrepareFolders(Options& options) {
  if (options.is_private) {
    LOOPWISE_ASSIGN_OR_RETURN(const std::string folder, MakeTemporaryFolder());
    options.network.listen = {.socket_path = folder + "/socket"};
    if (options.data_dir.empty()) options.data_dir = folder;
  }
  options.sessions.directory = options.data_dir + "/sessions";
  options.jobs.directory = options.data_dir + "/jobs";
  return LockDataFolder(options.data_dir);
}

absl::Status Announce(const Options& options, const Address& address) {
  const Security& security = options.network.security;
  if (security.made_token || security.made_certificate) {
    LOOPWISE_ASSIGN_OR_RETURN(
        const std::string path,
        WriteConnectionFile(security, options.advertise.value_or(address.Dialable()),
                            options.data_dir));
    Log(LogLevel::kInfo, "clients need the secret file ", path,
        ": copy it (docker cp CONTAINER:", path,
        " .), and give it as the address, or in LOOPWISE_ADDRESS");
  }
  Log(LogLevel::kInfo, "loopwise-server " LOOPWISE_VERSION " serves ", address.ToString(), " from ",
      options.data_dir, ", at instruction level ", std::string(InstructionLevel()));
  std::cout << "listening on " << address.ToString() << '\n' << std::flush;
  return absl::OkStatus();
}

absl::Status Run(int argc, char** argv) {
  LOOPWISE_ASSIGN_OR_RETURN(Options options, ParseOptions(argc, argv));
  if (options.check_health) return CheckHealth(options.network.listen, options.security);
  PrepareProcess(options.sessions.max_memory_bytes);
  LOOPWISE_RETURN_IF_ERROR(Within("--", PinInstructionLevel(options.isa)));
  LOOPWISE_RETURN_IF_ERROR(PrepareFolders(options));
  if (options.salvage) {
    LOOPWISE_RETURN_IF_ERROR(Store::Salvage(options.sessions.directory));
    return jobs::Store::Salvage(options.jobs.directory);
  }
  LOOPWISE_ASSIGN_OR_RETURN(
      options.network.security,
      LoadSecurity(options.security, options.network.listen, options.data_dir));

  Counters counters;
  LOOPWISE_ASSIGN_OR_RETURN(const auto registry, Registry::Start(options.sessions, counters));
  const Maintenance maintenance(*registry, options.maintenance);
  JobService jobs(options.jobs);
  std::unique_ptr<MetricsPage> metrics;
  if (options.metrics) {
    LOOPWISE_ASSIGN_OR_RETURN(metrics,
                              MetricsPage::Start(*options.metrics, counters, *registry, jobs));
    Log(LogLevel::kInfo, "metrics are at http://", metrics->address().ToString(), "/metrics");
  }

  options.network.cores_are_busy = [&] { return jobs.counts().running > 0; };
  Router router;
  RegisterSessions(router, *registry);
  RegisterReflection(router);
  jobs.Register(router);
  LOOPWISE_ASSIGN_OR_RETURN(const auto network,
                            Network::Start(options.network, router, *registry, counters));
  LOOPWISE_RETURN_IF_ERROR(Announce(options, network->address()));
  WaitForStop(options.is_private);
  Log(LogLevel::kInfo, "stopping");
  return absl::OkStatus();
}

}  // namespace
}  // namespace loopwise

int main(int argc, char** argv) {
  const absl::Status status = loopwise::Run(argc, argv);
  if (!status.ok()) loopwise::Log(loopwise::LogLevel::kError, status.message());
  loopwise::Exit(status.ok() ? 0 : 1);
}
