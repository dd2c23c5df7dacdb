#include "core/sim/elementary.h"

#include <algorithm>
#include <cmath>

#include "core/math/dispatch.h"
#include "core/sim/series.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/sim/elementary.cc"
#include "hwy/foreach_target.h"
// These follow foreach_target.h, as they differ by level.
#include "hwy/contrib/math/math-inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace loopwise::sim::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Highway's functions are valid for arguments up to these sizes. The C library takes the rest.
constexpr double kLargestAngle = 39'000;
constexpr double kLargestExponent = 700;

using Tag = hn::CappedTag<double, kLanes>;

template <hn::Vec<Tag> (*kFunction)(Tag, hn::Vec<Tag>)>
HWY_INLINE void Map(double (*beyond)(double), double largest, const double* in, int lanes,
                    double* out) {
  const Tag d;
  for (int lane = 0; lane < lanes; lane += hn::MaxLanes(d)) {
    const auto x = lanes == 1 ? hn::Set(d, *in) : hn::LoadU(d, in + lane);
    const auto valid = hn::Abs(x) <= hn::Set(d, largest);
    const auto y = kFunction(d, hn::IfThenElseZero(valid, x));
    if (lanes == 1) {
      *out = hn::GetLane(y);
    } else {
      hn::StoreU(y, d, out + lane);
    }
    if (hn::AllTrue(d, valid)) continue;
    for (int at = lane; at < std::min<int>(lanes, lane + hn::MaxLanes(d)); ++at) {
      if (!(std::abs(in[at]) <= largest)) out[at] = beyond(in[at]);
    }
  }
}

void SineLanes(const double* in, int lanes, double* out) {
  Map<hn::Sin>([](double x) { return std::sin(x); }, kLargestAngle, in, lanes, out);
}

void CosineLanes(const double* in, int lanes, double* out) {
  Map<hn::Cos>([](double x) { return std::cos(x); }, kLargestAngle, in, lanes, out);
}

void ExpLanes(const double* in, int lanes, double* out) {
  Map<hn::Exp>([](double x) { return std::exp(x); }, kLargestExponent, in, lanes, out);
}

}  // namespace
}  // namespace loopwise::sim::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace loopwise::sim {

void Sine(const double* in, int lanes, double* out) {
  LOOPWISE_DISPATCH(SineLanes)(in, lanes, out);
}

void Cosine(const double* in, int lanes, double* out) {
  LOOPWISE_DISPATCH(CosineLanes)(in, lanes, out);
}

void Exp(const double* in, int lanes, double* out) { LOOPWISE_DISPATCH(ExpLanes)(in, lanes, out); }

}  // namespace loopwise::sim
#endif
