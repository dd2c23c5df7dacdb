// Steps many small trackers at once, one per lane of a vector, with the bits that each would give
// alone.
//
// A tracker joins the lanes once it controls, with a quadratic cost and its learning on. While it
// identifies, and around a reading that its guard refuses, it steps alone. Nothing here allocates
// but Join.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <memory_resource>
#include <span>
#include <vector>

#include "core/control/loop.h"
#include "core/control/tracker/guard_lanes.h"
#include "core/control/tracker/policy_lanes.h"

namespace loopwise {

class Tracker;

// Up to eight loops. Values are laid out as [channel·8 + lane], and a step has no `applied`,
// preview, reset or gap. A lane without a loop may hold anything, and gets anything.
class LoopLanes {
 public:
  static constexpr int kCount = kTrackerLanes;

  // Null unless lanes would pay: the loops must be several trackers of one size, with at most eight
  // states and inputs. An entry may be null. The loops and `memory` outlive the result.
  static std::unique_ptr<LoopLanes> Join(
      std::span<Loop* const> loops,
      std::pmr::memory_resource* memory = std::pmr::get_default_resource());

  // The trackers that are in the lanes learn at once, while their state is in the cache.
  void Act(const double* y, const double* r, double* u);
  void Learn();
  // Of the last Act.
  const Verdict& verdict(int lane) const { return verdicts_[lane]; }

  // Between steps: brings the loops up to date, so that they can be read until the next Act.
  void Refresh();
  // The same, so that they can also be changed, or stepped.
  void Sync();
  // Between steps: brings one loop up to date, and steps it no more.
  void Drop(int lane);

  size_t Bytes() const { return sizeof(*this) + policies_.Bytes(); }

 private:
  friend class LoopBank;
  using Mask = uint32_t;  // a bit per lane

  // One lane's step, with its values side by side.
  struct Alone {
    std::array<double, kMaxLaneChannels> y, r, u;
  };

  LoopLanes(std::span<Loop* const> loops, const TrackerLayout& largest,
            std::pmr::memory_resource* memory);
  StepInput Gather(int lane, const double* y, const double* r);
  MutableValues ActionOf(int lane) { return MutableValues(alone_[lane].u).first(inputs_); }
  bool Admit(int lane, const double* y, const double* r);
  void Finish(int lane, const double* y, const double* r, double* u);
  void NoteWatching(int lane);
  void Board(int lane);
  void Report(int lane);
  void Leave(int lane);
  [[gnu::always_inline]] void PrefetchFields() const {
    const auto* const start = reinterpret_cast<const char*>(this);
    Prefetch(start, reinterpret_cast<const char*>(&guards_) - start + kCacheLineBytes);
  }
  [[gnu::always_inline]] void PrefetchState() const {
    if (aboard_ == 0) return;
    guards_.Prefetch();
    policies_.Prefetch();
  }

  // What each step reads comes first.
  int outputs_, inputs_;
  Mask present_ = 0;
  Mask aboard_ = 0;     // the policy lives in policies_
  Mask remarked_ = 0;   // the verdict may be other than the plain one
  Mask watching_ = 0;   // its tracker must judge each step, ordinary or not
  Mask unlearned_ = 0;  // left during this step, and its tracker has yet to learn
  std::array<Verdict, kCount> verdicts_;
  PolicyLanes policies_;
  GuardLanes guards_;
  std::array<Loop*, kCount> loops_{};
  std::array<Tracker*, kCount> trackers_{};
  std::array<Alone, kCount> alone_{};
};

// Any number of loops, eight to a LoopLanes. Values come loop by loop.
class LoopBank {
 public:
  // Null unless lanes would pay. No entry is null. All that a step sweeps is taken from `memory`.
  static std::unique_ptr<LoopBank> Join(
      std::span<const std::unique_ptr<Loop>> loops,
      std::pmr::memory_resource* memory = std::pmr::get_default_resource());

  void Act(Values y, Values r, MutableValues u, std::span<Verdict> verdicts);
  void Learn();
  // As in LoopLanes.
  void Refresh();
  void Sync();
  size_t Bytes() const;

 private:
  explicit LoopBank(std::pmr::memory_resource* memory) : groups_(memory) {}

  size_t outputs_ = 0, inputs_ = 0;
  std::pmr::vector<LoopLanes> groups_;
  std::vector<LoopLanes*> unlearned_;  // groups in which some loop acted alone
  std::vector<Loop*> rest_;            // too few for a group
};

}  // namespace loopwise
