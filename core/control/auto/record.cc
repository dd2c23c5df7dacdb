#include "core/control/auto/record.h"

#include <algorithm>

namespace loopwise::adaptive {

Record::Record(const Sizes& sizes)
    : width_(sizes.block + 1),
      page_(std::max(256, 4 * sizes.max_features()) + sizes.min_delay),
      values_(static_cast<size_t>(capacity()) * width_) {}

void Record::Append(const double* sample, Link link) {
  std::copy_n(sample, width_ - 1, values_.data() + rows_ * width_);
  SetLink(rows_++, interrupted_ && link != Link::kRest ? Link::kCut : link);
  interrupted_ = false;
}

void Record::Erase(int first, int count) {
  if (count == 0) return;
  double* start = values_.data() + first * width_;
  std::copy(start + count * width_, values_.data() + rows_ * width_, start);
  rows_ -= count;
  if (first == rows_) return Interrupt();
  if (link(first) != Link::kRest) SetLink(first, Link::kCut);
}

void Record::KeepFrom(int first, int lead) {
  lead = std::min(lead, first);
  Erase(0, first - lead);
  for (int t = 0; t < lead; ++t) {
    if (link(t) == Link::kFollows) SetLink(t, Link::kUnlearned);
    if (link(t) == Link::kCut) SetLink(t, Link::kRest);
  }
}

void Record::Archive(StateArchive& archive) {
  archive.Integer("rows", rows_, 0, capacity());
  archive.Bool("interrupted", interrupted_);
  archive.Reals("record", MutableValues(values_).first(rows_ * width_));
  for (int t = 0; t < rows_; ++t) {
    const double code = row(t)[width_ - 1];
    if (code >= 0 && code <= static_cast<double>(Link::kCut)) continue;
    archive.Fail("record", "a row has an unknown link");
    rows_ = 0;
  }
}

}  // namespace loopwise::adaptive
