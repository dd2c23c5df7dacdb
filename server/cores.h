// How many cores the server may keep busy.
#pragma once

#include <filesystem>
#include <optional>

namespace loopwise {

// Those that it may run on, within its CPU quota. Going over that would stall live loops.
int UsableCores();

// The tightest quota, in cores, of this process's control group and those above it, under cgroup
// v1 or v2. `root` holds proc/ and sys/.
std::optional<double> CpuQuota(const std::filesystem::path& root = "/");

}  // namespace loopwise
