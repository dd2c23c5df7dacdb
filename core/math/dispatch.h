// For a source file that Highway compiles once per instruction level; gemm.cc shows the pattern.
//
// Include this, and every other ordinary header, before hwy/foreach_target.h. Only code between
// HWY_BEFORE_NAMESPACE and HWY_AFTER_NAMESPACE gets a level's instructions, and all of it must be
// inside HWY_NAMESPACE. Shared inline code, such as Eigen's, then exists at the baseline alone, and
// the linker cannot pick a copy that the processor lacks.
#pragma once

#include "core/math/simd.h"

#define HWY_DISABLED_TARGETS (~(HWY_SCALAR | HWY_EMU128 | HWY_AVX2 | HWY_AVX3))

// The number of doubles in a vector at the level being compiled.
#define LOOPWISE_VECTOR_WIDTH (HWY_TARGET == HWY_AVX3 ? 8 : HWY_TARGET == HWY_AVX2 ? 4 : 1)

// A pointer to the current level's version of `function`.
#define LOOPWISE_DISPATCH(function)                                   \
  ::loopwise::ChooseByLevel<decltype(HWY_CHOOSE_FALLBACK(function))>( \
      HWY_CHOOSE_FALLBACK(function), HWY_CHOOSE_AVX2(function), HWY_CHOOSE_AVX3(function))

namespace loopwise {

template <typename Pointer>
Pointer ChooseByLevel(Pointer baseline, Pointer avx2, Pointer avx512) {
  const SimdLevel level = CurrentSimdLevel();
  if (level == SimdLevel::kAvx512 && avx512 != nullptr) return avx512;
  return level >= SimdLevel::kAvx2 && avx2 != nullptr ? avx2 : baseline;
}

}  // namespace loopwise
