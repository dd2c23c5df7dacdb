#include "core/sim/episode.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <memory>

#include "core/control/lanes.h"
#include "core/sim/kernels.h"
#include "core/sim/plant_block.h"
#include "core/sim/scorer.h"
#include "core/status.h"

namespace loopwise::sim {
namespace {

// The steps between two looks at the scores. Nothing that an episode reports depends on it.
constexpr int kBlock = PlantBlock::kRows;

static_assert(kLanes == LoopLanes::kCount);

class Episodes {
 public:
  Episodes(const Scenario& scenario, const Draw& draw, std::span<Loop* const> loops,
           const EpisodeOptions& options, const StopFlag& stop)
      : scenario_(scenario),
        plant_(scenario.plant),
        draw_(draw),
        loops_(loops),
        options_(options),
        stop_(stop),
        lanes_(draw.lanes()),
        block_(plant_, lanes_, !draw.noise.empty()),
        costs_(kBlock, 1, lanes_),
        scorer_(scenario, draw),
        outcomes_(loops.size()),
        running_(static_cast<int>(loops.size())) {
    if (lanes_ == kLanes && options.preview == 0) together_ = LoopLanes::Join(loops);
    if (lanes_ == kLanes && together_ == nullptr) {
      for (int lane = 0; lane < kLanes; ++lane) {
        own_blocks_.emplace_back(plant_, 1, !draw.noise.empty());
        own_draws_.push_back({Series(kBlock, draw.w.channels(), 1),
                              Series(kBlock + options.preview, draw.r.channels(), 1),
                              Series(kBlock, draw.noise.channels(), 1)});
      }
    }
    for (int lane = 0; lane < std::ssize(loops); ++lane) {
      if (loops[lane] == nullptr) End(lane, Ending::kRefused, 0);
    }
  }

  std::vector<Outcome> Run() {
    for (int first = 0; first < scenario_.steps && running_ > 0;) {
      const int index = scenario_.CostAt(first);
      if (index > 0 && scenario_.costs[index].step == first && options_.tell_costs) Tell(index);
      const int count = std::min(kBlock, scenario_.CostEnd(index) - first);
      together_ != nullptr ? StepTogether(first, count) : StepInTurn(first, count);
      if (stop_) return outcomes_;
      Review(first, count);
      block_.Slide(count);
      first += count;
    }
    block_.Observe(0);
    if (together_ != nullptr) together_->Sync();
    for (int lane = 0; lane < std::ssize(loops_); ++lane) {
      Outcome& outcome = outcomes_[lane];
      outcome.score = scorer_.Finish(lane, block_.outputs()[0]);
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

  void StepTogether(int first, int count) {
    const Rows w = draw_.w.From(first);
    const Rows noise = draw_.noise.From(first);
    for (int row = 0; row < count; ++row) {
      block_.Step(row, w, noise,
                  [&](const double* y, double* u) { together_->Act(y, draw_.r[first + row], u); });
      together_->Learn();
    }
  }

  // Each loop takes the whole block before the next one starts, so that it stays in the cache.
  void StepInTurn(int first, int count) {
    if (lanes_ == 1) return StepAlone(0, first, count, block_, draw_, first);
    const int shown = std::min(count + options_.preview, scenario_.steps - first);
    draw_.w.Split(first, count, [&](int lane) { return own_draws_[lane].w[0]; });
    draw_.r.Split(first, shown, [&](int lane) { return own_draws_[lane].r[0]; });
    draw_.noise.Split(first, count, [&](int lane) { return own_draws_[lane].noise[0]; });
    for (int lane = 0; lane < std::ssize(loops_); ++lane) {
      StepAlone(lane, first, count, own_blocks_[lane], own_draws_[lane], 0);
    }
    block_.Merge(own_blocks_, count);
    for (PlantBlock& own : own_blocks_) own.Slide(count);
  }

  // `block` and `draw` have one lane, and step `first` is row `start` of the draw.
  void StepAlone(int lane, int first, int count, PlantBlock& block, const Draw& draw, int start) {
    const size_t p = plant_.outputs();
    const size_t m = plant_.inputs();
    const Rows w = draw.w.From(start);
    const Rows noise = draw.noise.From(start);
    for (int row = 0; row < count && Running(lane) && !stop_; ++row) {
      const double* const r = draw.r[start + row];
      const size_t ahead = p * std::min(options_.preview, scenario_.steps - 1 - first - row);
      block.Step(row, w, noise, [&](const double* y, double* u) {
        verdicts_[row] =
            loops_[lane]->Act({.y = {y, p}, .r = {r, p}, .preview = {r + p, ahead}}, {u, m});
      });
      loops_[lane]->Learn();
      reasons_[lane] = verdicts_[row].reason;
    }
  }

  // Scores a block, and ends the episodes that diverged within it.
  void Review(int first, int count) {
    scorer_.Add(count, block_.outputs(), block_.inputs(), costs_.From(0));
    RaisePeak(lanes_, count * plant_.states(), block_.states()[0], peak_);
    for (int lane = 0; lane < std::ssize(loops_); ++lane) {
      if (Running(lane) &&
          !(peak_[lane] <= scenario_.divergence_bound && std::isfinite(scorer_.total_cost(lane)))) {
        int row = 0;
        while (row + 1 < count && Sound(lane, row)) ++row;
        End(lane, Ending::kDiverged, first + row);
      }
    }
    if (options_.watch) {
      options_.watch({first, Running(0) ? count : outcomes_[0].steps - first, block_.states(),
                      block_.readings(), block_.inputs(), costs_.From(0), verdicts_.data()});
    }
  }

  bool Sound(int lane, int row) const {
    for (int i = 0; i < plant_.states(); ++i) {
      if (!(std::abs(block_.states()[row][i * lanes_ + lane]) <= scenario_.divergence_bound))
        return false;
    }
    return std::isfinite(costs_[row][lane]);
  }

  const Scenario& scenario_;
  const Plant& plant_;
  const Draw& draw_;
  std::span<Loop* const> loops_;
  const EpisodeOptions& options_;
  const StopFlag& stop_;
  int lanes_;
  PlantBlock block_;
  std::vector<PlantBlock> own_blocks_;  // each lane's, where they step in turn
  std::vector<Draw> own_draws_;         // and its signals over the block
  Series costs_;
  std::unique_ptr<LoopLanes> together_;  // null where each loop steps by itself
  Scorer scorer_;
  Sums::PerLane peak_{};
  std::array<Verdict, kBlock> verdicts_;
  std::array<const char*, kLanes> reasons_{};
  std::vector<Outcome> outcomes_;
  int running_;
};

}  // namespace

Change ChangeTo(const Cost& cost) {
  return {.cost = cost.given ? cost : Cost{.shape = cost.shape, .width = cost.width}};
}

std::vector<Outcome> RunEpisodes(const Scenario& scenario, const Draw& draw,
                                 std::span<Loop* const> loops, const EpisodeOptions& options,
                                 const StopFlag& stop) {
  return Episodes(scenario, draw, loops, options, stop).Run();
}

}  // namespace loopwise::sim
