#include "core/control/auto/learner.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace loopwise::adaptive {
namespace {

constexpr int kMaxBridged = 8;
constexpr double kSpike = 12;
constexpr int kMaxStuck = 20;
constexpr int64_t kDigestWork = 2'000'000'000;
constexpr int kOld = 1 << 20;
constexpr int64_t kUnbounded = int64_t{1} << 50;

}  // namespace

Learner::Learner(const Sizes& sizes)
    : sizes_(sizes),
      budget_(std::max<int64_t>(400'000, int64_t{40} * sizes.max_states() * sizes.max_states())),
      record_(sizes),
      model_(sizes),
      law_(sizes),
      predictor_(sizes),
      redesign_(sizes, record_, model_, weights_),
      last_(sizes.block),
      guess_(sizes.block),
      read_(sizes.outputs),
      missed_(sizes.outputs),
      lately_(sizes.outputs),
      usually_(sizes.outputs) {}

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
    if (suspect_ > 0) suspect_ = std::min(suspect_ + 1, record_.capacity());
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

double Learner::TakeScreened(const double* sample) {
  const bool after_one = std::exchange(screened_, false);
  double distance = 0;
  bool stuck = false;
  if (proven() && !borrowed_ && surprise_ < 0.1 && age_ > 50 + 3 * model_.features()) {
    std::copy_n(sample, sizes_.block, guess_.begin());
    predictor_.Predict(model_, sample + sizes_.outputs, guess_.data());
    for (int i = 0; i < sizes_.outputs; ++i) {
      const double square = Square(sample[i] - guess_[i]);
      const double usual =
          model_.Miss(i) + 0.1 * model_.change[i] + 0.05 * Square(guess_[i] - last_[i]);
      stuck |= sample[i] == read_[i] && square > 9 * model_.Miss(i);
      distance = std::max(distance, square / usual);
    }
    screened_ = stuck ? stuck_for_ < kMaxStuck : !after_one && distance > Square(kSpike);
  }
  stuck_for_ = stuck ? std::min(stuck_for_ + 1, kMaxStuck) : 0;
  std::copy_n(sample, sizes_.outputs, read_.begin());
  Take(screened_ ? guess_.data() : sample, screened_ ? Link::kUnlearned : Link::kFollows);
  return screened_ && !stuck ? std::sqrt(distance) : 0;
}

void Learner::Watch() {
  const Buffer& miss = predictor_.miss();
  const double usual = 9 + std::log2(sizes_.outputs);
  bool surprised = false;
  for (int i = 0; i < sizes_.outputs; ++i) {
    surprised |= Square(miss[i]) > usual * model_.Miss(i) + 0.005 * model_.change[i];
    missed_[i] += Square(miss[i]);
    usually_[i] += 0.005 * (Square(miss[i]) - usually_[i]);
    lately_[i] += 0.25 * (Square(miss[i]) - lately_[i]);
  }
  surprise_ += 0.2 * ((surprised ? 1 : 0) - surprise_);
  if (borrowed_) return;
  if (surprised && age_ < 200) wait_ = std::min<int>(wait_, 1);
  peak_ = suspect_ > 0 ? std::max(peak_, surprise_) : 0;
  if (doubted()) wait_ = std::min(wait_, 1 + suspect_ / 8);
  if (suspect_ == 0 && surprised && age_ > 30 + 3 * sizes_.block) {
    suspect_ = 1;
    std::ranges::fill(missed_, 0.0);
  } else if (suspect_ > 60 + 3 * sizes_.block || surprise_ < 0.05) {
    suspect_ = 0;
  }
}

void Learner::Begin(Purpose purpose) {
  const int end = record_.rows();
  redesign_.Begin({.purpose = purpose,
                   .first = purpose == Purpose::kChallenge ? std::max(end - suspect_ + 1, 0) : 0,
                   .end = end,
                   .round = round_,
                   .amplification = ready_ ? law_.amplification : 1,
                   .lag = ready_ ? law_.lag : 1});
  if (purpose == Purpose::kRefit) round_ = (round_ + 1) % kOld;
}

void Learner::Work() {
  if (!redesign_.busy() && !frozen_ && (wait_ == 0 || record_.full())) {
    const bool challenge = borrowed_ || (doubted() && !record_.full() && !challenged_);
    challenged_ = challenge && age_ - suspect_ < 200;
    Begin(challenge ? Purpose::kChallenge : Purpose::kRefit);
    const int age = doubted() ? suspect_ : age_;
    wait_ =
        std::min<int>(1 + age * (age < 200 || !model_.Responds() ? 0.08 : 0.25), record_.page());
  }
  if (redesign_.Advance(budget_)) Finish();
}

bool Learner::ChallengerWins() {
  const Model& challenger = redesign_.model();
  const int rows = challenger.samples;
  if (suspect_ < 2 || rows < sizes_.block + 3) return false;
  // Twice the log of the odds on the challenger.
  double odds = -redesign_.score();
  for (int i = 0; i < sizes_.outputs; ++i)
    odds += rows * std::log(std::min(missed_[i] / (suspect_ - 1), lately_[i]));
  if (!borrowed_)
    return rows > 0.2 * (model_.structure.Memory() - model_.structure.delay) &&
           odds > 10 + 1.2 * rows * std::sqrt(sizes_.outputs);
  return suspect_ > record_.page() || (challenger.Responds() && rows > 10 && odds > 0);
}

// Through a long calm the record loses what it knew. The model in use then stays while it predicts.
bool Learner::KnowsLess(const Model& model) const {
  if (!proven() || age_ < 2 * record_.page()) return false;
  for (int i = 0; i < sizes_.outputs; ++i) {
    if (usually_[i] > 1.4 * model.Miss(i)) return false;
  }
  bool less = model.steady_evidence < std::min(model_.steady_evidence, 3.0);
  for (int j = 0; j < sizes_.inputs; ++j)
    less |= model.evidence[j] < std::min(model_.evidence[j], 15.0);
  return less;
}

void Learner::Finish() {
  const Task task = redesign_.task();
  const bool sound = redesign_.sound();
  if (task.purpose == Purpose::kReweigh) {
    if (sound) std::swap(law_, redesign_.law());
  } else if (task.purpose == Purpose::kRefit) {
    const int spare = redesign_.SparePage();
    if (sound && !KnowsLess(redesign_.model())) Install();
    if (task.end >= Record::kPages * record_.page()) {
      record_.Erase(spare * record_.page(), record_.page());
    }
  } else if (sound && ChallengerWins()) {
    record_.KeepFrom(task.first, borrowed_ ? 0 : sizes_.max_delay + 32);
    age_ = suspect_;
    suspect_ = wait_ = 0;
    surprise_ = 0;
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

void Learner::Digest() {
  int64_t work = 0;
  for (int round = 0, unchanged = 0; round < 24 && unchanged < 4 && work < kDigestWork; ++round) {
    const Structure before = model_.structure;
    Begin(Purpose::kRefit);
    if (redesign_.Advance(kUnbounded)) Finish();
    work += redesign_.spent();
    unchanged = model_.structure == before ? unchanged + 1 : 0;
  }
  suspect_ = 0;
  surprise_ = 0;
  wait_ = std::min(age_ / 10, record_.page());
}

void Learner::Borrow() {
  record_.Erase(0, record_.rows());
  std::ranges::fill(missed_, 0.0);
  borrowed_ = true;
  age_ = wait_ = 0;
  suspect_ = 1;
}

void Learner::Forget() {
  redesign_.Cancel();
  record_.Erase(0, record_.rows());
  model_.structure = {.delay = sizes_.min_delay};
  std::ranges::fill(model_.evidence, 0.0);
  model_.samples = 0;
  ready_ = borrowed_ = false;
  age_ = wait_ = suspect_ = 0;
  surprise_ = 0;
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
  if (!weights_.given)
    return ready_ ? Dot(law_.error_weights.data(), squares.data(), sizes_.outputs) : 0;
  double cost = 0;
  for (int i = 0; i < sizes_.outputs; ++i)
    cost += weights_.Q[i * (sizes_.outputs + 1)] * squares[i];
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
  archive.Real("surprise", surprise_);
  archive.Real("peak", peak_);
  archive.Integer("suspect", suspect_, 0, kOld);
  archive.Bool("screened", screened_);
  archive.Integer("stuck_for", stuck_for_, 0, kMaxStuck);
  archive.Reals("read", read_);
  archive.Reals("last", last_);
  archive.Reals("missed", missed_);
  archive.Reals("lately", lately_);
  archive.Reals("usually", usually_);
  archive.Bool("challenged", challenged_);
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
