#include "server/jobs/pending_runs.h"

#include <algorithm>
#include <utility>

#include "server/jobs/spec_plant.h"

namespace loopwise::jobs {
namespace {

// Seeds run side by side only while all their lanes fit in this.
constexpr size_t kMaxBatchBytes = size_t{256} << 20;

}  // namespace

PendingRuns::PendingRuns(std::string job, Plan plan, uint64_t start, std::vector<bool> finished,
                         std::shared_ptr<const sim::StopFlag> stop)
    : job_(std::move(job)),
      plan_(std::move(plan)),
      start_(start),
      finished_(std::move(finished)),
      stop_(std::move(stop)),
      next_(start) {}

PendingRuns::Share PendingRuns::Next(int workers) {
  const uint64_t end = start_ + finished_.size();
  while (next_ < end && !Wants(next_)) ++next_;
  if (next_ >= end || stopped()) return {};

  const Cell& cell = plan_.CellOf(next_);
  const size_t contenders = cell.contenders.size();
  const bool own_plants = VariesBySeed(plan_.spec.plants(cell.plant));
  const size_t widest =
      own_plants || cell.lane_bytes * sim::kLanes > kMaxBatchBytes ? 1 : sim::kLanes;
  const size_t width = std::clamp<size_t>(finished_.size() / contenders / workers, 1, widest);

  std::vector<uint64_t> seeds;
  std::vector<bool> wanted(contenders);
  for (uint64_t seed = (next_ - cell.first_run) / contenders;
       seed < plan_.seeds && seeds.size() < width && next_ < end; ++seed) {
    for (size_t position = 0; position < contenders; ++position) {
      if (!Wants(cell.Run(seed, position))) continue;
      wanted[position] = true;
      if (seeds.empty() || seeds.back() != seed) seeds.push_back(seed);
    }
    next_ = cell.Run(seed + 1, 0);
  }

  if (own_plants || cache_ == nullptr || &cache_->cell() != &cell) {
    cache_ = std::make_shared<CellCache>(plan_, cell, plan_.Seed(seeds.front()), *stop_);
  }
  Share share{.bytes =
                  cell.batch_bytes + cell.lane_bytes * (seeds.size() > 1 ? sim::kLanes + 1 : 1)};
  for (size_t position = contenders; position-- > 0;) {
    if (wanted[position]) share.positions.push_back(position);
  }
  share.batch = std::make_unique<Batch>(cache_, std::move(seeds));
  return share;
}

}  // namespace loopwise::jobs
