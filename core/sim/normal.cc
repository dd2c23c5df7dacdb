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

// Writes `count` cosine values and then `count` sine values. `count` is a multiple of 8.
void BoxMuller(const uint64_t* words, size_t count, double* out) {
  const hn::CappedTag<double, 8> d;
  const hn::RebindToUnsigned<decltype(d)> bits;
  const auto one = hn::Set(d, 1.0);
  for (size_t i = 0; i < count; i += hn::MaxLanes(d)) {
    const auto word = hn::LoadU(bits, words + i);
    // Random bits at the top of the fraction of 1.0 make a value in [1, 2).
    const auto high = hn::Or(one, hn::BitCast(d, hn::ShiftLeft<12>(hn::ShiftRight<24>(word))));
    const auto low = hn::Or(one, hn::BitCast(d, hn::ShiftRight<12>(hn::ShiftLeft<40>(word))));
    const auto radius = hn::Sqrt(hn::Set(d, -2.0) * hn::Log(d, hn::Set(d, 2.0) - high));
    const auto angle = (low - hn::Set(d, 1.5)) * hn::Set(d, 2 * std::numbers::pi);
    hn::StoreU(radius * hn::Cos(d, angle), d, out + i);
    hn::StoreU(radius * hn::Sin(d, angle), d, out + count + i);
  }
}

}  // namespace
}  // namespace loopwise::sim::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace loopwise::sim {

void Normals::Refill() {
  const size_t lanes = random_.size();
  alignas(64) std::array<uint64_t, kPairs * kLanes> words;
  for (size_t lane = 0; lane < lanes; ++lane) {
    Random random = random_[lane];  // a copy stays in a register
    for (size_t pair = 0; pair < kPairs; ++pair) words[pair * lanes + lane] = random.Next();
    random_[lane] = random;
  }
  LOOPWISE_DISPATCH(BoxMuller)(words.data(), kPairs * lanes, values_.data());
  taken_ = 0;
}

}  // namespace loopwise::sim
#endif
