#include "core/control/auto/learner.h"

#include <algorithm>
#include <utility>

namespace loopwise::adaptive {
namespace {

constexpr int kMaxBridged = 8;     // the longest gap that is filled in
constexpr double kRealMove = 0.5;  // probes
constexpr int kNew = 40;           // rows, under which every one calls for a redesign
constexpr int kYoung = 200;        // rows, under which any surprise calls for a redesign at once
constexpr int kSoon = 4;           // rows, within which a redesign comes when in a hurry
constexpr int64_t kDigestWork = 2'000'000'000;
constexpr int kOld = 1 << 20;
constexpr int64_t kUnbounded = int64_t{1} << 50;

}  // namespace

Learner::Learner(const Sizes& sizes)
    : sizes_(sizes),
      budget_(std::clamp<int64_t>(250 * sizes.max_states() * sizes.max_states(), 400'000,
                                  2'000'000 + 50'000 * sizes.outputs)),
      record_(sizes),
      model_(sizes),
      law_(sizes),
      predictor_(sizes),
      redesign_(sizes, record_, model_, weights_),
      change_(sizes.outputs),
      screen_(sizes.outputs),
      last_(sizes.block),
      guess_(sizes.block),
      marked_(sizes.block) {}

void Learner::Take(const double* sample, Link link) {
  std::copy_n(sample, sizes_.block, last_.begin());
  if (!frozen_) {
    while (record_.rows() == record_.capacity()) {
      if (!redesign_.busy()) Begin(Purpose::kRefit);
      if (redesign_.Advance(kUnbounded)) Finish();
    }
    record_.Append(sample, link);
    if (link == Link::kFollows) {
      age_ = std::min(age_ + 1, kOld);
      wait_ = std::max(wait_ - 1, 0);
    }
    change_.Count();
  }
  if (!ready_) return;
  predictor_.Feed(model_, sample, link);
  if (!frozen_ && link == Link::kFollows) Watch();
}

void Learner::Skip(const double* sample) {
  std::copy_n(sample, sizes_.block, last_.begin());
  record_.Interrupt();
  if (ready_) predictor_.Feed(model_, sample, Link::kUnlearned);
}

void Learner::TakeAfterGap(const double* sample, int missed) {
  if (missed < 1 || missed > kMaxBridged) return Take(sample, Link::kCut);
  std::copy_n(sample, sizes_.block, guess_.begin());
  for (int left = missed + 1; left > 1; --left) {
    for (int i = 0; i < sizes_.outputs; ++i) guess_[i] = last_[i] + (sample[i] - last_[i]) / left;
    Take(guess_.data(), Link::kUnlearned);
  }
  Take(sample, Link::kUnlearned);
}

bool Learner::TakeScreened(const double* sample) {
  bool rejected = false;
  if (proven() && !borrowed_ && change_.calm() && age_ > 50 + 3 * model_.features()) {
    std::copy_n(sample, sizes_.block, guess_.begin());
    predictor_.Predict(model_, sample + sizes_.outputs, guess_.data());
    rejected = screen_.Rejects(model_, sample, guess_.data(), last_.data());
  } else {
    screen_.Pass(sample);
  }
  Take(rejected ? guess_.data() : sample, rejected ? Link::kUnlearned : Link::kFollows);
  return rejected;
}

void Learner::Watch() {
  const bool established = !borrowed_ && age_ > 30 + 3 * sizes_.block;
  const bool surprised = change_.Observe(model_, predictor_.miss(), established);
  news_ |= surprised;
  for (int j = sizes_.outputs; j < sizes_.block; ++j)
    news_ |= std::abs(last_[j] - marked_[j]) > kRealMove;
  if (surprised && age_ < kYoung) wait_ = std::min(wait_, 1);
  if (change_.doubted()) wait_ = std::min(wait_, 1 + change_.rows() / 8);
}

void Learner::Begin(Purpose purpose) {
  const int end = record_.rows();
  redesign_.Begin(
      {.purpose = purpose,
       .first = purpose == Purpose::kChallenge ? std::clamp(end - change_.rows() + 1, 0, end) : 0,
       .end = end,
       .search = news_ || !proven() || age_ < 2 * record_.page(),
       .round = round_,
       .amplification = ready_ ? law_.amplification : 1,
       .lag = ready_ ? law_.lag : 1});
  if (purpose != Purpose::kRefit) return;
  round_ = (round_ + 1) % kOld;
  marked_ = last_;
  news_ = false;
}

void Learner::Work() {
  if (!redesign_.busy() && !frozen_ && (wait_ == 0 || record_.full())) {
    const bool doubted = change_.doubted();
    const bool challenge = borrowed_ || (doubted && !record_.full() && !refit_next_);
    refit_next_ = challenge && age_ - change_.rows() < kYoung;
    Begin(challenge ? Purpose::kChallenge : Purpose::kRefit);
    const int age = doubted ? change_.rows() : age_;
    const int interval = age / (age < kYoung || !model_.Responds() ? 12 : 4);
    wait_ = age < kNew ? 1 : std::min(1 + interval, record_.page());
  }
  if (redesign_.Advance(Slice())) Finish();
}

// A slice delays the next step of a loop that runs flat out. So once there is no hurry, a pass is
// spread over half a page of steps.
int64_t Learner::Slice() const {
  const int page = record_.page();
  const bool at_leisure = proven() && age_ > Record::kPages * page && !change_.doubted() &&
                          wait_ > kSoon && record_.capacity() - record_.rows() > page / 4 &&
                          redesign_.task().purpose == Purpose::kRefit;
  return at_leisure ? std::clamp(usual_work_ / (page / 2), budget_ / 16, budget_) : budget_;
}

bool Learner::ChallengerWins() {
  const Model& challenger = redesign_.model();
  if (!borrowed_) return change_.Wins(challenger, redesign_.score(), model_);
  return change_.rows() > record_.page() || (challenger.Responds() && challenger.samples > 10 &&
                                             change_.Odds(challenger, redesign_.score()) > 0);
}

// The model in use stays while it predicts clearly better than a new one expects to, or about as
// well and with more evidence: through a long calm the record loses what it knew.
bool Learner::KnowsLess(const Model& model) const {
  constexpr double kAmple = 15;  // evidence, of which more is of no use
  constexpr double kAmpleSteady = 3;
  if (!proven() || age_ < 2 * record_.page() || !change_.Within(1.4, model)) return false;
  if (change_.Within(0.5, model)) return true;
  bool less = model.steady_evidence < std::min(model_.steady_evidence, kAmpleSteady);
  for (int j = 0; j < sizes_.inputs; ++j) {
    less |= model.evidence[j] < std::min(model_.evidence[j], kAmple);
  }
  return less;
}

void Learner::Finish() {
  const Task task = redesign_.task();
  const bool sound = redesign_.sound();
  if (task.purpose == Purpose::kReweigh) {
    if (sound) std::swap(law_, redesign_.law());
  } else if (task.purpose == Purpose::kRefit) {
    usual_work_ = std::max(redesign_.spent(), usual_work_ - usual_work_ / 8);
    const int spare = redesign_.SparePage();
    if (sound && !KnowsLess(redesign_.model())) Install();
    if (task.end >= Record::kPages * record_.page()) {
      record_.Erase(spare * record_.page(), record_.page());
    }
  } else if (sound && ChallengerWins()) {
    record_.KeepFrom(task.first, borrowed_ ? 0 : sizes_.max_delay + 32);
    age_ = change_.rows();
    wait_ = 0;
    change_.Close();
    Install();
  }
}

void Learner::Install() {
  std::swap(model_, redesign_.model());
  std::swap(law_, redesign_.law());
  predictor_.Start(model_, record_);
  ready_ = true;
  borrowed_ = false;
}

void Learner::Hurry() { wait_ = std::min(wait_, kSoon); }

void Learner::Digest() {
  int64_t work = 0;
  for (int round = 0, unchanged = 0; round < 24 && unchanged < 4 && work < kDigestWork; ++round) {
    const Structure before = model_.structure;
    news_ = true;
    Begin(Purpose::kRefit);
    if (redesign_.Advance(kUnbounded)) Finish();
    work += redesign_.spent();
    unchanged = model_.structure == before ? unchanged + 1 : 0;
  }
  change_.Close();
  wait_ = std::min(age_ / 10, record_.page());
}

void Learner::Borrow() {
  record_.Erase(0, record_.rows());
  borrowed_ = true;
  age_ = wait_ = 0;
  change_.Open();
}

void Learner::Forget() {
  redesign_.Cancel();
  record_.Erase(0, record_.rows());
  model_.structure = {.delay = sizes_.min_delay};
  std::ranges::fill(model_.evidence, 0.0);
  model_.samples = 0;
  ready_ = borrowed_ = false;
  age_ = wait_ = 0;
  change_.Close();
}

void Learner::Freeze(bool frozen) {
  if (frozen && !frozen_) {
    if (redesign_.task().purpose != Purpose::kReweigh) redesign_.Cancel();
    record_.Interrupt();
  }
  frozen_ = frozen;
}

void Learner::Reweigh(const Weights& weights) {
  if (weights == weights_) return;
  redesign_.Cancel();
  weights_ = weights;
  if (!ready_) return;
  Begin(Purpose::kReweigh);
  if (redesign_.Advance(100 * budget_)) Finish();
}

double Learner::Cost(const Buffer& squares) const {
  if (!weights_.given) {
    return ready_ ? Dot(law_.error_weights.data(), squares.data(), sizes_.outputs) : 0;
  }
  double cost = 0;
  for (int i = 0; i < sizes_.outputs; ++i) {
    cost += weights_.Q[i * (sizes_.outputs + 1)] * squares[i];
  }
  return cost;
}

void Learner::Archive(StateArchive& archive) {
  record_.Archive(archive);
  model_.Archive(archive);
  law_.Archive(archive, model_);
  predictor_.Archive(archive, model_);
  archive.Bool("ready", ready_);
  archive.Bool("borrowed", borrowed_);
  archive.Integer("age", age_, 0, kOld);
  archive.Integer("round", round_, 0, kOld);
  archive.Integer("wait", wait_, 0, record_.page());
  archive.Integer("usual_work", usual_work_);
  archive.Bool("refit_next", refit_next_);
  archive.Bool("news", news_);
  archive.Reals("last", last_);
  archive.Reals("marked", marked_);
  change_.Archive(archive);
  screen_.Archive(archive);
  redesign_.Archive(archive);
}

size_t Learner::Bytes() const {
  const size_t states = sizes_.max_states();
  const size_t unknowns = static_cast<size_t>(MaxSpans(sizes_)) * sizes_.inputs;
  const size_t values =
      static_cast<size_t>(record_.capacity()) * (sizes_.block + 1) + 5 * states * states / 2 +
      (32 + 6 * sizes_.block) * states + 5 * unknowns * unknowns +
      sizes_.inputs * (2 * kLookahead * sizes_.outputs + kPlanSteps * sizes_.inputs +
                       3 * sizes_.max_delay + 18 * kHiddenDelay);
  return values * sizeof(double);
}

}  // namespace loopwise::adaptive
