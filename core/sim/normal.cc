#include "core/sim/normal.h"

#include <cstdint>
#include <numbers>

#include "core/math/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/sim/normal.cc"
#include "hwy/foreach_target.h"
// These follow foreach_target.h, as they differ by level.
#include "hwy/contrib/math/math-inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace loopwise::sim::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Writes `count` cosine values and then `count` sine values. `count` is a multiple of 16.
void BoxMuller(const int32_t* sizes, const int32_t* angles, size_t count, double* out) {
  const hn::CappedTag<float, 16> d;
  const hn::RebindToSigned<decltype(d)> whole;
  alignas(64) float values[2 * Normals::kPairs * kLanes];
  for (size_t i = 0; i < count; i += hn::MaxLanes(d)) {
    const auto size = hn::Abs(hn::ConvertTo(d, hn::LoadU(whole, sizes + i)));
    const auto u = (size + hn::Set(d, 0.5F)) * hn::Set(d, 0x1p-31F);
    const auto radius = hn::Sqrt(hn::Abs(hn::Set(d, 2.0F) * hn::Log(d, u)));
    const auto angle = hn::ConvertTo(d, hn::LoadU(whole, angles + i)) *
                       hn::Set(d, std::numbers::pi_v<float> * 0x1p-31F);
    hn::StoreU(radius * hn::Cos(d, angle), d, values + i);
    hn::StoreU(radius * hn::Sin(d, angle), d, values + count + i);
  }
  const hn::CappedTag<double, 8> wide;
  const hn::Rebind<float, decltype(wide)> narrow;
  for (size_t i = 0; i < 2 * count; i += hn::MaxLanes(wide)) {
    hn::StoreU(hn::PromoteTo(wide, hn::LoadU(narrow, values + i)), wide, out + i);
  }
}

}  // namespace
}  // namespace loopwise::sim::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace loopwise::sim {

void Normals::Refill() {
  const size_t lanes = random_.size();
  alignas(64) std::array<int32_t, kPairs * kLanes> sizes, angles;
  for (size_t lane = 0; lane < lanes; ++lane) {
    Random random = random_[lane];  // a copy stays in a register
    for (size_t at = lane; at < kPairs * lanes; at += lanes) {
      const uint64_t word = random.Next();
      sizes[at] = static_cast<int32_t>(word >> 32);
      angles[at] = static_cast<int32_t>(word);
    }
    random_[lane] = random;
  }
  LOOPWISE_DISPATCH(BoxMuller)(sizes.data(), angles.data(), kPairs * lanes, values_.data());
  taken_ = 0;
}

}  // namespace loopwise::sim
#endif
