#include "core/control/tracker/guard_lanes.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/math/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/control/tracker/guard_lanes.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace loopwise::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int kWidth = LOOPWISE_VECTOR_WIDTH;
constexpr hn::FixedTag<double, kWidth> kTag;
using Vec = hn::Vec<decltype(kTag)>;
using Mask = hn::Mask<decltype(kTag)>;

HWY_INLINE Vec Load(const double& first) { return hn::LoadU(kTag, &first); }
HWY_INLINE void Store(double& first, Vec value) { hn::StoreU(value, kTag, &first); }

// False for NaN.
HWY_INLINE Mask Within(Vec value, const double& low, const double& high) {
  return hn::And(hn::Ge(value, Load(low)), hn::Le(value, Load(high)));
}

HWY_INLINE uint32_t BitsOfNot(Mask mask) {
  uint8_t bits[8] = {};
  hn::StoreMaskBits(kTag, hn::Not(mask), bits);
  return bits[0];
}

uint32_t FindUnusual(const GuardLanes::Rows& rows, const double* y, const double* r) {
  uint32_t unusual = 0;
  for (int lane = 0; lane < kTrackerLanes; lane += kWidth) {
    Mask ordinary = hn::FirstN(kTag, kWidth);
    for (int i = 0; i < rows.outputs; ++i) {
      const GuardLanes::Sensor& sensor = rows.sensors[i];
      const Vec reading = Load(y[i * kTrackerLanes + lane]);
      const Vec reference = Load(r[i * kTrackerLanes + lane]);
      const Mask inside = hn::And(Within(reading, sensor.low[lane], sensor.high[lane]),
                                  Within(reference, sensor.r_low[lane], sensor.r_high[lane]));
      ordinary = hn::And(ordinary, hn::AndNot(hn::Eq(reading, Load(sensor.last[lane])), inside));
    }
    unusual |= BitsOfNot(ordinary) << lane;
  }
  return unusual;
}

uint32_t RecordStep(GuardLanes::Rows& rows, uint64_t slot, const double* y, const double* r,
                    const double* u) {
  const int outputs = rows.outputs;
  const int inputs = rows.inputs;
  uint32_t outside = 0;
  for (int lane = 0; lane < kTrackerLanes; lane += kWidth) {
    for (int i = 0; i < outputs; ++i) {
      GuardLanes::Sensor& sensor = rows.sensors[i];
      const Vec reading = Load(y[i * kTrackerLanes + lane]);
      Store(sensor.last[lane], reading);
      Store(rows.recent[slot * outputs + i][lane], reading);
      Store(sensor.least[lane], hn::Min(reading, Load(sensor.least[lane])));
      Store(sensor.greatest[lane], hn::Max(reading, Load(sensor.greatest[lane])));
      Store(sensor.r[lane], Load(r[i * kTrackerLanes + lane]));
    }
    Mask ordinary = hn::FirstN(kTag, kWidth);
    for (int a = 0; a < inputs; ++a) {
      GuardLanes::Actuator& actuator = rows.actuators[a];
      double& sent = rows.sent[a * kTrackerLanes + lane];
      const Vec action = Load(u[a * kTrackerLanes + lane]);
      Store(actuator.previous[lane], Load(sent));
      Store(sent, action);
      ordinary = hn::And(ordinary, Within(action, actuator.low[lane], actuator.high[lane]));
    }
    outside |= BitsOfNot(ordinary) << lane;
  }
  return outside;
}

}  // namespace
}  // namespace loopwise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace loopwise {

GuardLanes::GuardLanes(int outputs, int inputs)
    : unusual_(LOOPWISE_DISPATCH(FindUnusual)), record_(LOOPWISE_DISPATCH(RecordStep)) {
  rows_.outputs = outputs;
  rows_.inputs = inputs;
}

void GuardLanes::Follow(int lane, Loop& loop) {
  const Guard& guard = loop.guard();
  const Values du_max = AsValues(loop.problem().limits.du_max);
  // With an empty corridor, the guard sees every step.
  const bool steady = guard.steady() && std::isinf(std::ranges::min(du_max));
  for (int i = 0; i < rows_.outputs; ++i) {
    const SensorWatch& watch = guard.sensor(i);
    const Interval corridor = steady ? watch.corridor() : Interval();
    Sensor& sensor = rows_.sensors[i];
    sensor.low[lane] = corridor.low;
    sensor.high[lane] = corridor.high;
    sensor.r_low[lane] = watch.references().low;
    sensor.r_high[lane] = watch.references().high;
    sensor.last[lane] = sensor.least[lane] = sensor.greatest[lane] = watch.last();
  }
  for (int a = 0; a < rows_.inputs; ++a) {
    rows_.actuators[a].low[lane] = guard.corridor(a).low;
    rows_.actuators[a].high[lane] = guard.corridor(a).high;
    rows_.sent[a * kTrackerLanes + lane] = guard.sent()[a];
  }
  reported_[lane] = steps_;
}

void GuardLanes::Report(int lane, Guard& guard) {
  const uint64_t steps = steps_ - std::exchange(reported_[lane], steps_);
  if (steps == 0) return;
  const size_t outputs = rows_.outputs;
  const size_t inputs = rows_.inputs;
  std::array<double, kMaxLaneChannels> least{}, greatest{}, r{}, previous{}, sent{};
  for (size_t i = 0; i < outputs; ++i) {
    least[i] = rows_.sensors[i].least[lane];
    greatest[i] = rows_.sensors[i].greatest[lane];
    r[i] = rows_.sensors[i].r[lane];
  }
  for (size_t a = 0; a < inputs; ++a) {
    previous[a] = rows_.actuators[a].previous[lane];
    sent[a] = rows_.sent[a * kTrackerLanes + lane];
  }
  std::array<double, kRecent * kMaxLaneChannels> recent;
  size_t count = 0;
  for (uint64_t step = steps_ - std::min<uint64_t>(steps, kRecent); step < steps_; ++step) {
    for (size_t i = 0; i < outputs; ++i) {
      recent[count++] = rows_.recent[step % kRecent * outputs + i][lane];
    }
  }
  guard.Absorb({.steps = static_cast<int64_t>(steps),
                .y_low = {least.data(), outputs},
                .y_high = {greatest.data(), outputs},
                .recent_y = {recent.data(), count},
                .r = {r.data(), outputs},
                .previous_u = {previous.data(), inputs},
                .u = {sent.data(), inputs}});
}

}  // namespace loopwise
#endif  // HWY_ONCE
