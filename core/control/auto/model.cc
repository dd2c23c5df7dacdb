#include "core/control/auto/model.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "core/math/product.h"

namespace loopwise::adaptive {
namespace {

// The highest order that any release has stored.
constexpr int kMostStoredOrder = 12;

double Gaussian(Random& random) {
  const double radius = std::sqrt(-2 * std::log(1 - random.Uniform()));
  return radius * std::cos(2 * std::numbers::pi * random.Uniform());
}

}  // namespace

Structure Structure::Plain(const Sizes& sizes, int delay) {
  Structure plain{.delays = std::vector<int>(sizes.drives())};
  std::fill_n(plain.delays.begin(), sizes.inputs, delay);
  return plain;
}

int Structure::delay(const Sizes& sizes) const {
  return *std::min_element(delays.begin(), delays.begin() + sizes.inputs);
}

int Structure::excess_delay(const Sizes& sizes) const {
  return std::reduce(delays.begin(), delays.begin() + sizes.inputs) - sizes.inputs * delay(sizes);
}

void Structure::Archive(StateArchive& archive, const Sizes& sizes) {
  archive.Integer("order", order, 1, kMostStoredOrder);
  archive.Real("pole", pole);
  archive.Integer("load", load, 0, kLoads.size() - 1);
  delays.resize(sizes.drives());
  for (int& delay : delays) archive.Integer("delay", delay, 0, sizes.max_delay());
  archive.Integer("locality", locality, 0, kMostLocality);
  archive.Bool("rested", rested);
  archive.Integer("period", period, 1, kLongestPeriod);
  if (!(pole >= 0 && pole < 0.999) || excess_delay(sizes) > kHiddenDelay) {
    archive.Fail("structure", "its pole or its delays are out of range");
  }
}

Laguerre::Laguerre(double pole, int order) : F(Matrix::Zero(order, order)), g(order) {
  F(0, 0) = pole;
  g[0] = 1 - pole;
  for (int k = 1; k < order; ++k) {
    F.row(k) = -pole * F.row(k - 1);
    F(k, k - 1) += 1;
    F(k, k) += pole;
    g[k] = -pole * g[k - 1];
  }
}

Filters::Filters(const Sizes& sizes, const Structure& structure)
    : pole_(structure.pole),
      direct_(structure.direct(sizes)),
      delays_(structure.delays),
      features_(Vector::Zero(structure.features(sizes))),
      sample_(Vector::Zero(sizes.block())),
      past_(Matrix::Zero(sizes.drives(), std::ranges::max(delays_) + 1)) {}

void Filters::Restart(const Sample& sample) {
  sample_ = sample;
  past_.colwise() = sample.tail(past_.rows());
  features_.head(direct_) = sample.head(direct_);
  // Each filter passes a constant unchanged.
  for (auto k = direct_; k < features_.size(); k += sample.size()) {
    features_.segment(k, sample.size()) = sample;
  }
}

// A fit runs this for every row, so each chain is a loop rather than a product with F.
void Filters::Push(const Sample& drives) {
  const auto block = sample_.size();
  newest_ = (newest_ > 0 ? newest_ : static_cast<int>(past_.cols())) - 1;
  for (int j = 0; j < drives.size(); ++j) {
    past_(j, newest_) = drives[j];
    sample_[block - drives.size() + j] = past(delays_[j])[j];
  }
  for (int channel = 0; channel < block; ++channel) {
    if (channel < direct_) features_[channel] = sample_[channel];
    double drive = (1 - pole_) * sample_[channel];
    for (auto k = direct_ + channel; k < features_.size(); k += block) {
      const double before = features_[k];
      features_[k] = pole_ * before + drive;
      drive = before - pole_ * features_[k];
    }
  }
}

void Filters::Archive(StateArchive& archive) {
  archive.Reals("features", features_);
  archive.Reals("sample", sample_);
  archive.Reals("past", past_);
  archive.Integer("newest", newest_, 0, past_.cols() - 1);
}

void Model::Archive(StateArchive& archive) {
  structure.Archive(archive, sizes);
  if (!archive.ok()) return;
  const int features = structure.features(sizes);
  bool finite = true;
  const auto values = [&](const char* name, auto& field, int count, int columns) {
    field.resize(count, columns);
    archive.Reals(name, field);
    finite = finite && archive.ok() && field.allFinite();
  };
  values("theta", theta, sizes.outputs, features);
  values("root", root, features, features);
  values("variance", variance, sizes.outputs, 1);
  values("load", load, sizes.outputs, 1);
  values("change", change, sizes.outputs, 1);
  values("start_spread", start_spread, sizes.outputs, 1);
  values("evidence", evidence, sizes.inputs, 1);
  archive.Real("rows", rows);
  archive.Real("freedom", freedom);
  if (!finite || (variance.array() <= 0).any() ||
      !(rows >= 1 && rows <= kMostCount && freedom >= 1))
    archive.Fail("model", "a value is not finite, or out of range");
}

std::vector<Matrix> Draw(const Model& model, int pairs, Random random) {
  std::vector<Matrix> draws;
  for (int pair = 0; pair < pairs; ++pair) {
    // Wilson and Hilferty's form of χ² over its degrees of freedom.
    const double ninth = 2 / (9 * (model.freedom + 2));
    const double chi = std::pow(std::max(1 - ninth + std::sqrt(ninth) * Gaussian(random), 0.3), 3);
    Matrix z(model.theta.rows(), model.theta.cols());
    for (double& value : z.reshaped()) value = Gaussian(random);
    const Matrix error =
        (model.variance / chi).cwiseSqrt().asDiagonal() * Product(z, model.root.transpose());
    draws.emplace_back(model.theta + error);
    draws.emplace_back(model.theta - error);
  }
  return draws;
}

Matrix StepResponse(const Model& model, const Matrix& theta, int drive, int steps) {
  Filters filters(model.sizes, model.structure);
  const Vector step = Vector::Unit(model.sizes.drives(), drive);
  Matrix readings = Matrix::Zero(model.sizes.outputs, steps);
  for (int k = 1; k < steps; ++k) {
    filters.Push(step);
    readings.col(k) = readings.col(k - 1);
    Multiply(theta, filters.features(), readings.col(k), 1, 1);
    filters.Read(readings.col(k));
  }
  return readings;
}

}  // namespace loopwise::adaptive
