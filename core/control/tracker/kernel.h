// The arithmetic of the tracking policy's step, for one tracker or for eight in lanes.
//
// Both are one template (kernel.cc) in which every sum has a fixed order. For one tracker a vector
// holds neighbouring rows, and in lanes it holds one row of several trackers. Either way each
// number meets the same operations, so the bits agree.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <new>

#include "core/control/tracker/layout.h"

namespace loopwise {

inline constexpr int kTrackerLanes = 8;
inline constexpr int kDefaultMemory = 5;

// Entries by age, which move on without being copied.
class Ring {
 public:
  Ring() = default;
  // `count` entries, `stride` apart. `table` has room for twice as many pointers.
  Ring(double** table, double* first, int count, int stride) : table_(table), count_(count) {
    for (int i = 0; i < 2 * count; ++i) table[i] = first + i % count * stride;
  }

  double* operator[](int age) const { return table_[newest_ + age]; }
  double* const* by_age() const { return table_ + newest_; }
  void Advance() { newest_ = (newest_ == 0 ? count_ : newest_) - 1; }

 private:
  double* const* table_ = nullptr;
  int count_ = 0, newest_ = 0;
};

// What the kernel works on. Trackers in lanes share all but the numbers in `data`.
struct TrackerFrame {
  // A `depth` from which the next step comes after a break, whatever it says of itself.
  static constexpr int kBreak = -1;

  static int TableSize(const TrackerLayout& l) { return 2 * (l.z_count + l.record_count); }

  // Starts the rings afresh, in a `table` of that size. Elements are `stride` apart.
  void Link(double** table, int stride) {
    const TrackerLayout& l = layout;
    z = Ring(table, data, l.z_count, l.z_stride * stride);
    records = Ring(table + 2 * l.z_count, data + l.records * stride, l.record_count,
                   l.record_size * stride);
    model = data;
  }

  // The ages move on by one. Call it before each step.
  void Advance(bool continues) {
    z.Advance();
    records.Advance();
    depth = continues ? std::min(depth + 1, layout.rollout) : 0;
  }

  double* data = nullptr;
  double* model = nullptr;  // `data`, or an array that holds the same from layout.model to .scratch
  Ring z, records;
  int depth = 0;  // how many past steps the replay may use: h, or fewer after a break
  bool adaptive = false;
  bool truncated = false;
  TrackerLayout layout;
};

struct TrackerKernel {
  // Records the step and writes the action.
  void (*act)(const TrackerFrame& frame, const double* y, const double* r, const double* previous_u,
              double* u) = nullptr;
  // Takes a gradient step on a quadratic cost. Returns whether the policy may have left its bounds.
  bool (*learn)(const TrackerFrame& frame) = nullptr;
};

struct LanesKernel {
  // Acts and learns in one pass, in `width` lanes from `lane` on. Returns that answer as a bit for
  // each of them.
  uint32_t (*step)(const TrackerFrame& frame, int lane, const double* y, const double* r,
                   const double* previous_u, double* u) = nullptr;
  int width = 0;  // the lanes in a vector, which share an array (layout.h)
};

// `specialised` allows a kernel that was compiled for these very sizes. It changes no bit.
TrackerKernel KernelForOne(const TrackerLayout& layout, bool specialised = true);
// Above the baseline instruction level only.
LanesKernel KernelForLanes(const TrackerLayout& layout);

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
