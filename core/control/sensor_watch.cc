#include "core/control/sensor_watch.h"

#include <bit>
#include <bitset>
#include <cmath>
#include <utility>

#include "core/control/problem.h"

namespace loopwise {
namespace {

// The believable jump, in spans of all that was read: once the plant has travelled, and before.
constexpr double kTravelledSpans = 20;
constexpr double kNoiseSpans = 1000;
// The plant has travelled if its span is this many typical steps, or the reference has covered
// this share of it.
constexpr double kTravelSteps = 32;
constexpr double kTravelShare = 0.125;
// In no units does a plant grow by this factor, from 1 or more, in one step.
constexpr double kUnphysical = 1e18;
constexpr double kCorridorSpans = 4;
static_assert(kCorridorSpans < kTravelledSpans);

// A sensor jitters if its recent readings changed direction this often. On a slope they need not,
// so there it is enough that they went from speeding up to slowing down, or back, this often.
constexpr int kJitterReversals = 6;
constexpr int kJitterBends = 14;
constexpr double kRounding = 1e-12;
// A run is suspect when the recent share of repeats gives it this chance, which takes five repeats
// of a sensor that never repeats. One that has been slow to answer the input before gets
// kWaitFactor times its longest wait on top. One that came to rest by kFewQuanta or fewer is
// coarse, and gets at least kCoarsePatience.
constexpr double kRunChance = 1e-7;
constexpr int kWaitFactor = 4;
constexpr int kCoarsePatience = 32;
constexpr int kFewQuanta = 3;
// Moves of the input, as shares of its span, that a fine and a coarse sensor should show.
constexpr double kNearPush = 0.01;
constexpr double kFarPush = 0.25;
constexpr double kAbruptFactor = 10;
// Trials start after this many stuck steps, then twice as many, and so on.
constexpr int kFirstTrial = 512;
constexpr int kTrialShare = 32;  // a trial lasts 1 / this of the time stuck
constexpr int kMaxCount = 1 << 26;

void Increment(int& count) { count = std::min(count + 1, kMaxCount); }

bool OnTrial(int stuck_for) {
  const auto start = static_cast<int>(std::bit_floor(static_cast<unsigned>(stuck_for)));
  return start >= kFirstTrial && stuck_for - start < start / kTrialShare;
}

}  // namespace

void Interval::Widen(double value) {
  constexpr double kRoom = 0.25;
  if (low > high) low = high = value;
  if (value < low) low = value - kRoom * (high - value);
  if (value > high) high = value + kRoom * (value - low);
}

void Interval::Archive(StateArchive& archive) {
  archive.Real("low", low);
  archive.Real("high", high);
}

// The steps between the recent readings.
struct SensorWatch::Texture {
  double mean = 0;             // of their sizes
  double latest = 0;           // the size of the last that was not zero
  double largest_earlier = 0;  // before that one
  int repeats = 0;
  int reversals = 0;  // changes of direction
  int bends = 0;      // changes from speeding up to slowing down, or back
  double rounding = 0;
  bool on_grid = true;  // all are whole quanta, and `latest` is only a few

  // On a slope, noise shows in the bends alone. So does a grid, which must not pass for noise.
  bool Jitters() const {
    const bool ragged = bends >= kJitterBends && repeats == 0 && !on_grid;
    return latest > rounding && (reversals >= kJitterReversals || ragged);
  }
};

SensorWatch::Texture SensorWatch::RecentTexture(int64_t count) const {
  constexpr double kGridTolerance = 0.01;
  Texture texture{.rounding = kRounding * Magnitude()};
  const int64_t steps = std::min<int64_t>(Own(count), kRecent) - 1;
  auto fits = std::bitset<kFewQuanta>().set();
  double later = 0;
  double later_change = 0;
  for (int64_t k = count - 1; k >= count - steps; --k) {
    const double step = recent_[k & (kRecent - 1)] - recent_[(k - 1) & (kRecent - 1)];
    const double size = std::abs(step);
    texture.mean += size / static_cast<double>(steps);
    if (step == 0) {
      ++texture.repeats;
      continue;
    }
    if (later == 0) {
      texture.latest = size;
    } else {
      for (int quanta = 1; quanta <= kFewQuanta; ++quanta) {
        const double multiple = quanta * size / texture.latest;
        if (!(std::abs(multiple - std::round(multiple)) < kGridTolerance)) fits.reset(quanta - 1);
      }
      texture.largest_earlier = std::max(texture.largest_earlier, size);
      texture.reversals += (step > 0) != (later > 0) ? 1 : 0;
      const double change = std::abs(later - step) > texture.rounding ? later - step : 0;
      texture.bends += change * later_change < 0 ? 1 : 0;
      later_change = change;
    }
    later = step;
  }
  texture.on_grid = fits.any();
  return texture;
}

void SensorWatch::Skip() {
  std::ranges::rotate(recent_, recent_.end() - 1);
  ++skipped_;
}

double SensorWatch::Jump(double y, double r, int64_t count, const Context& context) const {
  if (corridor_.Holds(y)) return 0;
  const Interval known{std::min(readings_.low, r), std::max(readings_.high, r)};
  const double distance = std::max({known.low - y, y - known.high, 0.0});
  const double span = known.Span();
  if (context.lenient || span <= context.rounding) {
    return distance / (kUnphysical * std::max({-known.low, known.high, 1.0}));
  }
  const double typical_step = std::max(quantum_, RecentTexture(count).mean);
  const bool travelled =
      readings_.Span() > context.rounding &&
      (span >= kTravelSteps * typical_step || references_.Span() >= kTravelShare * span);
  return distance / (span * context.slack * (travelled ? kTravelledSpans : kNoiseSpans));
}

bool SensorWatch::RepeatsSuspect(double y, int64_t count) {
  if (std::exchange(suspect_, y) != y) return false;
  const Texture texture = RecentTexture(count);
  return texture.Jitters() && texture.repeats == 0;
}

void SensorWatch::BeginRun(int64_t count) {
  const Texture texture = RecentTexture(count);
  if (texture.latest > 0 && (quantum_ == 0 || texture.latest < quantum_)) quantum_ = texture.latest;
  coarse_ = texture.on_grid;
  abrupt_ = texture.latest > kAbruptFactor * texture.largest_earlier;
  push_ = 0;
  patience_ = waited_ = leaned_ = stuck_for_ = 0;
  if (Own(count) < kRecent || !texture.Jitters()) return;
  const double repeat_chance = (texture.repeats + 1.0) / kRecent;
  patience_ = static_cast<int>(std::ceil(std::log(kRunChance) / std::log(repeat_chance)));
  if (coarse_) patience_ = std::max(patience_, kCoarsePatience);
  patience_ = std::min(patience_ + kWaitFactor * longest_wait_, kMaxCount);
}

// A sensor or a plant at the end of its range reads the same, honestly, until it is driven back. So
// the lowest or highest reading so far is excused if the sensor has rested there before and then
// moved on, or if it came there smoothly and the reference lies back inside the range.
bool SensorWatch::RestsOnRail(double r) const {
  const bool at_low = last_ == readings_.low;
  const bool at_high = last_ == readings_.high;
  if ((at_low && last_ == rails_.low) || (at_high && last_ == rails_.high)) return true;
  return !abrupt_ && ((at_low && r >= last_) || (at_high && r <= last_));
}

// The reading has moved on by itself, so the run was honest.
void SensorWatch::LearnFromRun() {
  longest_wait_ = std::max(longest_wait_, waited_);
  if (last_ == readings_.low) rails_.low = last_;
  if (last_ == readings_.high) rails_.high = last_;
}

SensorWatch::Motion SensorWatch::Follow(double y, double r, int64_t count, double push, int delay) {
  if (y != last_) {
    if (run_ > 0 && (stuck_for_ == 0 || OnTrial(stuck_for_))) LearnFromRun();
    run_ = stuck_for_ = 0;
    return Motion::kSound;
  }
  if (run_ == 0) BeginRun(count);
  Increment(run_);
  if (RestsOnRail(r)) {
    stuck_for_ = 0;
    return Motion::kSound;
  }
  if (stuck_for_ > 0) {
    Increment(stuck_for_);
    if (!OnTrial(stuck_for_)) return Motion::kStuck;
    Increment(waited_);
    return Motion::kOnTrial;
  }
  push_ += push;
  if (push_ != 0) Increment(waited_);
  leaned_ =
      std::abs(push_) >= (coarse_ ? kFarPush : kNearPush) ? std::min(leaned_ + 1, kMaxCount) : 0;
  const bool overdue =
      coarse_ ? leaned_ >= patience_ + delay : run_ >= patience_ && leaned_ > delay + 1;
  if (patience_ == 0 || !overdue) return Motion::kSound;
  stuck_for_ = 1;
  return Motion::kStuck;
}

bool SensorWatch::on_trial() const { return OnTrial(stuck_for_); }

void SensorWatch::Trust() {
  if (stuck_for_ > 0) patience_ = stuck_for_ = 0;
}

void SensorWatch::NoteReference(double r) {
  references_.Widen(r);
  references_ = {std::max(references_.low, -kMaxMagnitude),
                 std::min(references_.high, kMaxMagnitude)};
}

void SensorWatch::NoteReadings(const Interval& readings) {
  readings_ = {std::min(readings_.low, readings.low), std::max(readings_.high, readings.high)};
}

void SensorWatch::SetCorridor(const Interval& bounds) {
  const double room = kCorridorSpans * readings_.Span();
  corridor_ = {std::max(bounds.low, readings_.low - room),
               std::min(bounds.high, readings_.high + room)};
}

void SensorWatch::ArchiveStuck(StateArchive& archive) {
  double stuck_at = stuck_for_ > 0 ? last_ : std::numeric_limits<double>::quiet_NaN();
  archive.Real("stuck_at", stuck_at);
  if (!archive.reading()) return;
  *this = {};
  last_ = stuck_at;
  run_ = stuck_for_ = std::isnan(stuck_at) ? 0 : 1;
}

void SensorWatch::Archive(StateArchive& archive) {
  references_.Archive(archive);
  readings_.Archive(archive);
  rails_.Archive(archive);
  archive.Real("last", last_);
  archive.Reals("recent", recent_);
  archive.Real("suspect", suspect_);
  archive.Real("quantum", quantum_);
  archive.Integer("longest_wait", longest_wait_, 0, kMaxCount);
  archive.Integer("run", run_, 0, kMaxCount);
  archive.Integer("patience", patience_, 0, kMaxCount);
  archive.Bool("coarse", coarse_);
  archive.Bool("abrupt", abrupt_);
  archive.Real("push", push_);
  archive.Integer("waited", waited_, 0, kMaxCount);
  archive.Integer("leaned", leaned_, 0, kMaxCount);
  archive.Integer("stuck_for", stuck_for_, 0, kMaxCount);
  if (archive.reading()) corridor_ = {};
}

}  // namespace loopwise
