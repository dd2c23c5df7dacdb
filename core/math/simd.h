// Which vector instructions core uses. The choice is made at run time, so one binary runs anywhere.
//
// Results are the same bits at one level, and differ by rounding between levels.
#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"

namespace loopwise {

enum class SimdLevel : uint8_t { kBaseline, kNeon, kAvx2, kAvx512 };

// The level in use: the best that this processor has, unless another was pinned.
SimdLevel CurrentSimdLevel();
// Its name: "baseline", "neon", "avx2" or "avx512".
std::string_view InstructionLevel();

// Takes one of those names, or "auto" for the best. Call it before any controller is built.
absl::Status PinInstructionLevel(std::string_view name);

}  // namespace loopwise
