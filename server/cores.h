// How many cores the server may keep busy.
#pragma once

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <thread>

namespace loopwise {

// Those that it may run on, within its container's quota. Going over that would stall live loops.
inline int UsableCores() {
  cpu_set_t allowed;
  int cores = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                  ? CPU_COUNT(&allowed)
                  : static_cast<int>(std::thread::hardware_concurrency());
  if (long quota = 0, period = 0; std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period) {
    cores = static_cast<int>(std::min<long>(cores, quota / period));
  }
  return std::max(cores, 1);
}

}  // namespace loopwise
