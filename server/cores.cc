#include "server/cores.h"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

namespace loopwise {
namespace {

// A group without a quota has "max" under v2, and −1 under v1.
std::optional<double> QuotaOf(const std::filesystem::path& group) {
  double quota = 0, period = 0;
  const bool read = std::ifstream(group / "cpu.max") >> quota >> period ||
                    (std::ifstream(group / "cpu.cfs_quota_us") >> quota &&
                     std::ifstream(group / "cpu.cfs_period_us") >> period);
  return read && quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

}  // namespace

std::optional<double> CpuQuota(const std::filesystem::path& root) {
  std::optional<double> tightest;
  std::ifstream groups(root / "proc/self/cgroup");
  // A line is "number:controllers:path", and v2 names no controllers; see cgroups(7).
  for (std::string line; std::getline(groups, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() < 3) continue;
    const bool v2 = fields[1].empty();
    if (!v2 && !absl::StrContains("," + fields[1] + ",", ",cpu,")) continue;
    const std::filesystem::path mount = root / (v2 ? "sys/fs/cgroup" : "sys/fs/cgroup/cpu");
    // A container may see its own group at the mount, whatever the path says.
    for (auto path = std::filesystem::path(fields[2]).relative_path();; path = path.parent_path()) {
      if (const auto quota = QuotaOf(mount / path)) {
        tightest = std::min(*quota, tightest.value_or(*quota));
      }
      if (path.empty()) break;
    }
  }
  return tightest;
}

int UsableCores() {
  cpu_set_t allowed;
  const double cores = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                           ? CPU_COUNT(&allowed)
                           : static_cast<int>(std::thread::hardware_concurrency());
  return std::max(static_cast<int>(std::min(cores, CpuQuota().value_or(cores))), 1);
}

}  // namespace loopwise
