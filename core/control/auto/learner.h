// Keeps a design up to date: it records each step, and decides when to redesign and whether the
// result goes live.
//
// A redesign takes effect as many steps after its rows as Sizes::lead gives, however long it takes.
#pragma once

#include <optional>
#include <span>

#include "core/control/auto/innovations.h"
#include "core/control/auto/redesign.h"
#include "core/control/auto/screen.h"
#include "core/deferred.h"

namespace loopwise::adaptive {

class Learner {
 public:
  explicit Learner(const Sizes& sizes);

  // These take a step, and allocate nothing. Take returns false if the reading is an outlier. A
  // sample whose drives are not `trusted` moves the load observer, but is not fitted.
  bool Take(const Sample& sample, Link link, std::span<const bool> missing = {},
            bool trusted = true);
  // After `missed` unseen steps, or an unknown number if that is 0.
  void TakeAfterGap(const Sample& sample, int missed);
  // The first live step after a log. It follows the log's last row if the model finds that likely.
  void TakeAfterLog(const Sample& sample);
  // Before a reset: drops the last steps, in which the plant lay fallen and obeyed other laws.
  void DropFall(int steps);
  // After each of those.
  void Aim(const Sample& reference);

  // Starts a redesign, or installs one, if that is due.
  void Work();
  // Whether the model rests on so few rows that the newest is worth a redesign before the action.
  bool eager() const { return fell_ || (age_ < kEagerRows && sizes().lead(age_) == 0); }

  void SetMode(bool frozen, bool shadow);
  void SetGoal(const Goal& goal);
  // Drops all that was learned.
  void Forget() { Borrow(Record(sizes()), std::nullopt); }
  // Learns all that it can from `log`, and keeps the rows that there is room for; or, if they prove
  // nothing, says why.
  Experiment Digest(const Record& log);
  // Starts afresh from `record`, under `model` until the rows give a reliable one.
  void Borrow(Record record, std::optional<Model> model);

  const Sizes& sizes() const { return record_.sizes(); }
  const Record& record() const { return record_; }
  const Goal& goal() const { return request_.goal; }
  Design* design() { return design_ ? &*design_ : nullptr; }
  const Design* design() const { return design_ ? &*design_ : nullptr; }
  // There is a design.
  const Model& model() const { return design()->model(); }
  bool proven() const { return design_ && model().Responds(); }
  bool borrowed() const { return borrowed_; }
  const Innovations& innovations() const { return innovations_; }
  const Vector& last() const { return last_; }
  auto reading() const { return last_.head(sizes().outputs); }
  auto input() const { return last_.segment(sizes().outputs, sizes().inputs); }
  // How far each reading has come towards its reference.
  const Vector& reached() const { return reached_; }
  // The rows learned from since the plant last changed.
  int age() const { return age_; }

  // For an exact section. Before reading, Borrow the record and set the goal.
  void Archive(StateArchive& archive);
  size_t Bytes() const;

 private:
  // `calm` is as of the row before. `late`: that row was doubted, so its step has only now been
  // seen.
  void MarkJumps(int calm, bool late);
  // Whether the readings are well outside those that the model was fitted to.
  bool Beyond() const;
  // The age that paces redesigns: a surprise makes a model young again.
  int PacingAge() const;
  bool Due() const;
  void Install(std::optional<Design> design);

  Record record_;
  Request request_;
  std::optional<Design> design_;
  std::optional<Deferred<std::optional<Design>>> coming_;
  Innovations innovations_;
  Screen screen_;
  Vector last_, guess_;
  Vector reached_;
  bool frozen_ = false;
  bool borrowed_ = false;
  bool fell_ = false;      // the model in use is of rows that DropFall has dropped
  bool episodic_ = false;  // the plant has been reset
  int age_ = 0;
  int passed_ = 0;  // the rows since a surprise began, if it has passed and is yet to be examined
  int waited_ = 0;  // the rows since the last redesign began
  int lead_ = 0;    // and those after which it takes effect
};

}  // namespace loopwise::adaptive
