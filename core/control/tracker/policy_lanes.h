// Eight tracking policies of one layout, interleaved so that one kernel steps them all.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <memory_resource>
#include <vector>

#include "core/control/tracker/kernel.h"
#include "core/prefetch.h"

namespace loopwise {

class MemoryPolicy;

class PolicyLanes {
 public:
  PolicyLanes(const TrackerLayout& largest, std::pmr::memory_resource* memory);
  PolicyLanes(PolicyLanes&&) = default;

  // Wherever these lanes and those of `other` hold the same models, they will read one copy, which
  // stays in the cache. Call it before Add.
  void ShareWith(PolicyLanes& other);

  // Copies a started policy into `lane`, unless it is still near a break, or it is not
  // plain(), or it is larger than `largest`, or it differs in layout or options from the others.
  // With `first` there are no others.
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

  // Asks for all that Step will read, but for the model.
  [[gnu::always_inline]] void Prefetch() const {
    loopwise::Prefetch(ring_.data(), TrackerFrame::TableSize(frame_.layout));
    for (int lane = 0; lane < kTrackerLanes; lane += kernel_.width) {
      loopwise::Prefetch(frame_.data + Index(lane, 0), frame_.layout.model * kernel_.width);
    }
  }

  size_t Bytes() const { return data_.size() * sizeof(Line); }

 private:
  struct alignas(kCacheLineBytes) Line {
    std::array<double, kTrackerLanes> values;
  };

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
  std::pmr::vector<double*> ring_;
  std::pmr::vector<Line> data_;
  std::shared_ptr<CommonModel> common_;
};

}  // namespace loopwise
