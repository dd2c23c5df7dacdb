#include "core/control/tracker/kernel.h"

#include <algorithm>
#include <cstddef>

#include "core/math/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/control/tracker/kernel.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace loopwise::HWY_NAMESPACE {
namespace {

#include "core/control/tracker/kernel-inl.h"

constexpr int kWidth = LOOPWISE_VECTOR_WIDTH;

template <int kInputWidth, int kOtherWidth>
using StepOne = Step<1, Vectors<1, 1>, Vectors<std::min(kInputWidth, kWidth), 1>,
                     Vectors<std::min(kOtherWidth, kWidth), 1>>;
using Across = Vectors<kWidth, kLanes>;
using StepLanes = Step<kLanes, Across, Across, Across>;

// The sizes come from the frame.
struct AnySizes {
  static HWY_INLINE const TrackerLayout& Of(const TrackerFrame& frame) { return frame.layout; }
};

template <int kStates, int kInputs>
struct FixedSizes {
  static constexpr TrackerLayout kLayout{kStates, kInputs, kDefaultMemory, kDefaultMemory, false};
  static HWY_INLINE const TrackerLayout& Of(const TrackerFrame& /*frame*/) { return kLayout; }
};

// Runs `Stepper` over kCount trackers, a vector of them at a time.
template <typename Stepper, typename Sizes, int kCount>
struct Entry {
  static void Act(const TrackerFrame& frame, const double* y, const double* r,
                  const double* previous_u, double* u) {
#pragma GCC unroll 1
    for (int lane = 0; lane < kCount; lane += kWidth) {
      Stepper(Sizes::Of(frame), frame, lane)
          .Act({y + lane}, {r + lane}, {previous_u + lane}, {u + lane});
    }
  }
  static uint32_t Learn(const TrackerFrame& frame) {
    uint32_t unsafe = 0;
#pragma GCC unroll 1
    for (int lane = 0; lane < kCount; lane += kWidth) {
      const Stepper step(Sizes::Of(frame), frame, lane);
      step.Replay();
      unsafe |= step.Descend() << lane;
    }
    return unsafe;
  }
  static constexpr TrackerKernel kKernel = {Act, Learn};
};

template <int kStates, int kInputs>
TrackerKernel Specialised(bool lanes) {
  using Sizes = FixedSizes<kStates, kInputs>;
  return lanes ? Entry<StepLanes, Sizes, kLanes>::kKernel
               : Entry<StepOne<Sizes::kLayout.m_stride, 4>, Sizes, 1>::kKernel;
}

template <int kOtherWidth>
TrackerKernel General(int m_stride) {
  if (m_stride == 1) return Entry<StepOne<1, kOtherWidth>, AnySizes, 1>::kKernel;
  if (m_stride == 2) return Entry<StepOne<2, kOtherWidth>, AnySizes, 1>::kKernel;
  if (m_stride == 4) return Entry<StepOne<4, kOtherWidth>, AnySizes, 1>::kKernel;
  return Entry<StepOne<kOtherWidth, kOtherWidth>, AnySizes, 1>::kKernel;
}

TrackerKernel Choose(const TrackerLayout& l, bool lanes, bool specialised) {
  // Loop counting would dominate the step of the smallest plants.
  if constexpr (kWidth > 1) {
    if (specialised && l.memory == kDefaultMemory && l.rollout == kDefaultMemory && !l.moves) {
      if (l.n == 1 && l.m == 1) return Specialised<1, 1>(lanes);
      if (l.n == 2 && l.m == 1) return Specialised<2, 1>(lanes);
      if (l.n == 2 && l.m == 2) return Specialised<2, 2>(lanes);
      if (l.n == 3 && l.m == 1) return Specialised<3, 1>(lanes);
      if (l.n == 3 && l.m == 2) return Specialised<3, 2>(lanes);
      if (l.n == 4 && l.m == 1) return Specialised<4, 1>(lanes);
      if (l.n == 4 && l.m == 2) return Specialised<4, 2>(lanes);
    }
  }
  if (lanes) return Entry<StepLanes, AnySizes, kLanes>::kKernel;
  return l.small ? General<4>(l.m_stride) : General<8>(l.m_stride);
}

// Off the usual path, vectors that fit every layout will do.
using StepPlain = StepOne<1, 4>;

void Replay(const TrackerFrame& frame) { StepPlain(frame.layout, frame, 0).Replay(); }

bool Descend(const TrackerFrame& frame) { return StepPlain(frame.layout, frame, 0).Descend() != 0; }

void Settle(const TrackerFrame& frame) {
  if (frame.layout.m_stride >= 4) return StepOne<4, 4>(frame.layout, frame, 0).Settle();
  StepPlain(frame.layout, frame, 0).Settle();
}

}  // namespace
}  // namespace loopwise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace loopwise {

TrackerKernel KernelForOne(const TrackerLayout& layout, bool specialised) {
  return LOOPWISE_DISPATCH(Choose)(layout, false, specialised);
}

TrackerKernel KernelForLanes(const TrackerLayout& layout) {
  return LOOPWISE_DISPATCH(Choose)(layout, true, true);
}

void ReplayOne(const TrackerFrame& frame) { LOOPWISE_DISPATCH(Replay)(frame); }

bool DescendOne(const TrackerFrame& frame) { return LOOPWISE_DISPATCH(Descend)(frame); }

void SettleOne(const TrackerFrame& frame) { LOOPWISE_DISPATCH(Settle)(frame); }

}  // namespace loopwise
#endif  // HWY_ONCE
