// The memory that a step touches. Among many sessions, each step finds its own out of the cache,
// and would wait for one pointer after another. A server can instead ask for it all a step ahead.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>

namespace loopwise {

class Footprint {
 public:
  // What does not fit is left out. So is the far end of a long array, which the processor foresees.
  void Add(const void* start, size_t bytes) {
    if (bytes == 0 || count_ == ranges_.size()) return;
    ranges_[count_++] = {static_cast<const char*>(start), std::min(bytes, kLongestBytes)};
  }
  template <typename Object>
  void AddObject(const Object& object) {
    Add(&object, sizeof(object));
  }
  template <typename Contiguous>
  void AddValues(const Contiguous& values) {
    Add(static_cast<const void*>(values.data()), values.size() * sizeof(*values.data()));
  }

  // Fetches the list itself, some time before Prefetch.
  void PrefetchList() const { Fetch({reinterpret_cast<const char*>(this), sizeof(*this)}); }
  // It does no harm if the memory has been freed since.
  void Prefetch() const {
    for (const std::span<const char> range : std::span(ranges_).first(count_)) Fetch(range);
  }

 private:
  static constexpr size_t kLineBytes = 64;
  static constexpr size_t kLongestBytes = 4096;

  static void Fetch(std::span<const char> range) {
    for (size_t at = 0; at < range.size(); at += kLineBytes) __builtin_prefetch(&range[at], 0, 2);
    __builtin_prefetch(&range.back(), 0, 2);
    asm volatile("");  // or GCC drops a function that only prefetches
  }

  size_t count_ = 0;
  std::array<std::span<const char>, 31> ranges_;
};

}  // namespace loopwise
