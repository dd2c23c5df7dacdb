// Keeps a model and its law up to date: records each step, schedules redesigns, and notices when
// the plant has changed.
//
// After lasting surprise, a challenger is fitted to the steps since then. Only if it explains them
// far better than the model in use predicted them are the older steps dropped, since a jump of the
// load is a surprise too.
#pragma once

#include <cstdint>

#include "core/control/auto/predictor.h"
#include "core/control/auto/redesign.h"

namespace loopwise::adaptive {

class Learner {
 public:
  explicit Learner(const Sizes& sizes);

  // Takes the next row, and records it unless learning is frozen.
  void Take(const double* sample, Link link);
  // Likewise, after `missed` steps that went unseen, or an unknown number if that is 0. A short gap
  // is filled with rows on a straight line, so that the filters keep their place in time.
  void TakeAfterGap(const double* sample, int missed);
  // Likewise, for a row that follows the last. A lone reading that is far from its prediction is
  // replaced by that; the result is how far it was, in standard deviations, or else 0.
  double TakeScreened(const double* sample);
  // Takes a row that is not to be recorded.
  void Skip(const double* sample);
  // Does one step's share of redesigning.
  void Work();
  // For rows taken in bulk: searches until the structure has settled.
  void Digest();
  // Marks the rows so far as invented. Their model serves until real rows give a better one.
  void Borrow();
  // Drops all that was learned.
  void Forget();

  void Freeze(bool frozen);
  void Reweigh(const Weights& weights);

  bool ready() const { return ready_; }
  bool proven() const { return ready_ && model_.Responds(); }
  // The last row taken.
  const Buffer& last() const { return last_; }
  bool borrowed() const { return borrowed_; }
  // Whether the plant may have changed a few steps ago.
  bool doubted() const { return !borrowed_ && suspect_ > 4 && peak_ > 0.45; }
  // Whether the model has been missing badly for a while.
  bool lost() const { return doubted() && surprise_ > 0.5 && suspect_ > 5 + sizes_.block; }
  // The rows learned from since the plant last changed.
  int age() const { return age_; }
  const Model& model() const { return model_; }
  const Law& law() const { return law_; }
  // The cost of errors with these squares, by the diagonal of the user's Q or of the law's own.
  double Cost(const Buffer& squares) const;
  Predictor& predictor() { return predictor_; }
  const Predictor& predictor() const { return predictor_; }

  void Archive(StateArchive& archive);
  size_t Bytes() const;

 private:
  void Watch();
  void Begin(Purpose purpose);
  void Finish();
  bool ChallengerWins();
  bool KnowsLess(const Model& model) const;
  void Install();

  Sizes sizes_;
  int64_t budget_;
  Record record_;
  Model model_;
  Law law_;
  Weights weights_;
  Predictor predictor_;
  Redesign redesign_;
  bool ready_ = false;
  bool frozen_ = false;
  bool borrowed_ = false;
  bool challenged_ = false;  // the last redesign was a challenge
  bool screened_ = false;    // the last reading was replaced
  int age_ = 0;
  int round_ = 0;
  int wait_ = 0;         // the steps until the next redesign
  double surprise_ = 0;  // the share of recent steps that were missed badly
  double peak_ = 0;      // its highest since the suspicion began
  int suspect_ = 0;      // how many of the last rows may come from a changed plant
  Buffer last_;
  Buffer guess_;
  Buffer read_;  // the last reading, even if it was replaced
  int stuck_for_ = 0;
  Buffer missed_;   // the sum of each output's squared misses over those
  Buffer lately_;   // and their mean over the last few
  Buffer usually_;  // and over the last few hundred
};

}  // namespace loopwise::adaptive
