#include "core/math/simd.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <string>

#include "core/status.h"

namespace loopwise {
namespace {

constexpr std::array<std::string_view, 4> kNames = {"baseline", "neon", "avx2", "avx512"};

// Highway's own test is in its shared library, which takes milliseconds to load. These are the
// features that arithmetic on doubles needs at its AVX2 and AVX3 targets.
bool ProcessorHas(SimdLevel level) {
#if defined(__x86_64__)
  __builtin_cpu_init();
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  if (level == SimdLevel::kAvx2) return avx2;
  if (level == SimdLevel::kAvx512) return avx2 && avx512;
#elif defined(__aarch64__)
  if (level == SimdLevel::kNeon) return true;
#endif
  return level == SimdLevel::kBaseline;
}

SimdLevel BestLevel() {
  for (const SimdLevel level : {SimdLevel::kAvx512, SimdLevel::kAvx2, SimdLevel::kNeon}) {
    if (ProcessorHas(level)) return level;
  }
  return SimdLevel::kBaseline;
}

std::atomic<SimdLevel>& Level() {
  static std::atomic<SimdLevel> level = BestLevel();
  return level;
}

std::string_view Name(SimdLevel level) { return kNames[static_cast<size_t>(level)]; }

}  // namespace

SimdLevel CurrentSimdLevel() { return Level().load(std::memory_order_relaxed); }

std::string_view InstructionLevel() { return Name(CurrentSimdLevel()); }

absl::Status PinInstructionLevel(std::string_view name) {
  const SimdLevel best = BestLevel();
  const auto* const found = std::ranges::find(kNames, name == "auto" ? Name(best) : name);
  if (found == kNames.end()) {
    return Invalid("isa: \"", std::string(name), "\" is not auto, baseline, neon, avx2 or avx512");
  }
  const auto level = static_cast<SimdLevel>(found - kNames.begin());
  if (!ProcessorHas(level)) {
    return Invalid("isa: this processor lacks ", std::string(name), "; its best is ",
                   std::string(Name(best)));
  }
  Level().store(level, std::memory_order_relaxed);
  return absl::OkStatus();
}

}  // namespace loopwise
