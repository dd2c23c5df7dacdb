// Runs a check at each instruction level that this processor has.
#pragma once

#include <gtest/gtest.h>

#include "core/math/simd.h"

namespace loopwise {

template <typename Check>
void AtEveryLevel(Check&& check) {
  for (const char* level : {"baseline", "neon", "avx2", "avx512"}) {
    SCOPED_TRACE(level);
    if (PinInstructionLevel(level).ok()) check();
  }
  ASSERT_TRUE(PinInstructionLevel("auto").ok());
}

}  // namespace loopwise
