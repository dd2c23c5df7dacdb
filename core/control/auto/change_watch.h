// Notices when the plant may have changed, and judges a model fitted to the steps since.
//
// A step is a surprise if the model in use misses it by much. The first surprise opens a case, and
// several close together put the model in doubt. A challenger wins only if it explains the steps of
// the case far better than they were predicted, and the misses have not stopped: a jump of the load
// is a surprise too, but one that passes.
#pragma once

#include "core/control/auto/model.h"

namespace loopwise::adaptive {

class ChangeWatch {
 public:
  explicit ChangeWatch(int outputs) : missed_(outputs), lately_(outputs), usually_(outputs) {}

  // Counts a row of the record.
  void Count();
  // Takes a step's misses, and returns whether they are a surprise. A case opens or closes only if
  // `free` allows it.
  bool Observe(const Model& model, const Buffer& miss, bool free);
  void Open();
  void Close();

  // The rows since the case opened, with the one that opened it; 0 with no case.
  int rows() const { return rows_; }
  bool calm() const { return surprise_ < 0.1; }
  bool doubted() const { return rows_ > 4 && peak_ > 0.45; }
  // Whether the misses have gone on for so long that only probing can tell why.
  bool lost(const Sizes& sizes) const {
    return doubted() && surprise_ > 0.5 && rows_ > 5 + sizes.block;
  }

  // Twice the log of the odds on a challenger, whose score is Fit's.
  double Odds(const Model& challenger, double score) const;
  bool Wins(const Model& challenger, double score, const Model& model) const;
  // Whether the squared misses of the last few hundred steps are within `factor` of what `rival`
  // expects of itself.
  bool Within(double factor, const Model& rival) const;

  void Archive(StateArchive& archive);

 private:
  int rows_ = 0;
  double surprise_ = 0;  // the share of recent steps that were surprises
  double peak_ = 0;      // its highest in this case
  // Squared misses: their sum in this case, and their means over a few steps and over hundreds.
  Buffer missed_, lately_, usually_;
};

}  // namespace loopwise::adaptive
