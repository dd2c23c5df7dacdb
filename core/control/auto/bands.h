// Bands and prices: from the user's tables to what the plan takes.
//
// The plan keeps a margin inside each band, for the noise and for what the model has been missing.
// It also plans to go only a part of the way from the present reading to an edge, while the inputs'
// effect is in doubt. y_min…y_max count as a band with a wider margin, which no price can buy off.
#pragma once

#include "core/control/auto/learner.h"
#include "core/control/controller.h"

namespace loopwise::adaptive {

// Only the constructor and Update allocate.
class Bands {
 public:
  // Takes the settings that hold where a step gives none.
  void Update(const Problem& problem, const Units& units);

  // `demands` with what the settings and this step add.
  Demands Notice(const Observation& observation, Demands demands) const;
  // With no reference: writes the nearest readings that are in the band.
  void Nearest(const Observation& observation, const Units& units, Vector& reference) const;
  // Writes the outlook's bands and prices, after its changes.
  void Fill(const Observation& observation, const Units& units, const Learner& learner,
            const Vector& error, Outlook& outlook);
  // After the plan: wherever it has paid its way past y_min or y_max, puts them in the band's
  // place. Returns whether it did, so that the plan must be made again.
  bool HoldToLimits(const Law& law, Outlook& outlook) const;
  // After the plan: whether it leaves a band.
  bool Broken(const Law& law, const Outlook& outlook) const;

 private:
  void FillPrices(const Observation& observation, const std::vector<int>& ends,
                  Outlook& outlook) const;

  Vector low_, high_, cost_, price_, least_, most_, probe_;
  Vector margin_;             // inside each band
  Matrix floors_, ceilings_;  // y_min and y_max, as the outlook has its bands
  Demands standing_;
};

}  // namespace loopwise::adaptive
