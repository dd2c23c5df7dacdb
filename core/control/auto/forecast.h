// Forecasts the reference. A channel is taken to stay where it is, unless an autoregression of its
// steps predicts them far better than that, as it does for ramps and sums of sinusoids.
#pragma once

#include <vector>

#include "core/archive.h"
#include "core/math/matrix.h"

namespace loopwise::adaptive {

// Only the constructor allocates.
class Forecast {
 public:
  explicit Forecast(int outputs) : channels_(outputs) {}

  // Takes this step's reference.
  void Observe(Values r, bool continues);
  // Fits the autoregressions to what Observe took.
  void Learn();
  // Writes the reference's next steps Δr, a column each: those of `preview`, then the forecast.
  // Returns how many; later ones are zero.
  int Changes(Values preview, Eigen::Ref<Matrix> changes) const;

  void Archive(StateArchive& archive);

 private:
  static constexpr int kOrder = 6;    // enough for three sinusoids
  static constexpr int kWindow = 40;  // the steps that are fitted
  static constexpr int kRefitEvery = 16;

  struct Channel {
    void Refit();

    double last = 0;
    Eigen::Vector<double, kWindow> steps = decltype(steps)::Zero();  // newest first
    Eigen::Vector<double, kOrder> coefficients = decltype(coefficients)::Zero();
    double largest = 0;  // the largest step that was fitted
    int order = 0;
    int run = 0;  // the steps since the reference began to move; it cycles once the window is full
  };

  std::vector<Channel> channels_;
};

}  // namespace loopwise::adaptive
