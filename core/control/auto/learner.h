// Keeps a model and its law up to date: records each step, schedules redesigns, and decides which
// of their results go live.
#pragma once

#include <cstdint>

#include "core/control/auto/change_watch.h"
#include "core/control/auto/predictor.h"
#include "core/control/auto/redesign.h"
#include "core/control/auto/screen.h"

namespace loopwise::adaptive {

class Learner {
 public:
  explicit Learner(const Sizes& sizes);

  // Takes the next row, and records it unless learning is frozen.
  void Take(const double* sample, Link link);
  // Likewise, after `missed` steps that went unseen, or an unknown number if that is 0. A short gap
  // is filled with rows on a straight line, so that the filters keep their place in time.
  void TakeAfterGap(const double* sample, int missed);
  // Likewise, for a row that follows the last. Returns whether its reading was screened out, and
  // replaced by its prediction.
  bool TakeScreened(const double* sample);
  // Takes a row that is not to be recorded.
  void Skip(const double* sample);

  // Does one step's share of redesigning.
  void Work();
  // Brings the next redesign forward.
  void Hurry();
  // For rows taken in bulk: searches until the structure has settled.
  void Digest();
  // Marks the rows so far as invented. Their model serves until real rows give a better one.
  void Borrow();
  // Drops all that was learned.
  void Forget();
  void Freeze(bool frozen);
  void Reweigh(const Weights& weights);

  // Whether there is a model and a law; and whether an input's effect in it is beyond doubt.
  bool ready() const { return ready_; }
  bool proven() const { return ready_ && model_.Responds(); }
  bool borrowed() const { return borrowed_; }
  // The rows learned from since the plant last changed.
  int age() const { return age_; }
  // The last row taken.
  const Buffer& last() const { return last_; }
  const Model& model() const { return model_; }
  const Law& law() const { return law_; }
  const ChangeWatch& change() const { return change_; }
  Predictor& predictor() { return predictor_; }
  const Predictor& predictor() const { return predictor_; }
  // The cost of errors with these squares, by the diagonal of the user's Q or of the law's own.
  double Cost(const Buffer& squares) const;

  void Archive(StateArchive& archive);
  size_t Bytes() const;

 private:
  void Watch();
  void Begin(Purpose purpose);
  int64_t Slice() const;
  void Finish();
  bool ChallengerWins();
  bool KnowsLess(const Model& model) const;
  void Install();

  Sizes sizes_;
  int64_t budget_;          // of multiplications in a step
  int64_t usual_work_ = 0;  // the recent peak of a refit's multiplications
  Record record_;
  Model model_;
  Law law_;
  Weights weights_;
  Predictor predictor_;
  Redesign redesign_;
  ChangeWatch change_;
  Screen screen_;
  Buffer last_;
  Buffer guess_;
  Buffer marked_;  // the last row when the last refit began
  bool ready_ = false;
  bool frozen_ = false;
  bool borrowed_ = false;
  bool refit_next_ = false;  // a young model in doubt is refitted between challenges
  bool news_ = false;        // there has been a surprise or a real move since the last refit began
  int age_ = 0;
  int round_ = 0;
  int wait_ = 0;  // the rows to learn from before the next redesign
};

}  // namespace loopwise::adaptive
