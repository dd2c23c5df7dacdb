#include "core/control/tracker/policy_lanes.h"

#include <algorithm>
#include <cstring>

#include "core/control/tracker/policy.h"

namespace loopwise {

PolicyLanes::PolicyLanes(const TrackerLayout& largest, std::pmr::memory_resource* memory)
    : ring_(TrackerFrame::TableSize(largest), memory), data_(largest.size, memory) {
  frame_.data = frame_.model = reinterpret_cast<double*>(data_.data());
}

void PolicyLanes::ShareWith(PolicyLanes& other) {
  if (other.common_ == nullptr) {
    other.common_ = std::make_shared<CommonModel>(
        CommonModel{AllocateAligned(other.data_.size() * kTrackerLanes)});
  }
  if (data_.size() == other.data_.size()) common_ = other.common_;
}

// Calls copy(in the lane, in the policy) for the rings by age, then for the elements up to `end`.
template <typename Copy>
void PolicyLanes::PairUp(int lane, const TrackerFrame& alone, int end, Copy&& copy) const {
  const TrackerLayout& l = frame_.layout;
  const ptrdiff_t start = Index(lane, 0);
  const auto pair_up = [&](double* in_lane, double* own, int size) {
    for (int i = 0; i < size; ++i) copy(in_lane[start + i * kernel_.width], own[i]);
  };
  for (int age = 0; age < l.z_count; ++age) pair_up(frame_.z[age], alone.z[age], l.z_stride);
  for (int age = 0; age < l.record_count; ++age) {
    pair_up(frame_.records[age], alone.records[age], l.record_size);
  }
  pair_up(frame_.data + Index(0, l.policy), alone.data + l.policy, end - l.policy);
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
    if (!first || alone.layout.size > std::ssize(data_)) return false;
    Vacate();
    frame_ = alone;
    frame_.data = reinterpret_cast<double*>(data_.data());
    kernel_ = KernelForLanes(frame_.layout);
    frame_.Link(ring_.data(), kernel_.width);
    std::fill_n(frame_.data, frame_.layout.size * kTrackerLanes, 0.0);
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
  if (common_->readers == 0) common_->layout = l;
  if (common_->layout != l) return;
  const size_t bytes = sizeof(double) * kernel_.width * (l.scratch - l.model);
  for (int lane = 0; lane < kTrackerLanes; lane += kernel_.width) {
    const double* const own = frame_.data + Index(lane, l.model);
    double* const common = common_->data.get() + Index(lane, l.model);
    if (common_->readers == 0) std::memcpy(common, own, bytes);
    if (std::memcmp(common, own, bytes) != 0) return;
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
