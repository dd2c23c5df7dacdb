// Forecasts the reference. A channel is taken to stay where it is, unless an autoregression of its
// steps predicts them far better than that, as it does for ramps and sums of sinusoids.
#pragma once

#include <array>
#include <vector>

#include "core/archive.h"
#include "core/control/auto/rows.h"

namespace loopwise::adaptive {

class Forecast {
 public:
  explicit Forecast(int outputs) : channels_(outputs) {}

  // Takes this step's reference.
  void Observe(Values r, bool continues);
  // Fits the autoregressions to what Observe took.
  void Learn();
  // Writes the reference's next steps Δr, a row per step: those of `preview`, then the forecast.
  // Returns how many of the `most` rows it wrote; the others are to be taken as zero.
  int Changes(Values preview, int most, double* changes) const;

  void Archive(StateArchive& archive);

 private:
  static constexpr int kOrder = 6;
  static constexpr int kWidth = kOrder + 1;

  static constexpr int kWindow = 40;

  struct Channel {
    void Refit();

    double last = 0;
    std::array<double, kWindow> steps{};  // newest first
    std::array<double, kOrder> coefficients{};
    double largest = 0;  // the largest step that was fitted
    int order = 0;
    int run = 0;  // the steps since the reference began to move; it cycles once the window is full
  };

  std::vector<Channel> channels_;
};

}  // namespace loopwise::adaptive
