// Memory for state that each step sweeps from end to end.
//
// On ordinary 4 kB pages, a sweep of many megabytes misses the processor's table of pages at nearly
// every page, which in a virtual machine costs more than the arithmetic does.
#pragma once

#include <memory_resource>

namespace loopwise {

// Large blocks get huge pages, if the kernel has them to give. Small ones come from the heap.
std::pmr::memory_resource* HugePages();

}  // namespace loopwise
