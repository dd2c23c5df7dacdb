#include "core/control/auto/evidence.h"

#include <algorithm>
#include <cmath>

namespace loopwise::adaptive {

Evidence::Evidence(const Sizes& sizes)
    : spreads_(static_cast<size_t>(sizes.inputs) * sizes.max_features()),
      effects_(static_cast<size_t>(sizes.outputs) * sizes.inputs),
      square_(static_cast<size_t>(sizes.inputs) * sizes.inputs) {}

// An input's effect is the sum of its first coefficients, over as many as make it clearest.
void Evidence::Weigh(Model& model) {
  const int ny = model.sizes.outputs;
  const int m = model.sizes.inputs;
  const int n = model.features();
  const double freedom = std::max(model.samples - n, 0) + 2;
  // The longer the search has gone on, the more it may have found by luck.
  const double luck = 0.5 * std::log1p(model.samples / 30.0);
  std::ranges::fill(spreads_, 0.0);
  std::ranges::fill(effects_, 0.0);
  for (int j = 0; j < m; ++j) {
    double* spread = &spreads_[j * n];
    double clearest = 0;
    for (int at = ny + j; at < n; at += model.sizes.block) {
      for (int k = at; k < n; ++k) spread[k] += model.spread(k)[at];
      double square = 0;
      for (int i = 0; i < ny; ++i) {
        effects_[i * m + j] += model.coefficients(i)[at] / std::sqrt(model.variance[i]);
        square += Square(effects_[i * m + j]);
      }
      const double doubt = Dot(spread, spread, n);
      if (doubt > 0) clearest = std::max(clearest, square / doubt - (ny - 1));
    }
    // Student's t, as the normal deviate that is as rare.
    model.evidence[j] = std::max(std::sqrt(freedom * std::log1p(clearest / freedom)) - luck, 0.0);
  }
  model.steady_evidence = Steady(model.sizes, n);
}

// About the least singular value of the whole sums, in units of their standard errors.
double Evidence::Steady(const Sizes& sizes, int features) {
  const int ny = sizes.outputs;
  const int m = sizes.inputs;
  for (int a = 0; a < m; ++a) {
    for (int b = a; b < m; ++b) {
      square_[a * m + b] = Dot(&spreads_[a * features], &spreads_[b * features], features);
    }
  }
  Factor(square_.data(), m, m, 1e-100);
  for (int i = 0; i < ny; ++i) SolveLower(square_.data(), m, m, &effects_[i * m]);
  const int rank = std::min(ny, m);
  std::ranges::fill(square_, 0.0);
  if (ny >= m) AddProducts(effects_.data(), ny, m, square_.data());
  for (int a = 0; a < ny && ny < m; ++a) {
    for (int b = a; b < ny; ++b) square_[a * ny + b] = Dot(&effects_[a * m], &effects_[b * m], m);
  }
  if (!Factor(square_.data(), rank, rank, 1e-100)) return 0;
  InvertUpper(square_.data(), rank);
  return 1 / std::sqrt(Dot(square_.data(), square_.data(), rank * rank));
}

}  // namespace loopwise::adaptive
