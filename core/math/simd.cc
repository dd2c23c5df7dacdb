#include "core/math/simd.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <string>

#include "core/status.h"
#include "hwy/targets.h"

namespace loopwise {
namespace {

constexpr std::array<std::string_view, 3> kNames = {"baseline", "avx2", "avx512"};

SimdLevel BestLevel() {
  const int64_t targets = hwy::SupportedTargets();
  if ((targets & HWY_AVX3) != 0) return SimdLevel::kAvx512;
  return (targets & HWY_AVX2) != 0 ? SimdLevel::kAvx2 : SimdLevel::kBaseline;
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
    return Invalid("isa: \"", std::string(name), "\" is not auto, baseline, avx2 or avx512");
  }
  const auto level = static_cast<SimdLevel>(found - kNames.begin());
  if (level > best) {
    return Invalid("isa: this processor lacks ", std::string(name), "; its best is ",
                   std::string(Name(best)));
  }
  Level().store(level, std::memory_order_relaxed);
  return absl::OkStatus();
}

}  // namespace loopwise
