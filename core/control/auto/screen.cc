#include "core/control/auto/screen.h"

#include <utility>

namespace loopwise::adaptive {

Screen::Screen(int outputs)
    : gap_(Vector::Zero(outputs)), usual_gap_(gap_), repeats_(gap_), outlier_(gap_) {}

Screen::Finding Screen::Examine(const Design* design, const Innovations& innovations,
                                const Sample& last, std::span<const bool> missing,
                                Eigen::Ref<Vector> reading) {
  Finding finding = Finding::kSound;
  for (int i = 0; i < reading.size(); ++i) {
    if (!missing.empty() && missing[i]) {
      // A sensor is slow if it usually skips a step, and has not now skipped many more than usual.
      if (++gap_[i] <= 2 * usual_gap_[i]) {
        repeats_[i] = 1;
        continue;
      }
      if (design != nullptr) reading[i] = design->estimator.expected()[i];
      finding = Finding::kUnlearned;
      continue;
    }
    usual_gap_[i] += kGapShare * (std::exchange(gap_[i], 0) - usual_gap_[i]);
    const bool repeated = reading[i] == last[i];
    if (repeated && repeats_[i] < kRareRepeats && design != nullptr &&
        (reading[i] <= design->identified.low[i] || reading[i] >= design->identified.high[i])) {
      finding = Finding::kUnlearned;
    } else {
      repeats_[i] += kUsualShare * ((repeated ? 1 : 0) - repeats_[i]);
    }
  }
  const bool doubted = std::exchange(doubted_, false);
  if (design == nullptr) return finding;
  if (doubted) {
    const bool borne_out =
        Surprise(design->model(), reading - design->estimator.expected()) > kSurprise * kSurprise;
    return borne_out && finding == Finding::kSound ? Finding::kBorneOut : finding;
  }
  doubted_ = innovations.IsOutlier(design->model(), design->estimator, reading);
  if (!doubted_) return finding;
  outlier_ = reading;
  reading = design->estimator.expected();
  return Finding::kOutlier;
}

void Screen::Archive(StateArchive& archive) {
  for (Vector* values : {&gap_, &usual_gap_, &repeats_, &outlier_})
    archive.Reals("outputs", *values);
  archive.Bool("doubted", doubted_);
}

}  // namespace loopwise::adaptive
