// The durable tier of `auto`'s state (core/archive.h): all that a later build needs to go on.
//
// Values are in the terms of units.h, which the stored origins and the problem's u0 and probe fix.
#pragma once

#include <optional>

#include "core/control/auto/format1.h"
#include "core/control/auto/model.h"
#include "core/control/auto/units.h"

namespace loopwise::adaptive {

struct Memory {
  explicit Memory(const Sizes& sizes);
  // From what release 0.1.0 stored.
  Memory(const Sizes& sizes, Units units, const format1::AutoState& state);

  void Archive(StateArchive& archive);

  Vector origin, d_origin;
  Record record;
  std::optional<Model> model;  // if one is proven; with the load as last estimated
  Vector last;                 // the last sample
  Vector action;               // the last one; before any, the log's last input
  Demands demands;
  bool placed = false;   // a log or a step has set the origins
  bool started = false;  // it has taken a step
  bool withdrawn = false;
};

}  // namespace loopwise::adaptive
