// Asks for memory some time before it is used, so that the wait overlaps other work.
#pragma once

#include <cstddef>

namespace loopwise {

inline constexpr size_t kCacheLineBytes = 64;

// Always inlined, since GCC drops a call to a function that has no effect but a prefetch.
template <typename Value>
[[gnu::always_inline]] inline void Prefetch(const Value* first, size_t count) {
  for (size_t at = 0; at < count * sizeof(Value); at += kCacheLineBytes) {
    __builtin_prefetch(reinterpret_cast<const char*>(first) + at);
  }
}

}  // namespace loopwise
