#include "core/sim/episode.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <memory>

#include "core/control/lanes.h"
#include "core/sim/kernels.h"
#include "core/sim/scorer.h"
#include "core/status.h"

namespace loopwise::sim {
namespace {

// The steps between two looks at the scores. Nothing that an episode reports depends on it.
constexpr int kBlock = 64;

static_assert(kLanes == LoopLanes::kCount);

// One step, with the values of each lane side by side, as a Loop takes them.
using Apart = Eigen::Matrix<double, kLanes, Eigen::Dynamic, Eigen::RowMajor>;

class Episodes {
 public:
  Episodes(const Scenario& scenario, const Draw& draw, std::span<Loop* const> loops,
           const EpisodeOptions& options)
      : scenario_(scenario),
        plant_(scenario.plant),
        draw_(draw),
        loops_(loops),
        options_(options),
        lanes_(draw.lanes()),
        lead_(std::max(plant_.delay, 1)),
        A_(plant_.A, lanes_),
        B_(plant_.B, lanes_),
        C_(plant_.C, lanes_),
        x_(kBlock + 1, plant_.states(), lanes_),
        u_(lead_ + kBlock, plant_.inputs(), lanes_),
        costs_(kBlock, 1, lanes_),
        scorer_(scenario, draw),
        outcomes_(loops.size()),
        running_(static_cast<int>(loops.size())),
        apart_y_(kLanes, plant_.outputs()),
        apart_r_(kLanes, (1 + options.preview) * plant_.outputs()),
        apart_u_(Apart::Zero(kLanes, plant_.inputs())) {
    if (!plant_.ShowsState()) y_ = Series(kBlock + 1, plant_.outputs(), lanes_);
    if (!draw.noise.empty()) readings_ = Series(kBlock, plant_.outputs(), lanes_);
    if (lanes_ == kLanes && options.preview == 0) together_ = LoopLanes::Join(loops);
    x_.SetAllLanes(0, plant_.x0);
    for (int lane = 0; lane < std::ssize(loops); ++lane) {
      if (loops[lane] == nullptr) End(lane, Ending::kRefused, 0);
    }
    for (int row = 0; row < u_.steps(); ++row) u_.SetAllLanes(row, plant_.u0);
  }

  std::vector<Outcome> Run(const StopFlag& stop) {
    for (int first = 0; first < scenario_.steps && running_ > 0;) {
      const int index = scenario_.CostAt(first);
      if (index > 0 && scenario_.costs[index].step == first && options_.tell_costs) Tell(index);
      const int count = std::min(kBlock, scenario_.CostEnd(index) - first);
      for (int row = 0; row < count; ++row) {
        if (stop.load(std::memory_order_relaxed)) return outcomes_;
        Step(first + row, row);
      }
      Review(first, count);
      x_.Slide(count, 1);
      u_.Slide(count, lead_);
      first += count;
    }
    Observe(0);
    if (together_ != nullptr) together_->Sync();
    for (int lane = 0; lane < std::ssize(loops_); ++lane) {
      Outcome& outcome = outcomes_[lane];
      outcome.score = scorer_.Finish(lane, outputs()[0]);
      if (outcome.ending == Ending::kFinished) {
        outcome.steps = scenario_.steps;
        outcome.peak_state = peak_[lane];
        const char* reason =
            together_ == nullptr ? reasons_[lane] : together_->verdict(lane).reason;
        if (reason != nullptr) outcome.message = reason;
      } else {
        outcome.score.GiveUp(scenario_, outcome.steps);
        outcome.peak_state = std::numeric_limits<double>::infinity();
      }
    }
    return outcomes_;
  }

 private:
  Rows outputs() const { return y_.empty() ? x_.From(0) : y_.From(0); }
  Rows readings() const { return readings_.empty() ? outputs() : readings_.From(0); }
  bool Running(int lane) const { return outcomes_[lane].ending == Ending::kFinished; }

  void End(int lane, Ending ending, int steps) {
    outcomes_[lane].ending = ending;
    outcomes_[lane].steps = steps;
    --running_;
    if (together_ != nullptr) together_->Drop(lane);
  }

  void Tell(int index) {
    const TimedCost& timed = scenario_.costs[index];
    const Change change = ChangeTo(timed.cost);
    if (together_ != nullptr) together_->Sync();
    for (int lane = 0; lane < std::ssize(loops_); ++lane) {
      if (!Running(lane)) continue;
      const absl::Status status = loops_[lane]->Update(change);
      if (status.ok()) continue;
      End(lane, Ending::kRefused, timed.step);
      outcomes_[lane].message = absl::StrCat("cost_changes[", index - 1, "]: ", status.message());
    }
  }

  void Observe(int row) {
    if (!y_.empty()) C_(1, x_.From(row), {}, y_.From(row));
  }

  void Step(int step, int row) {
    Observe(row);
    if (!readings_.empty()) {
      for (ptrdiff_t at = 0; at < readings_.width(); ++at) {
        readings_[row][at] = outputs()[row][at] + draw_.noise[step][at];
      }
    }
    // Each part comes as early as it can, so that the processor overlaps it with the next.
    const MutableRows next = x_.From(row + 1);
    A_(1, x_.From(row), draw_.w.From(step), next);
    if (together_ == nullptr) {
      StepEach(step, row);
    } else {
      together_->Act(readings()[row], draw_.r[step], u_[lead_ + row]);
    }
    B_(1, u_.From(lead_ + row - plant_.delay), next, next);
    if (together_ != nullptr) together_->Learn();
  }

  void StepEach(int step, int row) {
    const size_t p = plant_.outputs();
    const size_t m = plant_.inputs();
    const size_t ahead = p * std::min(options_.preview, scenario_.steps - 1 - step);
    const auto act = [&](int lane, const double* y, const double* r, double* u) {
      verdicts_[row] =
          loops_[lane]->Act({.y = {y, p}, .r = {r, p}, .preview = {r + p, ahead}}, {u, m});
      loops_[lane]->Learn();
      reasons_[lane] = verdicts_[row].reason;
    };
    if (lanes_ == 1) {
      if (Running(0)) act(0, readings()[row], draw_.r[step], u_[lead_ + row]);
      return;
    }
    using ByLane = Eigen::Matrix<double, kLanes, Eigen::Dynamic>;
    apart_y_ = ByLane::Map(readings()[row], kLanes, p);
    apart_r_.leftCols(p + ahead) = ByLane::Map(draw_.r[step], kLanes, p + ahead);
    for (int lane = 0; lane < std::ssize(loops_); ++lane) {
      if (Running(lane)) act(lane, &apart_y_(lane, 0), &apart_r_(lane, 0), &apart_u_(lane, 0));
    }
    ByLane::Map(u_[lead_ + row], kLanes, m) = apart_u_;
  }

  // Scores a block, and ends the episodes that diverged within it.
  void Review(int first, int count) {
    scorer_.Add(count, outputs(), u_.From(lead_), costs_.From(0));
    RaisePeak(lanes_, count * plant_.states(), x_[0], peak_);
    for (int lane = 0; lane < std::ssize(loops_); ++lane) {
      if (Running(lane) &&
          !(peak_[lane] <= scenario_.divergence_bound && std::isfinite(scorer_.total_cost(lane)))) {
        int row = 0;
        while (row + 1 < count && Sound(lane, row)) ++row;
        End(lane, Ending::kDiverged, first + row);
      }
    }
    if (options_.watch) {
      options_.watch({first, Running(0) ? count : outcomes_[0].steps - first, x_.From(0),
                      readings(), u_.From(lead_), costs_.From(0), verdicts_.data()});
    }
  }

  bool Sound(int lane, int row) const {
    for (int i = 0; i < plant_.states(); ++i) {
      if (!(std::abs(x_[row][i * lanes_ + lane]) <= scenario_.divergence_bound)) return false;
    }
    return std::isfinite(costs_[row][lane]);
  }

  const Scenario& scenario_;
  const Plant& plant_;
  const Draw& draw_;
  std::span<Loop* const> loops_;
  const EpisodeOptions& options_;
  int lanes_;
  int lead_;  // the rows of u_ before the block's first action
  LinearMap A_, B_, C_;
  Series x_;         // each series holds the block at hand
  Series y_;         // empty where y = x
  Series readings_;  // empty without noise
  Series u_;
  Series costs_;
  std::unique_ptr<LoopLanes> together_;  // null where each loop steps by itself
  Scorer scorer_;
  Sums::PerLane peak_{};
  std::array<Verdict, kBlock> verdicts_;
  std::array<const char*, kLanes> reasons_{};
  std::vector<Outcome> outcomes_;
  int running_;
  Apart apart_y_, apart_r_, apart_u_;
};

}  // namespace

Change ChangeTo(const Cost& cost) {
  return {.cost = cost.given ? cost : Cost{.shape = cost.shape, .width = cost.width}};
}

std::vector<Outcome> RunEpisodes(const Scenario& scenario, const Draw& draw,
                                 std::span<Loop* const> loops, const EpisodeOptions& options,
                                 const StopFlag& stop) {
  return Episodes(scenario, draw, loops, options).Run(stop);
}

}  // namespace loopwise::sim
