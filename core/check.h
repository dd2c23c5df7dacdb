// Invariants. A broken one is a fault in Loopwise, never in its input, so it ends the process in
// every build: a restart recovers from what is stored, whereas going on might store nonsense.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <source_location>

namespace loopwise {

inline void Expect(bool holds, const char* invariant,
                   std::source_location where = std::source_location::current()) {
  if (holds) [[likely]] {
    return;
  }
  std::fprintf(stderr, "%s:%u: broken invariant: %s\n", where.file_name(), where.line(), invariant);
  std::abort();
}

}  // namespace loopwise
