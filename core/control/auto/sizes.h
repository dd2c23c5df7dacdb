// The sizes of one `auto` controller, and the bounds that follow from them.
#pragma once

#include <algorithm>

#include "core/control/auto/constants.h"

namespace loopwise::adaptive {

inline int CountUp(int count) { return std::min(count + 1, kMostCount); }

struct Sizes {
  // What drives the plant: its inputs, then its measured disturbances.
  int drives() const { return inputs + disturbances; }
  // The values in one sample: outputs, then drives.
  int block() const { return outputs + drives(); }
  // A plant with many channels shows its state in fewer lags, and each lag costs more to fit.
  int max_order() const {
    return block() <= 2 ? 12 : block() <= 4 ? 9 : block() <= 10 ? 6 : block() <= 24 ? 4 : 2;
  }
  int max_delay() const { return delay + kHiddenDelay; }
  // A page of the record has rows enough to fit a model by itself.
  int page() const { return std::max(kPageRows, 2 * max_order() * block()) + 2 * delay; }
  int capacity() const { return std::max(kPages * page() + kLongestBridge + 1, least_capacity); }
  // The steps that a redesign is given, for a model of `age` rows.
  int lead(int age) const {
    return std::min(age * block() / kLeadValues, kLeastLead + block() * block() / kLeadChannels);
  }

  int outputs = 0;
  int inputs = 0;
  int disturbances = 0;
  int delay = 0;           // as declared
  int least_capacity = 0;  // of the record, while it holds a whole log
};

}  // namespace loopwise::adaptive
