#include "core/control/auto/predictor.h"

#include <algorithm>
#include <array>
#include <limits>

#include "core/control/auto/motion.h"

namespace loopwise::adaptive {
namespace {

// The observers' gains, as shares of the way from the model's own drift to 1, and the factor by
// which each must predict better to be believed.
constexpr std::array kGains = {0.0005, 0.03, 0.1, 0.25, 0.55, 1.0};
constexpr std::array kHandicaps = {1.0, 1.15, 1.2, 1.25, 1.3, 1.35};
constexpr int kObservers = kGains.size();
constexpr int kReplay = 80;

}  // namespace

Predictor::Predictor(const Sizes& sizes)
    : sizes_(sizes),
      regressors_(sizes),
      offsets_(static_cast<size_t>(sizes.outputs) * kObservers),
      errors_(offsets_.size()),
      miss_(sizes.outputs),
      sample_(sizes.block),
      ahead_(sizes.max_features()),
      chosen_(sizes.outputs) {}

void Predictor::Start(const Model& model, const Record& record) {
  regressors_.Use(model.structure);
  for (int i = 0; i < sizes_.outputs; ++i) {
    std::fill_n(&offsets_[i * kObservers], kObservers, model.offset[i]);
    std::fill_n(&errors_[i * kObservers], kObservers, model.Miss(i));
    Choose(i);
  }
  const int observed = record.rows() - kReplay;
  const int first = std::max(0, observed - 2 * model.structure.Memory());
  for (int t = first; t < record.rows(); ++t) {
    const Link link = t == first ? Link::kRest : record.link(t);
    regressors_.Feed(record.row(t), link);
    if (link == Link::kFollows && t >= observed) Observe(model, record.row(t));
  }
}

void Predictor::Choose(int output) {
  double least = std::numeric_limits<double>::infinity();
  chosen_[output] = output * kObservers;
  for (int k = 0; k < kObservers; ++k) {
    const double error = errors_[output * kObservers + k] * kHandicaps[k];
    if (!(error < least)) continue;
    least = error;
    chosen_[output] = output * kObservers + k;
  }
}

void Predictor::Observe(const Model& model, const double* row) {
  const double drift = kDrifts[model.structure.drift];
  for (int i = 0; i < sizes_.outputs; ++i) {
    const double rest =
        row[i] - Dot(model.coefficients(i), regressors_.features(), model.features());
    miss_[i] = rest - offset(i);
    for (int k = 0; k < kObservers; ++k) {
      const int at = i * kObservers + k;
      const double error = rest - offsets_[at];
      errors_[at] += 0.05 * (Square(error) + 1e-6 * model.variance[i] - errors_[at]);
      offsets_[at] += (drift + (1 - drift) * kGains[k]) * error;
    }
    Choose(i);
  }
}

void Predictor::Feed(const Model& model, const double* row, Link link) {
  regressors_.Feed(row, link);
  std::ranges::fill(miss_, 0.0);
  if (link == Link::kFollows) Observe(model, row);
}

void Predictor::Predict(const Model& model, const double* u, double* y) {
  const int delay = model.structure.delay;
  std::copy_n(delay > 0 ? regressors_.input(delay - 1) : u, sizes_.inputs,
              std::copy_n(regressors_.reading(), sizes_.outputs, sample_.begin()));
  std::copy_n(regressors_.features(), model.features(), ahead_.begin());
  Filter(model.structure, sizes_.block, sample_.data(), ahead_.data());
  for (int i = 0; i < sizes_.outputs; ++i) {
    y[i] = Dot(model.coefficients(i), ahead_.data(), model.features()) + offset(i);
  }
}

void Predictor::State(const Model& model, double* x) {
  const Motion motion(model);
  const int ny = sizes_.outputs;
  const int n = model.features();
  const double* reading = regressors_.reading();
  const double* held = regressors_.input(model.structure.delay);
  const double* features = regressors_.features();
  for (int i = 0; i < ny; ++i) sample_[i] = x[motion.error + i] = reading[i];
  for (int j = 0; j < sizes_.inputs; ++j) sample_[ny + j] = x[motion.input + j] = held[j];
  std::copy_n(features, n, x);
  Filter(model.structure, sizes_.block, sample_.data(), x);
  AddScaled(x, -1, features, n);
  for (int i = 0; i < ny; ++i) {
    x[motion.correction + i] = Dot(model.coefficients(i), features, n) + offset(i) - reading[i];
  }
}

void Predictor::Archive(StateArchive& archive, const Model& model) {
  regressors_.Use(model.structure);
  regressors_.Archive(archive);
  archive.Reals("offsets", offsets_);
  archive.Reals("errors", errors_);
  for (int i = 0; i < sizes_.outputs; ++i) Choose(i);
}

}  // namespace loopwise::adaptive
