#include "core/control/lanes.h"

#include <algorithm>
#include <bit>
#include <type_traits>
#include <utility>

#include "core/control/guard.h"
#include "core/control/tracker/tracker.h"
#include "core/math/simd.h"

namespace loopwise {
namespace {

constexpr int kFewestLoops = 3;

template <typename Work>
void ForEach(uint32_t lanes, Work&& work) {
  for (; lanes != 0; lanes &= lanes - 1) work(std::countr_zero(lanes));
}

}  // namespace

std::unique_ptr<LoopLanes> LoopLanes::Join(std::span<Loop* const> loops,
                                           std::pmr::memory_resource* memory) {
  if (loops.size() > kCount || CurrentSimdLevel() == SimdLevel::kBaseline) return nullptr;
  TrackerLayout bound, largest;
  int count = 0;
  for (Loop* const loop : loops) {
    if (loop == nullptr) continue;
    auto* const tracker = dynamic_cast<Tracker*>(&loop->controller());
    if (tracker == nullptr) return nullptr;
    const TrackerLayout layout = tracker->policy().LargestLayoutOfThisModel();
    if (std::max(layout.n, layout.m) > kMaxLaneChannels) return nullptr;
    if (count == 0) bound = tracker->policy().LargestLayout();
    if (tracker->policy().LargestLayout() != bound) return nullptr;
    if (count == 0 || layout.rollout > largest.rollout) largest = layout;
    ++count;
  }
  if (count < kFewestLoops) return nullptr;
  return std::unique_ptr<LoopLanes>(new LoopLanes(loops, largest, memory));
}

LoopLanes::LoopLanes(std::span<Loop* const> loops, const TrackerLayout& largest,
                     std::pmr::memory_resource* memory)
    : outputs_(largest.n),
      inputs_(largest.m),
      policies_(largest, memory),
      guards_(largest.n, largest.m) {
  for (size_t lane = 0; lane < loops.size(); ++lane) {
    if (loops[lane] == nullptr) continue;
    present_ |= 1U << lane;
    loops_[lane] = loops[lane];
    trackers_[lane] = static_cast<Tracker*>(&loops[lane]->controller());
  }
}

StepInput LoopLanes::Gather(int lane, const double* y, const double* r) {
  Alone& alone = alone_[lane];
  for (int i = 0; i < outputs_; ++i) {
    alone.y[i] = y[i * kCount + lane];
    alone.r[i] = r[i * kCount + lane];
  }
  return {.y = Values(alone.y).first(outputs_), .r = Values(alone.r).first(outputs_)};
}

void LoopLanes::Act(const double* y, const double* r, double* u) {
  ForEach(std::exchange(remarked_, 0), [&](int lane) { verdicts_[lane] = {}; });
  ForEach(present_ & ~aboard_, [&](int lane) {
    verdicts_[lane] = loops_[lane]->Act(Gather(lane, y, r), ActionOf(lane));
  });
  if (aboard_ != 0) {
    Mask admitted = 0;
    ForEach(guards_.Unusual(y, r) & aboard_, [&](int lane) {
      if (Admit(lane, y, r)) admitted |= 1U << lane;
    });
    ForEach(policies_.Step(y, r, guards_.sent(), u) & aboard_,
            [&](int lane) { policies_.Project(lane, trackers_[lane]->policy()); });
    const Mask outside = (guards_.Record(y, r, u) | watching_) & aboard_ & ~admitted;
    ForEach(outside, [&](int lane) { guards_.Report(lane, loops_[lane]->guard()); });
    remarked_ = admitted | outside;
    ForEach(remarked_, [&](int lane) { Finish(lane, y, r, u); });
  }
  remarked_ |= present_ & ~aboard_;
  ForEach(present_ & ~aboard_, [&](int lane) {
    for (int a = 0; a < inputs_; ++a) u[a * kCount + lane] = alone_[lane].u[a];
  });
}

// Shows the step to the lane's own guard. If the policy is not to see the step just as it came, the
// lane leaves, and acts alone.
bool LoopLanes::Admit(int lane, const double* y, const double* r) {
  Guard& guard = loops_[lane]->guard();
  guards_.Report(lane, guard);
  const StepInput input = Gather(lane, y, r);
  const Observation* const seen = guard.Admit(input);
  if (seen != nullptr && seen->continues && std::ranges::equal(seen->r, input.r)) return true;
  Leave(lane);
  const MutableValues action = ActionOf(lane);
  if (seen == nullptr) {
    verdicts_[lane] = guard.Refuse(action);
  } else {
    verdicts_[lane] = guard.Finish(trackers_[lane]->Act(*seen, action), action);
    unlearned_ |= 1U << lane;
  }
  return false;
}

void LoopLanes::Finish(int lane, const double* y, const double* r, double* u) {
  const MutableValues action = ActionOf(lane);
  for (int a = 0; a < inputs_; ++a) action[a] = u[a * kCount + lane];
  Guard& guard = loops_[lane]->guard();
  Observation seen = guard.observation();
  seen.y = Gather(lane, y, r).y;
  verdicts_[lane] = guard.Finish(trackers_[lane]->Judge(seen, action), action);
  NoteWatching(lane);
  for (int a = 0; a < inputs_; ++a) u[a * kCount + lane] = action[a];
  guards_.Follow(lane, *loops_[lane]);
}

void LoopLanes::NoteWatching(int lane) {
  watching_ &= ~(1U << lane);
  if (trackers_[lane]->watching()) watching_ |= 1U << lane;
}

void LoopLanes::Learn() {
  ForEach(std::exchange(unlearned_, 0), [&](int lane) { trackers_[lane]->Learn(); });
  ForEach(present_ & ~aboard_, [&](int lane) {
    loops_[lane]->Learn();
    Board(lane);
  });
}

void LoopLanes::Board(int lane) {
  Loop& loop = *loops_[lane];
  const MemoryPolicy& policy = trackers_[lane]->policy();
  if (!policy.started() || loop.mode().frozen || loop.mode().shadow) return;
  if (!loop.guard().steady() || !policies_.Add(lane, policy, aboard_ == 0)) return;
  guards_.Follow(lane, loop);
  NoteWatching(lane);
  aboard_ |= 1U << lane;
}

void LoopLanes::Report(int lane) {
  guards_.Report(lane, loops_[lane]->guard());
  policies_.CopyOut(lane, trackers_[lane]->policy());
}

void LoopLanes::Leave(int lane) {
  Report(lane);
  aboard_ &= ~(1U << lane);
  if (aboard_ == 0) policies_.Vacate();
}

void LoopLanes::Refresh() {
  ForEach(aboard_, [&](int lane) { Report(lane); });
}

void LoopLanes::Sync() {
  ForEach(aboard_, [&](int lane) { Leave(lane); });
}

void LoopLanes::Drop(int lane) {
  ForEach(aboard_ & 1U << lane, [&](int) { Leave(lane); });
  present_ &= ~(1U << lane);
}

std::unique_ptr<LoopBank> LoopBank::Join(std::span<const std::unique_ptr<Loop>> loops,
                                         std::pmr::memory_resource* memory) {
  std::unique_ptr<LoopBank> bank(new LoopBank(memory));
  for (const auto& loop : loops) bank->rest_.push_back(loop.get());
  std::span<Loop* const> left = bank->rest_;
  while (auto group = LoopLanes::Join(left.first(std::min<size_t>(left.size(), LoopLanes::kCount)),
                                      memory)) {
    if (bank->groups_.empty()) {
      bank->groups_.reserve((loops.size() + LoopLanes::kCount - 1) / LoopLanes::kCount);
    } else {
      group->policies_.ShareWith(bank->groups_[0].policies_);
    }
    bank->groups_.push_back(std::move(*group));
    left = left.subspan(std::min<size_t>(left.size(), LoopLanes::kCount));
  }
  if (bank->groups_.empty()) return nullptr;
  bank->rest_.erase(bank->rest_.begin(), bank->rest_.end() - std::ssize(left));
  bank->unlearned_.reserve(bank->groups_.size());
  bank->outputs_ = loops[0]->problem().outputs;
  bank->inputs_ = loops[0]->problem().inputs;
  return bank;
}

void LoopBank::Act(Values y, Values r, MutableValues u, std::span<Verdict> verdicts) {
  constexpr size_t kCount = LoopLanes::kCount;
  alignas(64) std::array<double, kMaxLaneChannels * kCount> lane_y{}, lane_r{}, lane_u{};
  size_t first = 0;
  // With a constant `count`, the copies unroll.
  const auto step = [&](LoopLanes& group, auto count) {
    const double* const own_y = &y[first * outputs_];
    const double* const own_r = &r[first * outputs_];
    double* const own_u = &u[first * inputs_];
    for (size_t i = 0; i < outputs_; ++i) {
      for (size_t lane = 0; lane < count; ++lane) {
        lane_y[i * kCount + lane] = own_y[lane * outputs_ + i];
        lane_r[i * kCount + lane] = own_r[lane * outputs_ + i];
      }
    }
    group.Act(lane_y.data(), lane_r.data(), lane_u.data());
    if (group.present_ != group.aboard_) unlearned_.push_back(&group);
    for (size_t a = 0; a < inputs_; ++a) {
      for (size_t lane = 0; lane < count; ++lane)
        own_u[lane * inputs_ + a] = lane_u[a * kCount + lane];
    }
    std::copy_n(group.verdicts_.begin(), size_t{count}, &verdicts[first]);
    first += count;
  };
  for (size_t index = 0; index < groups_.size(); ++index) {
    // A large fleet does not fit the cache. A group's own fields say where the rest of it is.
    if (index + 2 < groups_.size()) groups_[index + 2].PrefetchFields();
    if (index + 1 < groups_.size()) groups_[index + 1].PrefetchState();
    LoopLanes& group = groups_[index];
    if (verdicts.size() - first >= kCount) {
      step(group, std::integral_constant<size_t, kCount>());
    } else {
      step(group, verdicts.size() - first);
    }
  }
  for (Loop* const loop : rest_) {
    const StepInput input{.y = y.subspan(first * outputs_, outputs_),
                          .r = r.subspan(first * outputs_, outputs_)};
    verdicts[first] = loop->Act(input, u.subspan(first * inputs_, inputs_));
    ++first;
  }
}

void LoopBank::Learn() {
  for (Loop* const loop : rest_) loop->Learn();
  for (LoopLanes* const group : unlearned_) group->Learn();
  unlearned_.clear();
}

void LoopBank::Refresh() {
  for (LoopLanes& group : groups_) group.Refresh();
}

void LoopBank::Sync() {
  for (LoopLanes& group : groups_) group.Sync();
}

size_t LoopBank::Bytes() const { return groups_.size() * groups_[0].Bytes(); }

}  // namespace loopwise
