// Takes the ordinary steps of eight guards at once, on the terms that guard.h sets out. It only
// compares and records; a lane's own guard decides whatever is not ordinary.
#pragma once

#include <array>
#include <cstdint>

#include "core/control/guard.h"
#include "core/control/loop.h"
#include "core/control/tracker/kernel.h"
#include "core/prefetch.h"

namespace loopwise {

inline constexpr int kMaxLaneChannels = 8;

class GuardLanes {
 public:
  static constexpr int kRecent = SensorWatch::kRecent;
  using Row = std::array<double, kTrackerLanes>;
  struct Sensor {
    Row low, high, r_low, r_high;  // the corridors
    Row last, r;
    Row least, greatest;  // since the lane's guard last heard
  };
  struct Actuator {
    Row low, high, previous;
  };
  struct Rows {
    int outputs, inputs;
    alignas(64) std::array<Sensor, kMaxLaneChannels> sensors;
    std::array<Actuator, kMaxLaneChannels> actuators;
    std::array<double, kMaxLaneChannels * kTrackerLanes> sent;
    std::array<Row, kRecent * kMaxLaneChannels> recent;  // by step, in a ring, then by output
  };

  GuardLanes(int outputs, int inputs);

  // Takes over from the loop's guard, which has just finished a step.
  void Follow(int lane, Loop& loop);
  // Tells that guard of the steps recorded since.
  void Report(int lane, Guard& guard);

  // A bit for each lane whose reading or reference is not ordinary.
  uint32_t Unusual(const double* y, const double* r) const { return unusual_(rows_, y, r); }
  // Records a step. Returns a bit for each lane whose action is not ordinary.
  uint32_t Record(const double* y, const double* r, const double* u) {
    return record_(rows_, steps_++ % kRecent, y, r, u);
  }
  // Asks for all that those two will touch.
  [[gnu::always_inline]] void Prefetch() const {
    loopwise::Prefetch(rows_.sensors.data(), rows_.outputs);
    loopwise::Prefetch(rows_.actuators.data(), rows_.inputs);
    loopwise::Prefetch(rows_.sent.data(), rows_.inputs * kTrackerLanes);
    loopwise::Prefetch(&rows_.recent[steps_ % kRecent * rows_.outputs], rows_.outputs);
  }
  // The last actions.
  const double* sent() const { return rows_.sent.data(); }

 private:
  uint64_t steps_ = 0;
  uint32_t (*unusual_)(const Rows& rows, const double* y, const double* r);
  uint32_t (*record_)(Rows& rows, uint64_t slot, const double* y, const double* r, const double* u);
  Rows rows_{};
  std::array<uint64_t, kTrackerLanes> reported_{};  // values of steps_
};

}  // namespace loopwise
