// A sensor that reports less often than the loop steps, and repeats its value meanwhile.
//
// Taken at face value, its staircase would be learned as though it were the plant. So the model
// still predicts every step, but between reports it runs on its own predictions, and it is fitted
// and corrected only on the change from one report to the next.
#pragma once

#include <optional>

#include "core/control/auto/model.h"

namespace loopwise::adaptive {

// The steps between the sensors' reports: about the least that the readings have ever stood still.
int ReportPeriod(const Record& record);

// `record`, with each held reading linked as Link::kHeld, and replaced by what `filler` predicts.
// With no filler it stays as it is.
Record Filled(const Record& record, int period, std::optional<Model> filler);

// Whether `model`, left to its own predictions between the reports of a filled record, misleads.
// The fit cannot tell, since it is given the filler's.
bool Strays(const Record& filled, const Model& model);

}  // namespace loopwise::adaptive
