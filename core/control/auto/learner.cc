#include "core/control/auto/learner.h"

#include <algorithm>
#include <utility>

namespace loopwise::adaptive {

Learner::Learner(const Sizes& sizes)
    : record_(sizes),
      innovations_(sizes.outputs),
      screen_(sizes.outputs),
      last_(Vector::Zero(sizes.block())),
      guess_(last_) {
  Forget();
}

bool Learner::Take(const Sample& sample, Link link, std::span<const bool> missing, bool trusted) {
  Screen::Finding finding = Screen::Finding::kSound;
  if (link != Link::kFollows) screen_.Skip();
  if (Restarts(link)) {
    last_ = sample;
    if (design_) design_->estimator.Take(model(), sample, link);
  } else {
    guess_ = last_;
    last_ = sample;
    if (design_) design_->estimator.Predict(model(), last_.tail(sizes().drives()));
    const bool held = design_ && design_->estimator.Holds(model(), reading());
    if (link == Link::kFollows && !held) {
      finding = screen_.Examine(proven() ? design() : nullptr, innovations_, guess_, missing,
                                last_.head(sizes().outputs));
    }
    if (design_) design_->estimator.Correct(model(), reading(), link);
  }
  if (finding == Screen::Finding::kBorneOut) {
    if (!frozen_) record_.Amend(screen_.doubted());
  } else if (finding != Screen::Finding::kSound) {
    link = Link::kUnlearned;
  }
  if (!trusted) link = Link::kUnlearned;
  if (link == Link::kRest) {
    reached_ = reading();
    episodic_ = age_ > 0;
  }
  if (!frozen_) record_.Append(last_, link);
  if (link != Link::kFollows) return finding != Screen::Finding::kOutlier;

  const int surprising = innovations_.surprising();
  const int calm = innovations_.calm();
  if (design_) innovations_.Take(model(), design_->estimator);
  if (frozen_) return true;
  if (passed_ > 0) passed_ = CountUp(passed_);
  if (innovations_.surprising() == 0 && surprising > kCalmRows + kChangeRows)
    passed_ = CountUp(surprising);
  age_ = CountUp(age_);
  waited_ = CountUp(waited_);
  if (proven() && !(borrowed_ && age_ < kSettledRows))
    MarkJumps(calm, finding == Screen::Finding::kBorneOut);
  return true;
}

void Learner::MarkJumps(int calm, bool late) {
  const Estimator& estimator = design()->estimator;
  record_.MarkJump(estimator.jump());
  // A leap out of a long calm, far beyond the step that was expected, is the load's however large.
  // Or it is a measured disturbance's, whose effect shows in just this row.
  if (calm <= kSettledRows || innovations_.calm() > 0 || sizes().disturbances > 0) return;
  const double leap = Surprise(model(), estimator.miss());
  if (leap > kSurprise * Surprise(model(), estimator.step() - estimator.miss())) {
    record_.MarkJump({std::min(leap, kMaxMagnitude), late ? 2 : 1});
  }
}

void Learner::TakeAfterGap(const Sample& sample, int missed) {
  if (missed < 1 || missed >= kLongestBridge) {
    Take(sample, Link::kCut);
    return;
  }
  // Rows on a straight line keep the filters' place in time.
  for (int left = missed + 1; left > 0; --left) {
    last_ += (sample - last_) / left;
    last_.tail(sizes().drives()) = sample.tail(sizes().drives());
    Take(last_, Link::kUnlearned);
  }
}

void Learner::TakeAfterLog(const Sample& sample) {
  Take(sample, Link::kUnlearned);
  if (Surprise(model(), design()->estimator.miss()) > kSurprise * kSurprise)
    Take(sample, Link::kCut);
}

void Learner::DropFall(int steps) {
  record_.DropLast(steps);
  age_ = std::max(age_ - steps, 1);
  coming_.reset();
  innovations_ = Innovations(sizes().outputs);
  request_.inquiry.structure = Structure::Plain(sizes(), sizes().delay);
  passed_ = 0;
  fell_ = true;
}

void Learner::Aim(const Sample& reference) {
  reached_ =
      reading().cwiseMax(reached_.cwiseMin(reference)).cwiseMin(reached_.cwiseMax(reference));
  // A plant that falls will be reset, so its model should hold where it was before the fall.
  const Sample from = episodic_ ? Sample(reached_) : Sample(reading());
  request_.reference = reference;
  request_.inquiry.centre = from + kTowardsReference * (reference - from);
}

bool Learner::Beyond() const {
  if (!design_ || borrowed_) return false;
  const Identified& known = design_->identified;
  return ((known.low - reading()).cwiseMax(reading() - known.high).array() >
          kBeyondShare * (known.high - known.low).array())
      .any();
}

int Learner::PacingAge() const {
  const bool surprised = innovations_.surprising() > 2 && innovations_.calm() == 0;
  return surprised ? std::min(age_, kSurprisedAgeing * innovations_.surprising()) : age_;
}

bool Learner::Due() const {
  if (frozen_ || waited_ < std::max(sizes().block() / kChannelsPerStep, 1)) return false;
  if (passed_ > 0 || Beyond() ||
      waited_ >= std::min<double>(kRedesignShare * PacingAge() - 2, kLongestInterval))
    return true;
  if (!design_ || borrowed_ || model().structure.locality == 0) return false;
  const Identified& known = design_->identified;
  return (request_.inquiry.centre - known.centre)
             .cwiseQuotient(known.high - known.low)
             .cwiseAbs2()
             .mean() > kStaleDistance * kStaleDistance;
}

void Learner::Work() {
  record_.MakeRoom();
  if (coming_) {
    if (waited_ < lead_) return;
    std::optional<Design> design = std::move(coming_->Get());
    coming_.reset();
    if (design) design->estimator = Estimator(design->model(), record_);
    return Install(std::move(design));
  }
  const bool fell = std::exchange(fell_, false);
  if (!fell && !Due()) return;
  Inquiry& inquiry = request_.inquiry;
  inquiry.effort = {.round = (inquiry.effort.round + 1) % kMostCount,
                    .thorough = fell || age_ < kThoroughRows || Beyond(),
                    .surprised = innovations_.surprising() > 0};
  // Dropping rows in the midst of a surprise is a risk, worth taking only if the model does harm.
  const bool pressing = innovations_.contradicted() || innovations_.surprising() > kLongSurprise;
  inquiry.structure.rested = false;
  inquiry.filler.reset();
  if (proven() && model().structure.period > 1) inquiry.filler = model();
  inquiry.suspect = pressing ? innovations_.surprising() : passed_;
  waited_ = passed_ = 0;
  lead_ = fell ? 0 : sizes().lead(PacingAge());
  if (lead_ == 0) return Install(Redesign(record_, request_));
  coming_.emplace(
      [rows = record_.Snapshot(), request = request_] { return Redesign(rows, request); });
  coming_->Start();
}

void Learner::Install(std::optional<Design> design) {
  if (!design) return;
  const Model& next = design->model();
  const Assessment& assessment = design->assessment;
  request_.inquiry.structure = next.structure;
  request_.tuning = assessment.tuning;
  if (const int valid_rows = design->identified.valid_rows; valid_rows > 0) {
    age_ = std::min(valid_rows + waited_, kMostCount);
    record_.KeepLast(age_);
    innovations_ = Innovations(sizes().outputs);
  }
  if (proven() && model().freedom > kSettledRows) {
    // A model that is well proven outlives a fit that proves nothing.
    borrowed_ |= !next.Responds() && model().evidence.maxCoeff() > kWantedEvidence;
    const bool costlier =
        assessment.noise_cost > kFarCostlier * this->design()->assessment.noise_cost;
    // One that predicts well does too; nor does it give way to a costly and unreliable law.
    const bool forgetful = !next.Responds() && model().evidence.maxCoeff() > kEstablished;
    if ((forgetful || (costlier && !assessment.reliable)) && innovations_.calm() > kSettledRows)
      return;
  }
  if (borrowed_ && !(next.Responds() && assessment.reliable)) return;
  design_ = std::move(design);
  borrowed_ = false;
}

void Learner::SetMode(bool frozen, bool shadow) {
  if (frozen) {
    record_.Interrupt();
    coming_.reset();
  }
  frozen_ = frozen;
  request_.inquiry.watched = shadow;
}

void Learner::SetGoal(const Goal& goal) {
  if (request_.goal.Q.size() > 0 && goal == request_.goal) return;
  request_.goal = goal;
  request_.inquiry.effort.thorough = true;
  coming_.reset();
  if (design_) design_ = DesignFor(design_->identified, design_->estimator, request_);
  borrowed_ &= design_.has_value();
}

void Learner::Borrow(Record record, std::optional<Model> model) {
  record_ = std::move(record);
  design_.reset();
  coming_.reset();
  innovations_ = Innovations(sizes().outputs);
  age_ = static_cast<int>(record_.Learned().sum());
  waited_ = passed_ = 0;
  if (record_.rows() > 0) last_ = record_.samples().rightCols<1>();
  request_.tuning = {};
  request_.inquiry.effort.thorough = true;
  request_.inquiry.structure = model ? model->structure : Structure::Plain(sizes(), sizes().delay);
  request_.reference = request_.inquiry.centre = reached_ = reading();
  if (model) {
    const Vector anywhere = Vector::Constant(sizes().outputs, kMaxMagnitude);
    design_ =
        DesignFor({*model, reading(), -anywhere, anywhere},
                  Estimator(*model, record_.interrupted() ? Record(sizes()) : record_), request_);
  }
  borrowed_ = design_.has_value();
}

Experiment Learner::Digest(const Record& log) {
  std::optional<Identified> identified = IdentifyLog(log);
  if (!identified) return Experiment::kInputsStill;
  if (identified->experiment != Experiment::kAnswered) return identified->experiment;
  Record kept(sizes());
  for (int t = 0; t < log.rows(); ++t) kept.Add(log.samples().col(t), log.link(t));
  Borrow(std::move(kept), std::nullopt);
  age_ = static_cast<int>(log.Learned().sum());
  Estimator estimator(identified->model, log);
  Install(DesignFor(*std::move(identified), std::move(estimator), request_));
  if (proven()) return Experiment::kAnswered;
  Forget();
  return Experiment::kNoAnswer;
}

void Learner::Archive(StateArchive& archive) {
  request_.inquiry.structure.Archive(archive, sizes());
  request_.tuning.Archive(archive);
  archive.Integer("round", request_.inquiry.effort.round, 0, kMostCount);
  for (Vector* values : {&request_.reference, &request_.inquiry.centre, &reached_, &last_})
    archive.Reals("values", *values);
  for (int* count : {&age_, &passed_, &waited_, &lead_})
    archive.Integer("rows", *count, 0, kMostCount);
  bool coming = coming_.has_value();
  for (bool* flag : {&borrowed_, &episodic_, &coming}) archive.Bool("flag", *flag);
  innovations_.Archive(archive);
  screen_.Archive(archive);
  adaptive::Archive(archive, design_, record_, goal());
  borrowed_ &= design_.has_value();
  if (!coming) return;
  if (!coming_) coming_.emplace([] { return std::optional<Design>(); });
  adaptive::Archive(archive, coming_->Get(), record_, goal());
}

size_t Learner::Bytes() const {
  // A redesign that is under way has a copy of the record, and a design of its own.
  return 2 * (record_.Bytes() + Law::MostBytes(sizes(), goal()));
}

}  // namespace loopwise::adaptive
