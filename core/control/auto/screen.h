// Decides which readings to believe, and which to learn from. The guard has seen them already, but
// it has no model.
//
// - A lone reading that is far from its prediction is replaced by that, and so is a missing one.
// - A sensor that is slower than the loop is held between its reports, for reports.h.
// - A noisy sensor that repeats its most extreme value is at the end of its span. Control goes on
//   answering that value, but nothing is learned from it.
//
// Only the constructor allocates.
#pragma once

#include <cstdint>
#include <span>

#include "core/control/auto/innovations.h"
#include "core/control/auto/redesign.h"

namespace loopwise::adaptive {

class Screen {
 public:
  enum class Finding : uint8_t {
    kSound,
    kUnlearned,
    kOutlier,
    kBorneOut,  // it is sound, and so after all was doubted()
  };

  explicit Screen(int outputs);

  // For a reading that follows `last`, and that `design` has just predicted; that is null unless it
  // is proven. `missing` may be empty. The reading is replaced where it is not believed.
  Finding Examine(const Design* design, const Innovations& innovations, const Sample& last,
                  std::span<const bool> missing, Eigen::Ref<Vector> reading);
  // For a step that is not examined.
  void Skip() { doubted_ = false; }
  // The last reading that was taken for an outlier.
  const Vector& doubted() const { return outlier_; }

  void Archive(StateArchive& archive);

 private:
  Vector gap_, usual_gap_;  // the steps for which each output has been missing, and usually is
  Vector repeats_;          // the share of its readings that repeat the one before
  Vector outlier_;
  bool doubted_ = false;  // the last reading was an outlier
};

}  // namespace loopwise::adaptive
