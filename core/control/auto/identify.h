// From the record to a model: for a live loop, around its operating point; or for a whole log.
//
// The plant has changed if its newest rows are far more likely without the older ones. The model is
// then of those rows alone.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/control/auto/experiment.h"
#include "core/control/auto/search.h"

namespace loopwise::adaptive {

struct Inquiry {
  Structure structure;  // the one in use
  Vector centre;        // the readings around which the model should hold
  Effort effort;
  int suspect = 0;              // how many of the newest rows may be of a plant that has changed
  bool watched = false;         // another controller chose the inputs
  std::optional<Model> filler;  // the model in use, if it is proven and the sensor is slow
};

struct Identified {
  // Output i's `target`, drawn in to a part of the way beyond both `y` and the rows.
  double Tempered(int i, double target, double y) const {
    const double known = std::clamp(target, std::min(low[i], y), std::max(high[i], y));
    const double share = model.freedom > kSettledRows ? kExtrapolation : kFirstExtrapolation;
    return std::isfinite(target) ? std::lerp(known, target, share) : target;
  }

  Model model;
  Vector centre;
  Vector low, high;    // of the readings in the record
  int valid_rows = 0;  // if the plant has changed, the rows since; else 0
  Experiment experiment = Experiment::kAnswered;  // if not, the model proves nothing
};

// Nothing if the rows are too few, or if no fit is sound.
std::optional<Identified> Identify(const Record& record, const Inquiry& inquiry);
// Searches until the structure has settled. The model is for the whole range of the rows.
std::optional<Identified> IdentifyLog(const Record& record);

}  // namespace loopwise::adaptive
