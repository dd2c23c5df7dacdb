#include "core/control/tracker/kernel.h"

#include <algorithm>
#include <cstddef>
#include <cstdlib>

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

template <typename Sizes, int kInputWidth, int kOtherWidth>
using StepOne = Step<Sizes, 1, Vectors<1, 1>, Vectors<std::min(kInputWidth, kWidth), 1>,
                     Vectors<std::min(kOtherWidth, kWidth), 1>>;
using Across = Vectors<kWidth, kWidth>;
template <typename Sizes, int kOtherWidth>
using StepLanes = Step<Sizes, kWidth, Across, Across, Vectors<kWidth, kWidth, kOtherWidth>>;

// The sizes come from the frame. The compiler may be told the number of inputs, if it is not 0.
template <int kInputs>
struct AnySizes {
  struct Scratch {
    HWY_INLINE double* Of(const TrackerFrame& frame, int stride) {
      return frame.data + frame.layout.scratch * stride;
    }
  };

  explicit HWY_INLINE AnySizes(const TrackerFrame& frame) : l_(frame.layout) {
    if constexpr (kInputs > 0) {
      l_.m = kInputs;
      l_.m_stride = TrackerLayout{.m = kInputs}.m_stride;
    }
  }

  TrackerLayout l_;  // a copy, which no store can be thought to change
};

template <int kStates, int kInputs>
struct FixedSizes {
  static constexpr TrackerLayout l_{kStates, kInputs, kDefaultMemory, kDefaultMemory, false};
  explicit FixedSizes(const TrackerFrame& /*frame*/) {}

  // On the stack, from where the compiler can move it to registers.
  struct Scratch {
    HWY_INLINE double* Of(const TrackerFrame& /*frame*/, int /*stride*/) { return values; }
    alignas(64) double values[(l_.size - l_.scratch) * kWidth];
  };
};

template <typename Sizes, int kInputWidth, int kOtherWidth>
struct One {
  using Stepper = StepOne<Sizes, kInputWidth, kOtherWidth>;

  static void Act(const TrackerFrame& frame, const double* y, const double* r,
                  const double* previous_u, double* u) {
    typename Sizes::Scratch scratch;
    Stepper(frame, 0, scratch.Of(frame, 1)).Act({y}, {r}, {previous_u}, {u});
  }
  static bool Learn(const TrackerFrame& frame) {
    typename Sizes::Scratch scratch;
    Stepper step(frame, 0, scratch.Of(frame, 1));  // GCC keeps a const one in memory
    step.Replay();
    return step.Descend() != 0;
  }
  static constexpr TrackerKernel kKernel = {Act, Learn};
};

template <int kOtherWidth, typename Sizes>
uint32_t InLanes(const TrackerFrame& frame, int lane, const double* y, const double* r,
                 const double* previous_u, double* u) {
  typename Sizes::Scratch scratch;
  StepLanes<Sizes, kOtherWidth> step(frame, lane * frame.layout.size, scratch.Of(frame, kWidth));
  step.Act({y + lane}, {r + lane}, {previous_u + lane}, {u + lane});
  step.Replay();
  return step.Descend();
}

struct Kernels {
  TrackerKernel one;
  decltype(LanesKernel::step) lanes = nullptr;
};

template <int kStates, int kInputs>
Kernels Specialised() {
  using Sizes = FixedSizes<kStates, kInputs>;
  return {One<Sizes, Sizes::l_.m_stride, 4>::kKernel, InLanes<4, Sizes>};
}

template <int kInputs, int kInputWidth, int kOtherWidth>
Kernels General() {
  Kernels kernels{One<AnySizes<kInputs>, kInputWidth, kOtherWidth>::kKernel};
  if constexpr (kWidth > 1) kernels.lanes = InLanes<kOtherWidth, AnySizes<0>>;
  return kernels;
}

Kernels Choose(const TrackerLayout& l, bool specialised) {
  if constexpr (kWidth > 1) {
    // Loop counting would dominate the step of the smallest plants.
    if (specialised && l.memory == kDefaultMemory && l.rollout == kDefaultMemory && !l.moves) {
      if (l.n == 1 && l.m == 1) return Specialised<1, 1>();
      if (l.n == 2 && l.m == 1) return Specialised<2, 1>();
      if (l.n == 2 && l.m == 2) return Specialised<2, 2>();
      if (l.n == 3 && l.m == 1) return Specialised<3, 1>();
      if (l.n == 4 && l.m == 2) return Specialised<4, 2>();
    }
    if (l.m == 1) return l.small ? General<1, 1, 4>() : General<1, 1, 8>();
    if (l.m == 2) return l.small ? General<2, 2, 4>() : General<2, 2, 8>();
    if (l.small) return General<0, 4, 4>();
    if (l.m == 3) return General<3, 4, 8>();
    if (l.m == 4) return General<4, 4, 8>();
  }
  return General<0, 8, 8>();
}

TrackerKernel ChooseForOne(const TrackerLayout& l, bool specialised) {
  return Choose(l, specialised).one;
}

LanesKernel ChooseForLanes(const TrackerLayout& l) { return {Choose(l, true).lanes, kWidth}; }

// Off the usual path, vectors that fit every layout will do.
HWY_INLINE StepOne<AnySizes<0>, 1, 4> Plain(const TrackerFrame& frame) {
  return {frame, 0, frame.data + frame.layout.scratch};
}

void Replay(const TrackerFrame& frame) { Plain(frame).Replay(); }

bool Descend(const TrackerFrame& frame) { return Plain(frame).Descend() != 0; }

double StepSize(const TrackerFrame& frame) { return hn::GetLane(Plain(frame).StepSize()); }

void Settle(const TrackerFrame& frame) { Plain(frame).Settle(); }

}  // namespace
}  // namespace loopwise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace loopwise {

TrackerKernel KernelForOne(const TrackerLayout& layout, bool specialised) {
  return LOOPWISE_DISPATCH(ChooseForOne)(layout, specialised);
}

LanesKernel KernelForLanes(const TrackerLayout& layout) {
  return LOOPWISE_DISPATCH(ChooseForLanes)(layout);
}

void ReplayOne(const TrackerFrame& frame) { LOOPWISE_DISPATCH(Replay)(frame); }

bool DescendOne(const TrackerFrame& frame) { return LOOPWISE_DISPATCH(Descend)(frame); }

double StepSizeOne(const TrackerFrame& frame) { return LOOPWISE_DISPATCH(StepSize)(frame); }

void SettleOne(const TrackerFrame& frame) { LOOPWISE_DISPATCH(Settle)(frame); }

}  // namespace loopwise
#endif  // HWY_ONCE
