// One pass from the record to a new model and its law, done in slices of bounded work.
//
// It fits the structure in use and some of its neighbours, keeps the best, and designs for that.
// What it does depends only on its task and on rows that do not change meanwhile. So a pass in
// progress is saved as its task and the work done, and restored by doing that work again.
#pragma once

#include <array>
#include <cstdint>

#include "core/control/auto/delay_scan.h"
#include "core/control/auto/design.h"
#include "core/control/auto/evidence.h"
#include "core/control/auto/fit.h"

namespace loopwise::adaptive {

enum class Purpose : uint8_t {
  kRefit,      // from the whole record
  kChallenge,  // from the rows since the plant seemed to change
  kReweigh,    // a new law for the model in use
};

struct Task {
  Purpose purpose = Purpose::kRefit;
  int first = 0;  // the rows to fit
  int end = 0;
  bool search = true;        // whether to try other structures
  int round = 0;             // picks the neighbours to try
  double amplification = 1;  // of the law in use
  double lag = 1;
};

class Redesign {
 public:
  // The record, the model in use and the weights must not change during a pass, but for new rows.
  Redesign(const Sizes& sizes, const Record& record, const Model& current, const Weights& weights);

  void Begin(const Task& task);
  void Cancel() { stage_ = Stage::kIdle; }
  bool busy() const { return stage_ != Stage::kIdle; }
  // Does about `budget` more multiplications. Returns true when the pass has just ended.
  bool Advance(int64_t budget);

  // The results of a pass that has ended.
  const Task& task() const { return task_; }
  bool sound() const { return sound_; }
  int64_t spent() const { return spent_; }
  double score() const { return best_; }
  Model& model() { return model_; }
  Law& law() { return law_; }
  // The oldest page that the others can stand in for.
  int SparePage() const;

  void Archive(StateArchive& archive);

 private:
  enum class Stage : uint8_t { kIdle, kScan, kFit, kLeverage, kDesign };
  static constexpr int kMaxCandidates = 16;

  int64_t Step();
  void MeasureFloor();
  void Propose(Structure structure);
  void ProposeNeighbours();
  void BeginSearch(int most_order);
  void BeginFit();
  void EndFit();
  void BeginDesign();
  bool Overreaches() const;
  void EndDesign();

  Sizes sizes_;
  const Record& record_;
  const Model& current_;
  const Weights& weights_;
  DelayScan scan_;
  Fit fit_;
  Evidence evidence_;
  Design design_;
  Model model_;
  Law law_;
  Buffer floor_;
  Task task_;
  Stretch stretch_;
  Stage stage_ = Stage::kIdle;
  int64_t allowed_ = 0;
  int64_t spent_ = 0;
  std::array<Structure, kMaxCandidates> candidates_{};
  int most_order_ = 1;
  bool second_try_ = false;
  int proposed_ = 0;
  int tried_ = 0;
  double best_ = 0;
  bool sound_ = false;
};

}  // namespace loopwise::adaptive
