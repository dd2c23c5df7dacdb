// Checks a loop's names, units and dt.
#pragma once

#include <cstddef>
#include <memory>

#include "absl/status/statusor.h"
#include "core/control/problem.h"
#include "loopwise/v1/loop.pb.h"

namespace loopwise {

inline constexpr size_t kMaxLabelBytes = 128;

// Fills in each count that `config` leaves to its names. The result is null if it has no labels.
absl::StatusOr<std::shared_ptr<const ChannelNames>> ResolveLabels(v1::LoopConfig& config);

}  // namespace loopwise
