// Spreads the parts of one long step over the cores.
#pragma once

#include <cstddef>

#include "absl/functional/function_ref.h"

namespace loopwise {

// Runs work(0) … work(count − 1), in any order, and returns when all are done. The calling thread
// does the work itself, and is helped once the parts so far show that waking others will pay, if
// nobody else has their help.
void ParallelFor(size_t count, absl::FunctionRef<void(size_t)> work);

}  // namespace loopwise
