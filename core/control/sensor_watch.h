// Judges one sensor by its own past, with no model of the plant. Units and offsets do not matter.
//
// Both tests speak only on strong evidence, since a false alarm interrupts a healthy loop:
//
//   An outlier lies far outside everything that was read or asked for so far: by 20 times that
//   span, or by 1,000 times while the span is mere noise. With no span there is no test.
//
//   A stuck sensor was jittering, stopped dead, and stays so although the input moves. A sensor
//   that never jittered, such as a noiseless or a coarse one at rest, is never called stuck.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>

#include "core/archive.h"

namespace loopwise {

struct Interval {
  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();

  // False for NaN.
  bool Holds(double value) const { return value >= low && value <= high; }
  double Span() const { return std::max(high - low, 0.0); }
  // Takes in `value` with room to spare, so that a drifting signal seldom leaves the interval.
  void Widen(double value);
  void Archive(StateArchive& archive);
};

class SensorWatch {
 public:
  static constexpr int kRecent = 32;

  enum class Motion : uint8_t {
    kSound,
    kStuck,
    kOnTrial,  // stuck, but let through for a while, in case only more input can free the plant
  };

  // What the guard knows that bears on a jump.
  struct Context {
    bool lenient = false;  // any jump of a physical size is believable now
    double slack = 1;      // a factor on the tolerance
    double rounding = 0;   // a span up to this is no span
  };

  // Whether the tests below would all pass, and need not run. It holds only while !repeating().
  bool Ordinary(double y, double r) const {
    return corridor_.Holds(y) && y != last_ && references_.Holds(r);
  }
  // Notes an accepted reading. `count` readings were accepted before it, here and below.
  void Record(double y, int64_t count) {
    last_ = recent_[count & (kRecent - 1)] = y;
    readings_.low = std::min(readings_.low, y);
    readings_.high = std::max(readings_.high, y);
  }

  // Notes that the count has moved on with other sensors' readings, and none from this one.
  void Skip();
  // How many of `count` readings were this sensor's.
  int64_t Own(int64_t count) const { return std::max<int64_t>(count - skipped_, 0); }

  // How far `y` has jumped, as a multiple of what is believable.
  double Jump(double y, double r, int64_t count, const Context& context) const;
  // Whether `y` repeats the last reading that was given here, as no jittering sensor would.
  bool RepeatsSuspect(double y, int64_t count);
  // Follows runs of equal readings. `push` is the input's latest move, as a share of its span.
  Motion Follow(double y, double r, int64_t count, double push, int delay);
  // Takes the present run of equal readings as honest.
  void Trust();

  void NoteReference(double r);
  // Takes in readings that were ordinary, and too old to count as recent.
  void NoteReadings(const Interval& readings);
  // Sets the corridor from the readings so far, within `bounds`.
  void SetCorridor(const Interval& bounds);

  const Interval& corridor() const { return corridor_; }
  const Interval& references() const { return references_; }
  double last() const { return last_; }
  bool repeating() const { return run_ > 0; }
  // Whether the last Follow gave kOnTrial.
  bool on_trial() const;
  // The largest magnitude read so far.
  double Magnitude() const { return std::max({-readings_.low, readings_.high, 0.0}); }

  // The durable part: the reading that it is stuck at, if any. Reading it forgets all else.
  void ArchiveStuck(StateArchive& archive);
  // The whole of it, for exact sections. Only a sensor that can be skipped needs the second.
  void Archive(StateArchive& archive);
  void ArchiveSkips(StateArchive& archive) { archive.Integer("skipped", skipped_); }

 private:
  struct Texture;
  Texture RecentTexture(int64_t count) const;
  void BeginRun(int64_t count);
  void LearnFromRun();
  bool RestsOnRail(double r) const;

  Interval corridor_;  // readings that are surely no outliers
  Interval references_, readings_;
  double last_ = std::numeric_limits<double>::quiet_NaN();
  std::array<double, kRecent> recent_{};
  Interval rails_;  // the extremes at which it has rested, and then moved on
  int64_t skipped_ = 0;
  double suspect_ = 0;
  double quantum_ = 0;    // the smallest step by which the reading has come to rest, if it has
  int longest_wait_ = 0;  // the most repeats that an honest run has had under a moved input

  // The present run of equal readings.
  int run_ = 0;
  int patience_ = 0;     // the repeats that make it suspect, or 0 if none do
  bool coarse_ = false;  // it began with a step of a few quanta, as an honest run may
  bool abrupt_ = false;  // it began with a jump out of the blue
  double push_ = 0;      // how far the input has moved since it began
  int waited_ = 0;       // repeats under a moved input
  int leaned_ = 0;       // repeats in a row under an input that has moved far
  int stuck_for_ = 0;    // steps since it was called stuck
};

}  // namespace loopwise
