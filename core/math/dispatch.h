// For a source file that Highway compiles once per instruction level; gemm.cc shows the pattern.
//
// Include this, and every other ordinary header, before hwy/foreach_target.h. Only code between
// HWY_BEFORE_NAMESPACE and HWY_AFTER_NAMESPACE gets a level's instructions, and all of it must be
// inside HWY_NAMESPACE. Shared inline code, such as Eigen's, then exists at the baseline alone, and
// the linker cannot pick a copy that the processor lacks.
#pragma once

#include "core/math/simd.h"

// HWY_BASELINE_NEON is the NEON that the compiler may assume. Later releases of Highway have
// others, which need cryptographic instructions that a Raspberry Pi 4 lacks.
#define HWY_DISABLED_TARGETS (~(HWY_SCALAR | HWY_EMU128 | HWY_BASELINE_NEON | HWY_AVX2 | HWY_AVX3))
// Highway would otherwise leave out the baseline level where every processor has a better one.
#define HWY_COMPILE_ALL_ATTAINABLE

// The number of doubles in a vector at the level being compiled.
#define LOOPWISE_VECTOR_WIDTH             \
  (HWY_TARGET == HWY_AVX3             ? 8 \
   : HWY_TARGET == HWY_AVX2           ? 4 \
   : (HWY_TARGET & HWY_BASELINE_NEON) ? 2 \
                                      : 1)

// A pointer to the current level's version of `function`. On ARM64, Highway's static target is
// NEON.
#define LOOPWISE_DISPATCH(function)                                                             \
  ::loopwise::ChooseByLevel<decltype(HWY_CHOOSE_FALLBACK(function))>(                           \
      HWY_CHOOSE_FALLBACK(function), &HWY_STATIC_DISPATCH(function), HWY_CHOOSE_AVX2(function), \
      HWY_CHOOSE_AVX3(function))

namespace loopwise {

template <typename Pointer>
Pointer ChooseByLevel(Pointer baseline, Pointer neon, Pointer avx2, Pointer avx512) {
  const SimdLevel level = CurrentSimdLevel();
  if (level == SimdLevel::kAvx512 && avx512 != nullptr) return avx512;
  if (level >= SimdLevel::kAvx2 && avx2 != nullptr) return avx2;
  return level == SimdLevel::kNeon ? neon : baseline;
}

}  // namespace loopwise
