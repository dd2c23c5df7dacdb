// The steps that models are fitted to: a bounded run of rows, oldest first.
//
// A row holds a reading and the input that led to it, then its link to the row before. Readings
// are relative to the first one, and inputs are (u − u0) / probe.
#pragma once

#include <cstdint>

#include "core/archive.h"
#include "core/control/auto/rows.h"
#include "core/control/auto/sizes.h"

namespace loopwise::adaptive {

enum class Link : uint8_t {
  kFollows,    // one step after the row before
  kUnlearned,  // likewise, but it only carries the filters along: it was guessed, or is outdated
  kRest,       // an episode starts here, from rest
  kCut,        // the rows before it are missing
};

class Record {
 public:
  static constexpr int kPages = 4;

  explicit Record(const Sizes& sizes);

  int rows() const { return rows_; }
  int capacity() const { return (kPages + 1) * page_; }
  int page() const { return page_; }
  // Whether a page is due to go. One more page fits, for the rows that come meanwhile.
  bool full() const { return rows_ >= kPages * page_; }
  const double* row(int t) const { return values_.data() + t * width_; }
  Link link(int t) const { return static_cast<Link>(row(t)[width_ - 1]); }

  // There must be room.
  void Append(const double* sample, Link link);
  // The next row will not follow the last.
  void Interrupt() { interrupted_ = true; }
  void Erase(int first, int count);
  // Keeps the rows from `first` on, and up to `lead` before them as unlearned ones.
  void KeepFrom(int first, int lead);

  void Archive(StateArchive& archive);

 private:
  void SetLink(int t, Link link) { values_[(t + 1) * width_ - 1] = static_cast<double>(link); }

  int width_;
  int page_;
  Buffer values_;
  int rows_ = 0;
  bool interrupted_ = false;
};

}  // namespace loopwise::adaptive
