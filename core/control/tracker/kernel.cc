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
using Across = Vectors<kWidth, kTrackerLanes>;
template <int kOtherWidth>
using StepLanes = Step<kTrackerLanes, Across, Across, Vectors<kWidth, kTrackerLanes, kOtherWidth>>;

// The sizes come from the frame. The compiler may be told the number of inputs, if it is not 0.
template <int kInputs>
struct AnySizes {
  static HWY_INLINE TrackerLayout Of(const TrackerFrame& frame) {
    TrackerLayout layout = frame.layout;
    if constexpr (kInputs > 0) {
      layout.m = kInputs;
      layout.m_stride = TrackerLayout{.m = kInputs}.m_stride;
    }
    return layout;
  }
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
      Stepper step(Sizes::Of(frame), frame, lane);  // GCC keeps a const one in memory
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
  return lanes ? Entry<StepLanes<4>, Sizes, kTrackerLanes>::kKernel
               : Entry<StepOne<Sizes::kLayout.m_stride, 4>, Sizes, 1>::kKernel;
}

template <int kInputs, int kInputWidth, int kOtherWidth>
TrackerKernel General() {
  return Entry<StepOne<kInputWidth, kOtherWidth>, AnySizes<kInputs>, 1>::kKernel;
}

TrackerKernel Choose(const TrackerLayout& l, bool lanes, bool specialised) {
  // Loop counting would dominate the step of the smallest plants.
  if constexpr (kWidth > 1) {
    if (specialised && l.memory == kDefaultMemory && l.rollout == kDefaultMemory && !l.moves) {
      if (l.n == 1 && l.m == 1) return Specialised<1, 1>(lanes);
      if (l.n == 2 && l.m == 1) return Specialised<2, 1>(lanes);
      if (l.n == 2 && l.m == 2) return Specialised<2, 2>(lanes);
      if (l.n == 3 && l.m == 1) return Specialised<3, 1>(lanes);
      if (l.n == 4 && l.m == 2) return Specialised<4, 2>(lanes);
    }
  }
  if constexpr (kWidth > 1) {
    if (lanes && l.small) return Entry<StepLanes<4>, AnySizes<0>, kTrackerLanes>::kKernel;
    if (lanes) return Entry<StepLanes<8>, AnySizes<0>, kTrackerLanes>::kKernel;
    if (l.m == 1) return l.small ? General<1, 1, 4>() : General<1, 1, 8>();
    if (l.m == 2) return l.small ? General<2, 2, 4>() : General<2, 2, 8>();
    if (l.small) return General<0, 4, 4>();
    if (l.m == 3) return General<3, 4, 8>();
    if (l.m == 4) return General<4, 4, 8>();
  }
  return General<0, 8, 8>();
}

// Off the usual path, vectors that fit every layout will do.
using StepPlain = StepOne<1, 4>;

void Replay(const TrackerFrame& frame) { StepPlain(frame.layout, frame, 0).Replay(); }

bool Descend(const TrackerFrame& frame) { return StepPlain(frame.layout, frame, 0).Descend() != 0; }

double StepSize(const TrackerFrame& frame) {
  return hn::GetLane(StepPlain(frame.layout, frame, 0).StepSize());
}

void Settle(const TrackerFrame& frame) { StepPlain(frame.layout, frame, 0).Settle(); }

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

double StepSizeOne(const TrackerFrame& frame) { return LOOPWISE_DISPATCH(StepSize)(frame); }

void SettleOne(const TrackerFrame& frame) { LOOPWISE_DISPATCH(Settle)(frame); }

}  // namespace loopwise
#endif  // HWY_ONCE
