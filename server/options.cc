#include "server/options.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string_view>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/reflection.h"
#include "absl/flags/usage.h"
#include "absl/flags/usage_config.h"
#include "absl/strings/ascii.h"
#include "core/status.h"
#include "server/log.h"

ABSL_FLAG(std::string, listen, "127.0.0.1:50051",
          "HOST:PORT or unix:PATH. Port 0 picks a free one.");
ABSL_FLAG(std::string, data_dir, "",
          "Where sessions and jobs are kept (default: ./loopwise-data).");
ABSL_FLAG(bool, private, false,
          "Serve only the parent process, on a socket in a temporary folder, until it exits or "
          "closes standard input. Without --data_dir nothing is kept.");
ABSL_FLAG(bool, check_health, false,
          "Ask the server that these flags describe, and exit 0 if it serves.");
ABSL_FLAG(bool, salvage, false,
          "Keep what can still be read of a damaged data folder, beside a copy of it, and exit.");

ABSL_FLAG(bool, secure, false, "Demand TLS and a token on loopback too.");
ABSL_FLAG(std::string, tls_cert, "", "A PEM file with the server's certificate chain.");
ABSL_FLAG(std::string, tls_key, "", "A PEM file with its private key.");
ABSL_FLAG(std::string, tls_client_ca, "",
          "A PEM file with the authority of clients' certificates.");
ABSL_FLAG(std::string, token_file, "", "A file with the token that clients must send.");
ABSL_FLAG(std::string, advertise, "", "The HOST:PORT to write in connection.json.");

ABSL_FLAG(int64_t, max_sessions, 50'000, "Sessions and fleets in memory at once.");
ABSL_FLAG(int64_t, max_stored_sessions, 500'000, "Sessions and fleets in all.");
ABSL_FLAG(int64_t, max_streams, 20'000, "Streams and other calls open at once.");
ABSL_FLAG(int64_t, max_memory_mb, 4096, "Memory for sessions, in MiB.");
ABSL_FLAG(int64_t, max_disk_mb, 16'384, "Disk for sessions, in MiB.");
ABSL_FLAG(int64_t, max_job_disk_mb, 16'384, "Disk for jobs, in MiB.");
ABSL_FLAG(int64_t, history_mb, 256, "History kept for each session, in MiB.");
ABSL_FLAG(double, idle_seconds, 300, "Time without a step before a session leaves memory.");
ABSL_FLAG(double, retention_days, 7, "Time without a step before an unnamed session is deleted.");
ABSL_FLAG(int, job_retention_days, 90, "Time before a finished job is deleted.");

ABSL_FLAG(int, job_workers, 0, "Threads that run jobs (default: one for each core).");
ABSL_FLAG(int, network_threads, 0, "Threads that take steps (default: one for every four cores).");
ABSL_FLAG(int, poll_us, 250, "How long to poll for a step from a client that steps that fast.");
ABSL_FLAG(std::string, isa, "auto", "The instruction level: auto, baseline, neon, avx2 or avx512.");
ABSL_FLAG(std::string, metrics, "", "The HOST:PORT of the Prometheus page (default: none).");
ABSL_FLAG(std::string, log_level, "",
          "info, warning or error (default: info; warning if private).");

namespace loopwise {
namespace {

// A private server inherits its user's environment, where these would describe another server.
constexpr std::array<std::string_view, 11> kNotForPrivate = {
    "listen",     "data_dir",  "secure",  "tls_cert",     "tls_key", "tls_client_ca",
    "token_file", "advertise", "metrics", "check_health", "salvage"};

absl::Status ReadEnvironment(bool is_private) {
  for (const auto& [name, flag] : absl::GetAllFlags()) {
    const std::string variable = "LOOPWISE_" + absl::AsciiStrToUpper(name);
    const char* value = std::getenv(variable.c_str());
    if (value == nullptr || *value == 0) continue;
    if (is_private && std::ranges::count(kNotForPrivate, std::string(name)) > 0) continue;
    if (std::string error; !flag->ParseFrom(value, &error)) return Invalid(variable, ": ", error);
  }
  return absl::OkStatus();
}

// Reads flags, and remembers the first that is out of range.
class Reader {
 public:
  template <typename T>
  T Number(const absl::Flag<T>& flag, int low, int high = 1'000'000'000) {
    const T value = absl::GetFlag(flag);
    if (value >= low && value <= high) return value;
    status.Update(Invalid("--", absl::GetFlagReflectionHandle(flag).Name(), ": ", value,
                          " is outside [", low, ", ", high, "]"));
    return low;
  }

  std::optional<Address> Place(const absl::Flag<std::string>& flag, const char* name) {
    const std::string text = absl::GetFlag(flag);
    if (text.empty()) return std::nullopt;
    const auto address = Address::Parse(text, name);
    status.Update(address.status());
    return address.value_or(Address());
  }

  absl::Status status;
};

absl::Status ApplyLogLevel(bool is_private) {
  constexpr std::array<std::string_view, 3> kLevels = {"info", "warning", "error"};
  std::string name = absl::GetFlag(FLAGS_log_level);
  if (name.empty()) name = is_private ? "warning" : "info";
  const auto* level = std::ranges::find(kLevels, name);
  if (level == kLevels.end()) return Invalid("--log_level: give info, warning or error");
  SetLogLevel(static_cast<LogLevel>(level - kLevels.begin()));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Options> ParseOptions(int argc, char** argv) {
  absl::SetProgramUsageMessage(
      "hosts learning controllers. Each flag may also be set as LOOPWISE_<FLAG>.");
  absl::SetFlagsUsageConfig(
      {.contains_help_flags =
           [](absl::string_view file) {
             return file.find("options.cc") != absl::string_view::npos;
           },
       .version_string = [] { return "loopwise-server " LOOPWISE_VERSION "\n"; },
       .normalize_filename =
           [](absl::string_view file) { return std::string(file.substr(file.rfind('/') + 1)); }});
  if (const auto words = absl::ParseCommandLine(argc, argv); words.size() > 1) {
    return Invalid("'", words[1], "' is not a flag; see --help");
  }
  LOOPWISE_RETURN_IF_ERROR(ReadEnvironment(absl::GetFlag(FLAGS_private)));
  absl::ParseCommandLine(argc, argv);  // again, to outrank the environment

  Options options;
  Reader read;
  options.check_health = absl::GetFlag(FLAGS_check_health);
  options.salvage = absl::GetFlag(FLAGS_salvage);
  options.is_private = absl::GetFlag(FLAGS_private);
  options.data_dir = absl::GetFlag(FLAGS_data_dir);
  if (options.data_dir.empty() && !options.is_private) options.data_dir = "loopwise-data";
  options.isa = absl::GetFlag(FLAGS_isa);
  options.advertise = read.Place(FLAGS_advertise, "--advertise");
  options.metrics = read.Place(FLAGS_metrics, "--metrics");
  options.security = {.secure = absl::GetFlag(FLAGS_secure),
                      .tls_cert = absl::GetFlag(FLAGS_tls_cert),
                      .tls_key = absl::GetFlag(FLAGS_tls_key),
                      .tls_client_ca = absl::GetFlag(FLAGS_tls_client_ca),
                      .token_file = absl::GetFlag(FLAGS_token_file)};
  LOOPWISE_ASSIGN_OR_RETURN(options.network.listen,
                            Address::Parse(absl::GetFlag(FLAGS_listen), "--listen"));
  options.network.threads = read.Number(FLAGS_network_threads, 0, 256);
  options.network.max_streams = read.Number(FLAGS_max_streams, 1);
  options.network.poll = std::chrono::microseconds(read.Number(FLAGS_poll_us, 0, 100'000));
  options.maintenance = {.idle = std::chrono::duration<double>(read.Number(FLAGS_idle_seconds, 0)),
                         .retention = read.Number(FLAGS_retention_days, 0) * std::chrono::days(1),
                         .history_bytes = read.Number(FLAGS_history_mb, 1) << 20,
                         .max_disk_bytes = read.Number(FLAGS_max_disk_mb, 64) << 20};
  options.sessions = {
      .durable = !options.data_dir.empty(),
      .max_sessions = read.Number(FLAGS_max_sessions, 1),
      .max_stored_sessions = read.Number(FLAGS_max_stored_sessions, 1),
      .max_memory_bytes = read.Number(FLAGS_max_memory_mb, 1) << 20,
      .max_checkpoint_bytes = options.maintenance.max_disk_bytes / Maintenance::kDiskShares};
  options.jobs.workers = read.Number(FLAGS_job_workers, 0, 4096);
  options.jobs.retention_days = read.Number(FLAGS_job_retention_days, 1, 100'000);
  options.jobs.max_disk_bytes = read.Number(FLAGS_max_job_disk_mb, 1) << 20;
  LOOPWISE_RETURN_IF_ERROR(read.status);
  LOOPWISE_RETURN_IF_ERROR(ApplyLogLevel(options.is_private));
  return options;
}

}  // namespace loopwise
