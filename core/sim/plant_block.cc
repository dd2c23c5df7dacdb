#include "core/sim/plant_block.h"

#include <algorithm>

namespace loopwise::sim {

PlantBlock::PlantBlock(const Plant& plant, int lanes, bool noisy, const double* start)
    : delay_(plant.delay),
      lead_(std::max(delay_, 1)),
      A_(plant.A, lanes),
      B_(plant.B, lanes),
      C_(plant.C, lanes),
      x_(kRows + 1, plant.states(), lanes),
      u_(lead_ + kRows, plant.inputs(), lanes) {
  if (plant.equations || !plant.ShowsState()) y_ = Series(kRows + 1, plant.outputs(), lanes);
  if (noisy) readings_ = Series(kRows + 1, plant.outputs(), lanes);
  // Lanes that never step are scored too.
  x_.SetZero();
  y_.SetZero();
  std::copy_n(start, x_.width(), x_[0]);
  for (int row = 0; row < u_.steps(); ++row) u_.SetAllLanes(row, plant.u0);
}

void PlantBlock::Slide(int count) {
  x_.Slide(count, 1);
  u_.Slide(count, lead_);
}

void PlantBlock::Merge(std::span<const PlantBlock> lanes, int count) {
  x_.Merge(1, count, [&](int lane) { return lanes[lane].x_[1]; });
  y_.Merge(0, count, [&](int lane) { return lanes[lane].y_[0]; });
  u_.Merge(lead_, count, [&](int lane) { return lanes[lane].u_[lead_]; });
}

}  // namespace loopwise::sim
