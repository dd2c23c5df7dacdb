// The value of a limit that is not set, and of a cost that cannot be met.
#pragma once

#include <limits>

namespace loopwise {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

}  // namespace loopwise
