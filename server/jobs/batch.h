// Up to eight seeds of one cell. Its controllers share the draw and the comparators' costs.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/sim/clairvoyant.h"
#include "server/jobs/columns.h"
#include "server/jobs/plan.h"

namespace loopwise::jobs {

// A finished run, as it is stored. Both strings are a v1::ResultsResponse, so merging many of them
// makes a chunk.
struct RunRecord {
  uint64_t run = 0;
  v1::RunStatus status = v1::RUN_STATUS_UNSPECIFIED;
  std::string row;
  std::string curve;  // empty if none is kept
};

// The work that batches of one cell share if they have the same plant. Each part is done by the
// first thread that needs it.
class CellCache {
 public:
  // Every reference outlives the cache.
  CellCache(const Plan& plan, const Cell& cell, uint64_t seed, const sim::StopFlag& stop)
      : plan_(plan), cell_(cell), seed_(seed), stop_(stop) {}

  const Plan& plan() const { return plan_; }
  const Cell& cell() const { return cell_; }
  const sim::StopFlag& stop() const { return stop_; }
  const absl::StatusOr<sim::Scenario>& scenario();
  // These need a scenario.
  sim::Draw Draw(std::span<const uint64_t> seeds);
  const sim::Clairvoyant& clairvoyant();

 private:
  const Plan& plan_;
  const Cell& cell_;
  uint64_t seed_;
  const sim::StopFlag& stop_;
  std::once_flag scenario_once_;
  absl::StatusOr<sim::Scenario> scenario_;
  std::array<std::once_flag, 2> fixed_once_;
  std::array<sim::Draw, 2> fixed_;  // for one lane, and for many
  std::once_flag clairvoyant_once_;
  std::optional<sim::Clairvoyant> clairvoyant_;
};

class Batch {
 public:
  Batch(std::shared_ptr<CellCache> cache, std::vector<uint64_t> seed_indices);

  // Runs the cell's controller at `position` on every seed. Threads may call it at once. The
  // records mean nothing if the stop flag was set meanwhile. An error is the server's own fault.
  absl::StatusOr<std::vector<RunRecord>> Run(size_t position);

  // For runs that someone else steps. Prepare makes the scenario and the draw.
  absl::Status Prepare();
  int runs() const { return static_cast<int>(seeds_.size()); }
  const sim::Scenario& scenario() const { return *cache_->scenario(); }
  const sim::Draw& draw() const { return draw_; }
  // Their records, as those of the cell's first controller.
  std::vector<RunRecord> Records(const std::vector<sim::Outcome>& outcomes);

 private:
  void Compare(const sim::Scenario& scenario);
  RunRecord Record(size_t position, size_t lane, const Measured& measured) const;

  std::shared_ptr<CellCache> cache_;
  const Plan& plan_;
  const Cell& cell_;
  std::vector<uint64_t> seed_indices_;
  std::vector<uint64_t> seeds_;
  std::once_flag draw_once_;
  sim::Draw draw_;
  std::once_flag comparators_once_;
  std::vector<ComparatorScores> comparators_;
};

}  // namespace loopwise::jobs
