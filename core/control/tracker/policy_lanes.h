// Eight tracking policies of one layout, interleaved so that one kernel steps them all.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "core/control/tracker/kernel.h"

namespace loopwise {

class MemoryPolicy;

class PolicyLanes {
 public:
  // No policy that is added has a larger layout.
  explicit PolicyLanes(const TrackerLayout& largest);

  // Wherever these lanes and those of `other` hold the same models, they will read one copy, which
  // stays in the cache. Call it before Add.
  void ShareWith(PolicyLanes& other);

  // Copies a started policy into `lane`, unless it is still near a break, or it is not
  // plain(), or it differs in layout or options from the others. With `first` there are no
  // others.
  bool Add(int lane, const MemoryPolicy& policy, bool first);
  // Says that no lane is in use.
  void Vacate();
  // Copies what the lane has learned back to the policy that it came from.
  void CopyOut(int lane, MemoryPolicy& policy) const;
  // Has that policy project the lane.
  void Project(int lane, MemoryPolicy& policy);

  // Acts and learns. Returns a bit for each lane that needs Project.
  uint32_t Step(const double* y, const double* r, const double* previous_u, double* u) {
    frame_.Advance(true);
    uint32_t unsafe = 0;
    for (int lane = 0; lane < kTrackerLanes; lane += kernel_.width) {
      unsafe |= kernel_.step(frame_, lane, y, r, previous_u, u) << lane;
    }
    return unsafe;
  }

  size_t Bytes() const { return capacity_ * sizeof(double); }

 private:
  struct CommonModel {
    AlignedDoubles data;  // like data_
    TrackerLayout layout;
    int readers = 0;
  };

  // Where an element of a lane is, from the start of the data.
  ptrdiff_t Index(int lane, int element) const {
    const int within = lane % kernel_.width;
    return ptrdiff_t{lane - within} * frame_.layout.size + element * kernel_.width + within;
  }
  template <typename Copy>
  void PairUp(int lane, const TrackerFrame& alone, int end, Copy&& copy) const;
  void CopyIn(int lane, const TrackerFrame& alone, int end);
  void ReadCommonModelIfSame();

  LanesKernel kernel_;
  TrackerFrame frame_;
  size_t capacity_;
  AlignedDoubles data_;
  std::vector<double*> ring_;
  std::shared_ptr<CommonModel> common_;
};

}  // namespace loopwise
