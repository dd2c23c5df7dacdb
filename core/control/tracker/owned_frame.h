// The frame of one tracker, with the memory that it points into.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "core/control/tracker/kernel.h"

namespace loopwise {

class OwnedFrame : public TrackerFrame {
 public:
  // Its layout may later change to any that is no larger.
  explicit OwnedFrame(const TrackerLayout& largest)
      : TrackerFrame{.layout = largest},
        capacity_(largest.size),
        memory_(AllocateAligned(capacity_)),
        table_(TableSize(largest)) {
    data = memory_.get();
  }

  OwnedFrame(const OwnedFrame& other)
      : TrackerFrame(other),
        capacity_(other.capacity_),
        memory_(AllocateAligned(capacity_)),
        table_(other.table_.size()) {
    data = memory_.get();
    if (!linked()) return;
    StartRings();
    for (int age = 0; age < layout.z_count; ++age) {
      std::copy_n(other.z[age], layout.z_stride, z[age]);
    }
    for (int age = 0; age < layout.record_count; ++age) {
      std::copy_n(other.records[age], layout.record_size, records[age]);
    }
    std::copy(other.data + layout.policy, other.data + layout.size, data + layout.policy);
  }
  OwnedFrame& operator=(const OwnedFrame&) = delete;

  bool linked() const { return model != nullptr; }
  void StartRings() { Link(table_.data(), 1); }
  size_t Bytes() const { return sizeof(double) * (capacity_ + table_.size()); }

 private:
  size_t capacity_;
  AlignedDoubles memory_;
  std::vector<double*> table_;
};

}  // namespace loopwise
