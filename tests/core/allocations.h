// Counts heap allocations, so that a test can prove that a step makes none.
#pragma once

#include <cstddef>

namespace loopwise {

// The number of allocations that this thread has made so far, through malloc or new.
size_t AllocationsSoFar();

// The number of allocations that `work` makes.
template <typename Work>
size_t CountAllocations(Work&& work) {
  const size_t before = AllocationsSoFar();
  work();
  return AllocationsSoFar() - before;
}

}  // namespace loopwise
