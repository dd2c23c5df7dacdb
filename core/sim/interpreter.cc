#include "core/sim/interpreter.h"

#include <algorithm>
#include <cmath>

#include "core/math/dispatch.h"
#include "core/sim/series.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/sim/interpreter.cc"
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

template <int kWidth>
void RunLanes(std::span<const Instruction> steps, const double* slots, double* out) {
  const hn::CappedTag<double, kWidth> d;
  for (const Instruction& step : steps) {
    const double* const a = slots + step.operands[0] * kWidth;
    const double* const b = slots + step.operands[1] * kWidth;
    const auto each = [&](auto operation) HWY_ATTR {
      for (int lane = 0; lane < kWidth; lane += hn::MaxLanes(d)) {
        hn::StoreU(operation(hn::LoadU(d, a + lane), hn::LoadU(d, b + lane)), d, out + lane);
      }
    };
    switch (step.operation) {
      case Operation::kAdd:
        each([](auto x, auto y) HWY_ATTR { return hn::Add(x, y); });
        break;
      case Operation::kSubtract:
        each([](auto x, auto y) HWY_ATTR { return hn::Sub(x, y); });
        break;
      case Operation::kMultiply:
        each([](auto x, auto y) HWY_ATTR { return hn::Mul(x, y); });
        break;
      case Operation::kDivide:
        each([](auto x, auto y) HWY_ATTR { return hn::Div(x, y); });
        break;
      case Operation::kSquareRoot:
        each([](auto x, auto /*same*/) HWY_ATTR { return hn::Sqrt(x); });
        break;
      case Operation::kSine:
        Map<hn::Sin>([](double x) { return std::sin(x); }, kLargestAngle, a, kWidth, out);
        break;
      case Operation::kCosine:
        Map<hn::Cos>([](double x) { return std::cos(x); }, kLargestAngle, a, kWidth, out);
        break;
      case Operation::kExp:
        Map<hn::Exp>([](double x) { return std::exp(x); }, kLargestExponent, a, kWidth, out);
        break;
      case Operation::kSelect:
        for (int lane = 0; lane < kWidth; ++lane) {
          out[lane] = a[lane] != 0 ? b[lane] : slots[step.operands[2] * kWidth + lane];
        }
        break;
      case Operation::kCall:
        for (int lane = 0; lane < kWidth; ++lane) out[lane] = step.function(a[lane], b[lane]);
        break;
      case Operation::kVariable:
      case Operation::kConstant:
        break;
    }
    out += kWidth;
  }
}

void Run(std::span<const Instruction> steps, int lanes, const double* slots, double* results) {
  lanes == 1 ? RunLanes<1>(steps, slots, results) : RunLanes<kLanes>(steps, slots, results);
}

}  // namespace
}  // namespace loopwise::sim::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace loopwise::sim {

void Interpret(std::span<const Instruction> steps, int lanes, const double* slots,
               double* results) {
  LOOPWISE_DISPATCH(Run)(steps, lanes, slots, results);
}

}  // namespace loopwise::sim
#endif
