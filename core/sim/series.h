// Values over time, for several episodes side by side.
//
// The episodes are the lanes of a series: channel i of lane l is value i · lanes + l of its step's
// row. There is one lane, or there are kLanes, so that vector instructions step them all at once.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <new>

namespace loopwise::sim {

inline constexpr int kLanes = 8;

// Rows that lie `stride` values apart. Null `data` stands for rows of zeros where that is allowed.
template <typename Value>
struct Strided {
  Value* data = nullptr;
  ptrdiff_t stride = 0;

  Value* operator[](ptrdiff_t row) const { return data + row * stride; }
  Strided From(ptrdiff_t row) const { return {data == nullptr ? nullptr : (*this)[row], stride}; }
  // The same rows, from this one towards the earlier ones.
  Strided Backward() const { return {data, -stride}; }
  operator Strided<const Value>() const { return {data, stride}; }
};
using Rows = Strided<const double>;
using MutableRows = Strided<double>;

class Series {
 public:
  Series() = default;
  // The values are not set.
  Series(int steps, int channels, int lanes)
      : values_(new (kAlignment) double[static_cast<size_t>(steps) * channels * lanes], Release()),
        steps_(steps),
        channels_(channels),
        lanes_(lanes) {}

  Series(Series&&) = default;
  Series& operator=(Series&&) = default;

  // The same values, not a copy. Neither series may be written any more.
  Series Share() const { return Series(*this); }

  bool empty() const { return values_ == nullptr; }
  int steps() const { return steps_; }
  int channels() const { return channels_; }
  int lanes() const { return lanes_; }
  // The number of values in a row.
  ptrdiff_t width() const { return channels_ * lanes_; }

  double* operator[](int step) { return values_.get() + step * width(); }
  const double* operator[](int step) const { return values_.get() + step * width(); }
  // The rows from `step` on, each from `channel` on.
  MutableRows From(int step, int channel = 0) {
    return {(*this)[step] + channel * lanes_, width()};
  }
  Rows From(int step, int channel = 0) const { return {(*this)[step] + channel * lanes_, width()}; }

  void SetZero() { std::fill_n(values_.get(), steps_ * width(), 0.0); }
  // Gives every lane of `step` the same `values`, from `channel` on.
  template <typename Indexed>
  void SetAllLanes(int step, const Indexed& values, int channel = 0) {
    for (int i = 0; i < static_cast<int>(values.size()); ++i) {
      std::fill_n((*this)[step] + (channel + i) * lanes_, lanes_, values[i]);
    }
  }
  // Moves `count` rows from step `first` to the front.
  void Slide(int first, int count) { std::copy_n((*this)[first], count * width(), (*this)[0]); }

  // One lane, as a series of its own.
  Series Lane(int lane) const {
    if (empty()) return {};
    Series one(steps_, channels_, 1);
    for (ptrdiff_t i = 0; i < steps_ * one.width(); ++i)
      one.values_[i] = values_[i * lanes_ + lane];
    return one;
  }

  // These copy `count` steps of kLanes lanes, from step `first` on, to and from `start(lane)`.
  template <typename Start>
  void Split(int first, int count, Start start) const {
    Pair(first, count, start, [](double here, double& there) { there = here; });
  }
  template <typename Start>
  void Merge(int first, int count, Start start) {
    Pair(first, count, start, [](double& here, double there) { here = there; });
  }

 private:
  explicit Series(const Series&) = default;

  template <typename Start, typename Copy>
  void Pair(int first, int count, Start start, Copy copy) const {
    std::array<decltype(start(0)), kLanes> apart;
    for (int lane = 0; lane < kLanes; ++lane) apart[lane] = start(lane);
    double* const together = values_.get() + first * width();
    for (ptrdiff_t i = 0; i < ptrdiff_t{count} * channels_; ++i) {
#pragma GCC unroll 8
      for (int lane = 0; lane < kLanes; ++lane) copy(together[i * kLanes + lane], apart[lane][i]);
    }
  }

  static constexpr std::align_val_t kAlignment{64};
  struct Release {
    void operator()(double* values) const { ::operator delete[](values, kAlignment); }
  };

  std::shared_ptr<double[]> values_;
  int steps_ = 0;
  int channels_ = 0;
  int lanes_ = 1;
};

}  // namespace loopwise::sim
