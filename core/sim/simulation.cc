#include "core/sim/simulation.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/math/infinity.h"

namespace loopwise::sim {

Simulation::Simulation(const Scenario& scenario, const Draw& draw, int runs)
    : scenario_(scenario),
      plant_(scenario.plant),
      draw_(draw),
      lanes_(draw.lanes()),
      episodic_(scenario.Episodic()),
      block_(plant_, lanes_, !draw.noise.empty(), draw.starts[0]),
      arriving_(1, plant_.inputs(), lanes_),
      final_readings_(1, plant_.outputs(), lanes_),
      costs_(PlantBlock::kRows, 1, lanes_),
      scorer_(scenario, draw),
      outcomes_(runs),
      running_(runs) {
  if (plant_.equations != nullptr) stepper_.emplace(*plant_.equations, lanes_);
  costs_.SetZero();
}

void Simulation::Observe(int row) {
  if (!stepper_) return block_.Observe(row);
  stepper_->Observe(block_.states()[row], draw_.d[DrawRow(row)], first_ + row, block_.output(row));
}

void Simulation::Read(int row) {
  Observe(row);
  block_.AddNoise(row, draw_.noise[DrawRow(row)]);
}

const double* Simulation::Arriving(int row) {
  const double* const sent = block_.inputs()[row - plant_.delay];
  if (!episodic_ || plant_.delay == 0) return sent;
  // What was sent in one episode does not arrive in the next.
  for (int at = 0; at < arriving_.width(); ++at) {
    const bool early = episodes_[at % lanes_].steps < plant_.delay;
    arriving_[0][at] = early ? plant_.u0[at / lanes_] : sent[at];
  }
  return arriving_[0];
}

void Simulation::Advance(int row) {
  const int step = first_ + row;
  if (stepper_) {
    double* const next = block_.state(row + 1);
    stepper_->Move(block_.states()[row], Arriving(row), draw_.d[step], step, next);
    const double* const w = draw_.w[step];
    for (int at = 0; at < draw_.w.width(); ++at) {
      // A state that has left its equations' domain counts as past every bound.
      next[at] = std::isnan(next[at]) ? kInfinity : next[at] + w[at];
    }
  } else {
    block_.Move(row, draw_.w[step], Arriving(row));
  }
  if (episodic_) TurnEpisodes(row + 1);
}

void Simulation::TurnEpisodes(int row) {
  Sums::PerLane until{};
  if (stepper_) {
    stepper_->Until(block_.states()[row], draw_.d[DrawRow(row)], first_ + row, until.data());
  }
  bool any = false;
  for (int lane = 0; lane < std::ssize(outcomes_); ++lane) {
    Episode& episode = episodes_[lane];
    const bool bounded = Bounded(lane, row);
    ++episode.steps;
    if (bounded ? until[lane] != 0 : scenario_.divergence_ends_episode) {
      episode.end = EpisodeEnd::kTerminated;
      ++outcomes_[lane].terminations;
    } else {
      const bool over = bounded && episode.steps == scenario_.episode_steps;
      episode.end = over ? EpisodeEnd::kTruncated : EpisodeEnd::kNone;
    }
    any |= episode.end != EpisodeEnd::kNone;
  }
  if (!any) return;
  Read(row);
  std::copy_n(block_.readings()[row], final_readings_.width(), final_readings_[0]);
  for (int lane = 0; lane < std::ssize(outcomes_); ++lane) {
    Episode& episode = episodes_[lane];
    if (episode.end == EpisodeEnd::kNone) continue;
    episode.steps = 0;
    const double* const start = draw_.starts[++episode.number % draw_.starts.steps()];
    for (int at = lane; at < draw_.starts.width(); at += lanes_) block_.state(row)[at] = start[at];
  }
}

bool Simulation::Bounded(int lane, int row) const {
  for (int i = 0; i < plant_.states(); ++i) {
    if (!(std::abs(block_.states()[row][i * lanes_ + lane]) <= scenario_.divergence_bound)) {
      return false;
    }
  }
  return true;
}

void Simulation::RefuseCrossedBands(int count) {
  for (int step = first_; step < first_ + count; ++step) {
    for (int at = 0; at < draw_.y_low.width(); ++at) {
      const int lane = at % lanes_;
      if (lane >= std::ssize(outcomes_) || !Running(lane)) continue;
      if (draw_.y_low[step][at] <= draw_.y_high[step][at]) continue;
      End(lane, Ending::kRefused, step, absl::StrCat("y_low: it is above y_high at step ", step));
    }
  }
}

void Simulation::Review(int count) {
  scorer_.Add(count, block_.outputs(), block_.inputs(), costs_.From(0));
  if (!draw_.y_low.empty() && !draw_.y_high.empty()) RefuseCrossedBands(count);
  RaisePeak(lanes_, count * plant_.states(), block_.states()[0], peak_);
  for (int lane = 0; lane < std::ssize(outcomes_); ++lane) {
    if (Running(lane) &&
        !(peak_[lane] <= scenario_.divergence_bound && std::isfinite(scorer_.total_cost(lane)))) {
      int row = 0;
      while (row + 1 < count && Bounded(lane, row) && std::isfinite(costs_[row][lane])) ++row;
      End(lane, Ending::kDiverged, first_ + row);
    }
  }
}

void Simulation::Next(int count) {
  block_.Slide(count);
  first_ += count;
}

void Simulation::End(int lane, Ending ending, int steps, std::string message) {
  outcomes_[lane].ending = ending;
  outcomes_[lane].steps = steps;
  outcomes_[lane].message = std::move(message);
  --running_;
}

std::vector<Outcome> Simulation::Finish() {
  Observe(0);
  for (int lane = 0; lane < std::ssize(outcomes_); ++lane) {
    Outcome& outcome = outcomes_[lane];
    outcome.score = scorer_.Finish(lane, block_.outputs()[0]);
    if (Running(lane)) {
      outcome.steps = scenario_.steps;
      outcome.peak_state = peak_[lane];
    } else {
      outcome.score.GiveUp(scenario_, outcome.steps);
      outcome.peak_state = kInfinity;
    }
  }
  return outcomes_;
}

}  // namespace loopwise::sim
