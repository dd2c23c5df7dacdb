// Eight tracking policies of one layout, interleaved so that one kernel steps them all.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/control/tracker/kernel.h"

namespace loopwise {

class MemoryPolicy;

class PolicyLanes {
 public:
  // No policy that is added has a larger layout.
  explicit PolicyLanes(const TrackerLayout& largest);

  // Copies a started policy into `lane`, unless it is still near a break, or it is not
  // plain(), or it differs in layout or options from the others. With `first` there are no
  // others.
  bool Add(int lane, const MemoryPolicy& policy, bool first);
  // Copies what the lane has learned back to the policy that it came from.
  void CopyOut(int lane, MemoryPolicy& policy) const;
  // Has that policy project the lane.
  void Project(int lane, MemoryPolicy& policy);

  void Act(const double* y, const double* r, const double* previous_u, double* u) {
    Advance(frame_, true);
    kernel_.act(frame_, y, r, previous_u, u);
  }
  // Returns a bit for each lane that needs Project.
  uint32_t Learn() { return kernel_.learn(frame_); }

  size_t Bytes() const { return capacity_ * sizeof(double); }

 private:
  template <typename Copy>
  void PairUp(int lane, const TrackerFrame& alone, int end, Copy&& copy) const;
  void CopyIn(int lane, const TrackerFrame& alone, int end);

  size_t capacity_;
  AlignedDoubles data_;
  std::vector<double*> ring_;
  TrackerFrame frame_;
  TrackerKernel kernel_;
};

}  // namespace loopwise
