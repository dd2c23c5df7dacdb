#include "core/sim/episode.h"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "core/control/lanes.h"
#include "core/sim/plant_block.h"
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
        runs_(static_cast<int>(loops.size())),
        simulation_(scenario, draw, runs_),
        block_(simulation_.block()) {
    const bool in_lanes = lanes_ == kLanes && scenario.LinearThroughout();
    if (in_lanes && options.preview == 0) together_ = LoopLanes::Join(loops);
    if (in_lanes && together_ == nullptr) {
      for (int lane = 0; lane < kLanes; ++lane) {
        own_blocks_.emplace_back(plant_, 1, !draw.noise.empty(), draw.starts.Lane(lane)[0]);
        own_draws_.push_back({Series(kBlock, draw.w.channels(), 1),
                              Series(kBlock + options.preview, draw.r.channels(), 1),
                              Series(kBlock, draw.noise.channels(), 1)});
      }
    }
    for (int lane = 0; lane < runs_; ++lane) {
      if (loops[lane] == nullptr) simulation_.End(lane, Ending::kRefused, 0);
    }
  }

  std::vector<Outcome> Run() {
    while (simulation_.first() < scenario_.steps && simulation_.AnyRunning()) {
      const int first = simulation_.first();
      const int index = scenario_.CostAt(first);
      if (index > 0 && scenario_.costs[index].step == first && options_.tell_costs) Tell(index);
      const int count = std::min(kBlock, scenario_.CostEnd(index) - first);
      if (together_ != nullptr) {
        StepTogether(first, count);
      } else if (scenario_.LinearThroughout()) {
        StepInTurn(first, count);
      } else {
        StepSideBySide(first, count);
      }
      if (stop_) return std::vector<Outcome>(runs_);
      simulation_.Review(count);
      if (options_.watch) Show(first, count);
      simulation_.Next(count);
    }
    if (together_ != nullptr) together_->Sync();
    std::vector<Outcome> outcomes = simulation_.Finish();
    for (int lane = 0; lane < runs_; ++lane) {
      if (!Running(lane)) continue;
      const char* reason = together_ == nullptr ? reasons_[lane] : together_->verdict(lane).reason;
      if (reason != nullptr) outcomes[lane].message = reason;
    }
    return outcomes;
  }

 private:
  bool Running(int lane) const { return simulation_.Running(lane); }

  void Tell(int index) {
    const TimedCost& timed = scenario_.costs[index];
    const Change change = ChangeTo(timed.cost);
    if (together_ != nullptr) together_->Sync();
    for (int lane = 0; lane < runs_; ++lane) {
      if (!Running(lane)) continue;
      const absl::Status status = loops_[lane]->Update(change);
      if (status.ok()) continue;
      simulation_.End(lane, Ending::kRefused, timed.step,
                      absl::StrCat("cost_changes[", index - 1, "]: ", status.message()));
    }
  }

  void StepTogether(int first, int count) {
    for (int lane = 0; lane < runs_; ++lane) {
      if (!Running(lane) && !std::exchange(dropped_[lane], true)) together_->Drop(lane);
    }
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
    for (int lane = 0; lane < runs_; ++lane) {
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

  // For any other plant: its lanes move together, and each loop acts alone.
  void StepSideBySide(int first, int count) {
    const size_t p = plant_.outputs();
    Vector y(p), u(plant_.inputs());
    const auto room = [&](const Series& series) {
      return Vector(series.channels() * (1 + options_.preview));
    };
    Vector r = room(draw_.r);
    struct Forecast {
      const Series& series;
      Values StepInput::* field;
      Vector own;  // one lane's rows
    };
    std::vector<Forecast> forecasts;
    for (const auto& [series, field] : {std::pair(&draw_.d, &StepInput::d),
                                        {&draw_.y_low, &StepInput::y_low},
                                        {&draw_.y_high, &StepInput::y_high},
                                        {&draw_.price, &StepInput::price}}) {
      if (series->channels() > 0) forecasts.push_back({*series, field, room(*series)});
    }
    StepInput input;
    const bool untargeted =
        scenario_.HasBand() && scenario_.costs[scenario_.CostAt(first)].cost.Q.isZero(0);
    for (int row = 0; row < count && !stop_; ++row) {
      const int step = first + row;
      const size_t shown = std::min(1 + options_.preview, scenario_.steps - step);
      simulation_.Read(row);
      for (int lane = 0; lane < runs_; ++lane) {
        if (!Running(lane)) continue;
        const auto ahead = [&](const Series& series, Vector& out) {
          return Gather(series[step], lane, series.channels() * shown, out);
        };
        restarts_[row] = simulation_.episode_end(lane) != EpisodeEnd::kNone;
        input.y = Gather(block_.readings()[row], lane, p, y);
        input.new_episode = restarts_[row];
        for (auto& [series, field, own] : forecasts) input.*field = ahead(series, own);
        input.r = input.preview = {};
        if (!untargeted || !loops_[lane]->controller().Honours().bands_and_prices) {
          const Values references = ahead(draw_.r, r);
          input.r = references.first(p);
          input.preview = references.subspan(p);
        }
        verdicts_[row] = loops_[lane]->Act(input, AsMutableValues(u));
        loops_[lane]->Learn();
        reasons_[lane] = verdicts_[row].reason;
        for (int j = 0; j < u.size(); ++j) block_.action(row)[j * lanes_ + lane] = u[j];
      }
      simulation_.Advance(row);
    }
  }

  // Copies a lane's first `count` values, from the start of a row on, to the front of `out`.
  Values Gather(const double* row, int lane, size_t count, Vector& out) const {
    for (size_t i = 0; i < count; ++i) out[i] = row[i * lanes_ + lane];
    return AsValues(out).first(count);
  }

  void Show(int first, int count) const {
    options_.watch({first, Running(0) ? count : simulation_.StepsTaken(0) - first, block_.states(),
                    block_.readings(), block_.inputs(), simulation_.costs(), verdicts_.data(),
                    restarts_.data()});
  }

  const Scenario& scenario_;
  const Plant& plant_;
  const Draw& draw_;
  std::span<Loop* const> loops_;
  const EpisodeOptions& options_;
  const StopFlag& stop_;
  int lanes_;
  int runs_;
  Simulation simulation_;
  PlantBlock& block_;
  std::vector<PlantBlock> own_blocks_;   // each lane's, where they step in turn
  std::vector<Draw> own_draws_;          // and its signals over the block
  std::unique_ptr<LoopLanes> together_;  // null where each loop steps by itself
  std::array<bool, kLanes> dropped_{};   // from those lanes
  std::array<Verdict, kBlock> verdicts_;
  std::array<bool, kBlock> restarts_{};
  std::array<const char*, kLanes> reasons_{};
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
