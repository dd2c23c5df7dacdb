#include "core/control/auto/fit.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/control/problem.h"

namespace loopwise::adaptive {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kLeastRidge = 1e-13;     // on columns of unit length, against rounding
constexpr double kScarceRidge = 0.01;     // and while there are fewer rows than unknowns
constexpr double kPrior = 1.5;            // the ridge, over the noise's share of an output's energy
constexpr double kDecay = 1.3;            // its growth from one order to the next
constexpr double kLeastGain = 0.005;      // the share of the variance that an order must remove
constexpr double kSlownessCharge = 0.15;  // against many slow filters, which mimic a drifting load

// out ← weight · (values − mean), and the mean moves towards the values by `gain`.
void Deviate(const double* __restrict values, int n, double gain, double weight,
             double* __restrict mean, double* __restrict out) {
  const auto deviate = [&](int k) {
    const double deviation = values[k] - mean[k];
    mean[k] += gain * deviation;
    out[k] = weight * deviation;
  };
  for (int k = 0; k < n / 2 * 2; ++k) deviate(k);
  if (n % 2 == 1) deviate(n - 1);
}

}  // namespace

Fit::Fit(const Sizes& sizes)
    : sizes_(sizes),
      regressors_(sizes),
      batch_(static_cast<size_t>(kBatch) * (sizes.max_features() + sizes.outputs)),
      mean_(sizes.max_features() + sizes.outputs),
      products_(static_cast<size_t>(sizes.max_states()) * sizes.max_states()),
      scale_(mean_.size()),
      residual_(sizes.outputs),
      energy_(sizes.outputs),
      change_(sizes.outputs),
      variance_(sizes.outputs) {}

void Fit::Begin(const Structure& structure, const Stretch& stretch) {
  structure_ = structure;
  stretch_ = stretch;
  regressors_.Use(structure);
  measured_ = nullptr;
  width_ = structure.order * sizes_.block + sizes_.outputs;
  next_ = std::max(0, stretch.first - 1 - structure.Memory());
  settling_ = -1;
  samples_ = 0;
  doubt_ = -1;
  spread_ = log_spreads_ = 0;
  std::fill_n(products_.begin(), width_ * width_, 0.0);
  std::ranges::fill(change_, 0.0);
}

void Fit::BeginLeverage(const Model& model, const Stretch& stretch) {
  Begin(model.structure, stretch);
  measured_ = &model;
  leverage_.fill(0);
}

bool Fit::Centre(const Record& record, int t, double* out) {
  const int ny = sizes_.outputs;
  const int n = width_ - ny;
  const double* row = record.row(t);
  const Link link = record.link(t);
  regressors_.Feed(row, settling_ < 0 ? Link::kRest : link);
  if (settling_ < 0 || link == Link::kCut || link == Link::kRest) {
    settling_ = link == Link::kCut ? stretch_.settle : stretch_.unrest;
    if (link == Link::kCut && structure_.drift > 0) doubt_ = -1;
    return false;
  }
  if (settling_ > 0) {
    --settling_;
    return false;
  }
  if (link == Link::kUnlearned || t < stretch_.first) return false;

  const double* features = regressors_.features();
  std::array<double, kMaxOutputs> targets;
  for (int i = 0; i < ny; ++i) targets[i] = row[i] - features[i];
  if (doubt_ < 0) {
    std::copy_n(targets.begin(), ny, std::copy_n(features, n, mean_.begin()));
    doubt_ = 1;
    return false;
  }
  const double drift = kDrifts[structure_.drift];
  const double spread = 1 + doubt_ + drift * drift / (1 - drift);
  if (std::abs(spread - spread_) > 1e-5) {
    spread_ = spread;
    weight_ = 1 / std::sqrt(spread);
    log_spread_ = std::log(spread);
  }
  doubt_ = 1 - 1 / spread;
  log_spreads_ += log_spread_;
  Deviate(features, n, doubt_, weight_, mean_.data(), out);
  Deviate(targets.data(), ny, doubt_, weight_, &mean_[n], out + n);
  for (int i = 0; i < ny; ++i) change_[i] += Square(row[i] - record.row(t - 1)[i]);
  ++samples_;
  return true;
}

int64_t Fit::Advance(const Record& record) {
  const int end = std::min(next_ + kBatch, stretch_.end);
  const int64_t work = int64_t{end - next_} * width_ * (width_ / 2 + 12);
  int count = 0;
  for (; next_ < end; ++next_) {
    double* row = &batch_[count * width_];
    if (!Centre(record, next_, row)) continue;
    if (measured_ == nullptr) {
      ++count;
      continue;
    }
    for (int k = 0; k < measured_->features(); ++k) {
      leverage_[next_ / record.page()] += Square(Dot(measured_->spread(k), row, k + 1));
    }
  }
  AddProducts(batch_.data(), count, width_, products_.data());
  return work;
}

double Fit::Solve(const Buffer& floor, double ridge) {
  const int ny = sizes_.outputs;
  const int n = width_ - ny;
  if (samples_ < sizes_.inputs || 2 * samples_ < sizes_.block) return kInfinity;
  for (int k = 0; k < n; ++k) {
    const double square = products_[k * (width_ + 1)];
    scale_[k] = square > 0 ? 1 / std::sqrt(square) : 0;
  }
  for (int i = 0; i < ny; ++i) {
    scale_[n + i] = 1;
    energy_[i] = products_[i * (width_ + 1)] + products_[(n + i) * (width_ + 1)];
  }
  const double least = samples_ > sizes_.block ? kLeastRidge : kScarceRidge;
  // The prior depends on the noise, and the noise on the fit.
  double score = kInfinity;
  ridge_ = ridge;
  for (int pass = 0; pass < 4; ++pass) {
    const double used = std::clamp(ridge_, least, 1.0);
    score = Score(floor, used);
    double sum = 0;
    int live = 0;
    for (int i = 0; i < ny; ++i) {
      if (!(energy_[i] > 0)) continue;
      sum += std::log(variance_[i] / energy_[i]);
      ++live;
    }
    ridge_ = std::clamp(kPrior * std::exp(sum / std::max(live, 1)), kLeastRidge, 1.0);
    if (!(ridge_ < used / 3 || ridge_ > used * 3)) break;
  }
  // Coefficients are often much smaller than that prior expects.
  double used = ridge_;
  while (used < 0.3) {
    const double stronger = Score(floor, 10 * used) + 1;
    if (!(stronger < score)) return Score(floor, std::max(used, least));
    score = stronger;
    used *= 10;
  }
  return score;
}

double Fit::Score(const Buffer& floor, double ridge) {
  const int ny = sizes_.outputs;
  const int block = sizes_.block;
  const int n = width_ - ny;
  // The lower triangle keeps the products, while the upper one is factored.
  double shrink = ridge;
  for (int k = 0; k < n; ++k) {
    double* row = &products_[k * width_];
    for (int j = k + 1; j < width_; ++j) row[j] = products_[j * width_ + k] * scale_[k] * scale_[j];
    if (k % block == 0 && k > block) shrink *= kDecay;
    row[k] = 1 + shrink;
    batch_[k] = shrink;
  }
  Factor(products_.data(), n, width_, kLeastRidge / 2);

  for (int i = 0; i < ny; ++i) residual_[i] = products_[(n + i) * (width_ + 1)];
  const double rows = samples_;
  double best = kInfinity;
  double complexity = log_spreads_;
  for (int order = 1; order <= structure_.order; ++order) {
    if (order > 1 && rows < order * block + 2 + 0.3 * (order - 2) * block) break;
    for (int k = (order - 1) * block; k < order * block; ++k) {
      complexity += std::log(Square(products_[k * (width_ + 1)]) / batch_[k]);
      for (int i = 0; i < ny; ++i) residual_[i] -= Square(products_[k * width_ + n + i]);
    }
    double score =
        ny * complexity + ny * order * (kSlownessCharge * structure_.pole + kLeastGain * rows);
    for (int i = 0; i < ny; ++i) {
      score += rows * std::log(std::max(residual_[i], 0.0) / rows + floor[i]);
    }
    if (!(score < best)) continue;
    best = score;
    order_ = order;
    const double freedom = std::max(rows - 0.5 * order * block, rows / 4);
    for (int i = 0; i < ny; ++i) variance_[i] = std::max(residual_[i], 0.0) / freedom + floor[i];
  }
  return best;
}

void Fit::Extract(Model& model) {
  const int ny = sizes_.outputs;
  const int block = sizes_.block;
  const int targets = width_ - ny;
  const int n = order_ * block;
  model.structure = structure_;
  model.structure.order = order_;
  model.samples = samples_;
  model.ridge = ridge_;
  for (int k = 0; k < n; ++k) {
    double* column = &model.root[k * (k + 1) / 2];
    std::fill_n(column, k, 0.0);
    column[k] = 1;
    SolveUpper(products_.data(), k + 1, width_, column);
    for (int j = 0; j <= k; ++j) column[j] *= scale_[j];
  }
  for (int i = 0; i < ny; ++i) {
    double* theta = &model.theta[i * n];
    std::fill_n(theta, n, 0.0);
    for (int k = 0; k < n; ++k) {
      AddScaled(theta, products_[k * width_ + targets + i], model.spread(k), k + 1);
    }
    model.offset[i] = mean_[targets + i] - Dot(theta, mean_.data(), n);
    theta[i] += 1;
    model.variance[i] = variance_[i];
    model.change[i] = change_[i] / samples_;
  }
}

}  // namespace loopwise::adaptive
