#include "core/control/tracker/policy_lanes.h"

#include <algorithm>
#include <cstring>

#include "core/control/tracker/policy.h"

namespace loopwise {

PolicyLanes::PolicyLanes(const TrackerLayout& largest)
    : capacity_(static_cast<size_t>(largest.size) * kTrackerLanes),
      data_(AllocateAligned(capacity_)),
      ring_(TrackerFrame::TableSize(largest)) {
  frame_.data = frame_.model = data_.get();
}

void PolicyLanes::ShareWith(PolicyLanes& other) {
  if (other.common_ == nullptr) {
    other.common_ = std::make_shared<CommonModel>(CommonModel{AllocateAligned(capacity_)});
  }
  common_ = other.common_;
}

// Calls copy(in the lane, in the policy) for the rings by age, then for the elements up to `end`.
template <typename Copy>
void PolicyLanes::PairUp(int lane, const TrackerFrame& alone, int end, Copy&& copy) const {
  const TrackerLayout& l = frame_.layout;
  const auto pair_up = [&](double* in_lane, double* own, int size) {
    for (int i = 0; i < size; ++i) copy(in_lane[i * kTrackerLanes + lane], own[i]);
  };
  for (int age = 0; age < l.z_count; ++age) pair_up(frame_.z[age], alone.z[age], l.z_stride);
  for (int age = 0; age < l.record_count; ++age) {
    pair_up(frame_.records[age], alone.records[age], l.record_size);
  }
  pair_up(frame_.data + l.policy * kTrackerLanes, alone.data + l.policy, end - l.policy);
}

void PolicyLanes::CopyIn(int lane, const TrackerFrame& alone, int end) {
  PairUp(lane, alone, end, [](double& in_lane, double own) { in_lane = own; });
}

void PolicyLanes::CopyOut(int lane, MemoryPolicy& policy) const {
  PairUp(lane, policy.frame(), frame_.layout.state_size,
         [](double in_lane, double& own) { own = in_lane; });
}

bool PolicyLanes::Add(int lane, const MemoryPolicy& policy, bool first) {
  const TrackerFrame& alone = policy.frame();
  if (policy.fresh() || alone.depth < alone.layout.rollout || !policy.plain()) return false;
  if (alone.layout != frame_.layout || alone.adaptive != frame_.adaptive ||
      alone.truncated != frame_.truncated) {
    if (!first) return false;
    Vacate();
    frame_ = alone;
    frame_.data = data_.get();
    frame_.Link(ring_.data(), kTrackerLanes);
    std::fill_n(frame_.data, frame_.layout.size * kTrackerLanes, 0.0);
    kernel_ = KernelForLanes(frame_.layout);
  }
  CopyIn(lane, alone, frame_.layout.scratch);
  if (common_ != nullptr) ReadCommonModelIfSame();
  return true;
}

void PolicyLanes::Vacate() {
  if (frame_.model != frame_.data) --common_->readers;
  frame_.model = frame_.data;
}

// A common model that nobody reads gives way to this one.
void PolicyLanes::ReadCommonModelIfSame() {
  Vacate();
  const TrackerLayout& l = frame_.layout;
  const double* const own = frame_.data + l.model * kTrackerLanes;
  double* const common = common_->data.get() + l.model * kTrackerLanes;
  const size_t bytes = sizeof(double) * kTrackerLanes * (l.scratch - l.model);
  if (common_->readers == 0) {
    common_->layout = l;
    std::memcpy(common, own, bytes);
  } else if (common_->layout != l || std::memcmp(common, own, bytes) != 0) {
    return;
  }
  ++common_->readers;
  frame_.model = common_->data.get();
}

void PolicyLanes::Project(int lane, MemoryPolicy& policy) {
  CopyOut(lane, policy);
  policy.Project();
  CopyIn(lane, policy.frame(), frame_.layout.state_size);
}

}  // namespace loopwise
