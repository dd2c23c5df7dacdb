#include "core/control/auto/delay_scan.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace loopwise::adaptive {

DelayScan::DelayScan(const Sizes& sizes)
    : sizes_(sizes),
      outputs_(std::min(sizes.outputs, 4)),
      regressors_(sizes),
      past_(static_cast<size_t>(sizes.inputs) * kDelays),
      squares_(past_.size()),
      crossed_(past_.size() * outputs_ * kTerms),
      own_(static_cast<size_t>(outputs_) * kTerms * kTerms) {}

void DelayScan::Begin(int pole, const Stretch& stretch) {
  regressors_.Use({.order = 2, .pole = pole, .delay = sizes_.min_delay});
  stretch_ = stretch;
  next_ = stretch.first;
  started_ = false;
  for (Buffer* sums : {&squares_, &crossed_, &own_}) std::ranges::fill(*sums, 0.0);
}

int64_t DelayScan::Advance(const Record& record) {
  const int count = static_cast<int>(past_.size());
  const int end = std::min(next_ + 32, stretch_.end);
  const int64_t work = int64_t{end - next_} * count * (outputs_ * kTerms + 2);
  for (; next_ < end; ++next_) {
    const Link link = started_ ? record.link(next_) : Link::kRest;
    const bool afresh = link == Link::kRest || link == Link::kCut;
    started_ = true;
    regressors_.Feed(record.row(next_), link);
    const double* features = regressors_.features();
    std::copy_backward(past_.begin(), past_.end() - 1, past_.end());
    for (int j = 0; j < sizes_.inputs; ++j) {
      std::fill_n(&past_[j * kDelays], afresh ? kDelays : 1, features[sizes_.outputs + j]);
    }
    if (link != Link::kFollows) continue;
    for (int d = 0; d < count; ++d) squares_[d] += Square(past_[d]);
    for (int i = 0; i < outputs_; ++i) {
      const std::array<double, kTerms> terms = {1, features[i],
                                                features[i] - features[sizes_.block + i],
                                                record.row(next_)[i] - features[i]};
      for (int a = 0; a < kTerms; ++a) {
        AddScaled(&own_[(i * kTerms + a) * kTerms], terms[a], terms.data(), kTerms);
        AddScaled(&crossed_[(i * kTerms + a) * count], terms[a], past_.data(), count);
      }
    }
  }
  return work;
}

int DelayScan::Best() {
  constexpr int kLast = kTerms - 1;
  const int count = static_cast<int>(past_.size());
  std::array<double, kDelays> explained{};
  for (int i = 0; i < outputs_; ++i) {
    double* own = &own_[i * kTerms * kTerms];
    for (int a = 0; a < kTerms; ++a) own[a * (kTerms + 1)] *= 1 + 1e-9;
    if (!Factor(own, kTerms, kTerms, 1e-300)) continue;
    for (int at = 0; at < count; ++at) {
      std::array<double, kTerms> along{};
      for (int a = 0; a < kTerms; ++a) along[a] = crossed_[(i * kTerms + a) * count + at];
      SolveLower(own, kTerms, kTerms, along.data());
      const double left = squares_[at] - Dot(along.data(), along.data(), kLast);
      if (left > 1e-9 * squares_[at]) explained[at % kDelays] += Square(along[kLast]) / left;
    }
  }
  return sizes_.min_delay +
         static_cast<int>(std::ranges::max_element(explained) - explained.begin());
}

}  // namespace loopwise::adaptive
