#include "core/control/tracker/policy_lanes.h"

#include <algorithm>

#include "core/control/tracker/policy.h"

namespace loopwise {

PolicyLanes::PolicyLanes(const TrackerLayout& largest)
    : capacity_(static_cast<size_t>(largest.size) * kTrackerLanes),
      data_(AllocateAligned(capacity_)),
      ring_(2 * largest.records) {
  frame_.data = data_.get();
}

// Calls copy(in the lane, in the policy) for the records by age, then for the elements up to `end`.
template <typename Copy>
void PolicyLanes::PairUp(int lane, const TrackerFrame& alone, int end, Copy&& copy) const {
  const TrackerLayout& l = frame_.layout;
  for (int age = 0; age < l.records; ++age) {
    double* const in_lane = frame_.ring[frame_.newest + age] + lane;
    double* const own = alone.ring[alone.newest + age];
    for (int i = 0; i < l.record_size; ++i) copy(in_lane[i * kTrackerLanes], own[i]);
  }
  for (int i = l.policy; i < end; ++i) copy(frame_.data[i * kTrackerLanes + lane], alone.data[i]);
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
    frame_ = alone;
    frame_.data = data_.get();
    LinkRing(frame_, ring_.data(), kTrackerLanes);
    std::fill_n(frame_.data, frame_.layout.size * kTrackerLanes, 0.0);
    kernel_ = KernelForLanes(frame_.layout);
  }
  CopyIn(lane, alone, frame_.layout.size);
  return true;
}

void PolicyLanes::Project(int lane, MemoryPolicy& policy) {
  CopyOut(lane, policy);
  policy.Project();
  CopyIn(lane, policy.frame(), frame_.layout.state_size);
}

}  // namespace loopwise
