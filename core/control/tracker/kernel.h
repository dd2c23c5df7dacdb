// The arithmetic of the tracking policy's step, for one tracker or for eight in lanes.
//
// Both are one template (kernel.cc) in which every sum has a fixed order. For one tracker a vector
// holds neighbouring rows, and in lanes it holds one row of several trackers. Either way each
// number meets the same operations, so the bits agree.
#pragma once

#include <cstdint>
#include <memory>
#include <new>

#include "core/control/tracker/layout.h"

namespace loopwise {

inline constexpr int kTrackerLanes = 8;
inline constexpr int kDefaultMemory = 5;

// What the kernel works on. Trackers in lanes share all but the numbers in `data`.
struct TrackerFrame {
  TrackerLayout layout;
  double* data = nullptr;
  double* const* ring = nullptr;  // the records, twice over; that of age j is ring[newest + j]
  int newest = 0;
  int depth = 0;  // how many past steps the replay may use: h, or fewer after a break
  bool adaptive = false;
  bool truncated = false;
};

// Points `ring`, which has room, at the records of `frame`.
inline void LinkRing(TrackerFrame& frame, double** ring, int stride) {
  const TrackerLayout& l = frame.layout;
  for (int i = 0; i < 2 * l.records; ++i) {
    ring[i] = frame.data + i % l.records * l.record_size * stride;
  }
  frame.ring = ring;
}

// The ages move on by one. Call it before each `act`.
inline void Advance(TrackerFrame& frame, bool continues) {
  frame.newest = (frame.newest == 0 ? frame.layout.records : frame.newest) - 1;
  frame.depth = !continues ? 0 : frame.depth + (frame.depth < frame.layout.rollout ? 1 : 0);
}

struct TrackerKernel {
  // Records the step and writes the action.
  void (*act)(const TrackerFrame& frame, const double* y, const double* r, const double* previous_u,
              double* u) = nullptr;
  // Takes a gradient step on a quadratic cost. Returns a bit for each lane, set if its policy may
  // have left its bounds.
  uint32_t (*learn)(const TrackerFrame& frame) = nullptr;
};

// `specialised` allows a kernel that was compiled for these very sizes. It changes no bit.
TrackerKernel KernelForOne(const TrackerLayout& layout, bool specialised = true);
// Above the baseline instruction level only.
TrackerKernel KernelForLanes(const TrackerLayout& layout);

// For one tracker: the halves of `learn`, between which another cost can reshape the outputs.
void ReplayOne(const TrackerFrame& frame);
bool DescendOne(const TrackerFrame& frame);
// For one tracker: the η that DescendOne would use. Like it, this counts the step.
double StepSizeOne(const TrackerFrame& frame);
// For one tracker: adds every pending update to Y.
void SettleOne(const TrackerFrame& frame);

// Memory that starts on a cache line. It is not cleared, so pages that go unused cost nothing.
struct AlignedDelete {
  void operator()(double* data) const { ::operator delete(data, std::align_val_t{64}); }
};
using AlignedDoubles = std::unique_ptr<double[], AlignedDelete>;
inline AlignedDoubles AllocateAligned(size_t count) {
  return AlignedDoubles(
      static_cast<double*>(::operator new(count * sizeof(double), std::align_val_t{64})));
}

}  // namespace loopwise
