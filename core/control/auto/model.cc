#include "core/control/auto/model.h"

#include <algorithm>

namespace loopwise::adaptive {

int Structure::Memory() const {
  return delay + order + static_cast<int>((3 + 2 * order) * kPoles[pole] / (1 - kPoles[pole]));
}

void Structure::Archive(StateArchive& archive, const Sizes& sizes) {
  archive.Integer("order", order, 1, sizes.max_order);
  archive.Integer("pole", pole, 0, kPoles.size() - 1);
  archive.Integer("drift", drift, 0, kDrifts.size() - 1);
  archive.Integer("delay", delay, 0, sizes.max_delay);
}

void Filter(const Structure& structure, int block, const double* sample, double* features) {
  const double c = kPoles[structure.pole];
  const int count = structure.order * block;
  // Two channels go at once, which the compiler turns into one vector operation.
  const auto filter = [&]<int kChannels>(int j) {
    std::array<double, kChannels> before;
    std::array<double, kChannels> after;
    for (int l = 0; l < kChannels; ++l) before[l] = features[j + l];
    for (int l = 0; l < kChannels; ++l) after[l] = c * before[l] + (1 - c) * sample[j + l];
    for (int l = 0; l < kChannels; ++l) features[j + l] = after[l];
    for (double* own = features + j + block; own < features + count; own += block) {
      for (int l = 0; l < kChannels; ++l) after[l] = (before[l] + c * own[l]) - c * after[l];
      for (int l = 0; l < kChannels; ++l) before[l] = own[l];
      for (int l = 0; l < kChannels; ++l) own[l] = after[l];
    }
  };
  for (int j = 0; j + 1 < block; j += 2) filter.operator()<2>(j);
  if (block % 2 == 1) filter.operator()<1>(block - 1);
}

Regressors::Regressors(const Sizes& sizes)
    : sizes_(sizes),
      features_(sizes.max_features()),
      reading_(sizes.block),
      inputs_(static_cast<size_t>(sizes.max_delay + 1) * sizes.inputs) {}

void Regressors::Use(const Structure& structure) {
  structure_ = structure;
  newest_ = std::min(newest_, structure.delay);
}

void Regressors::Feed(const double* row, Link link) {
  const int ny = sizes_.outputs;
  const int m = sizes_.inputs;
  if (link == Link::kRest || link == Link::kCut) {
    newest_ = 0;
    for (int k = 0; k <= structure_.delay; ++k) std::copy_n(row + ny, m, &inputs_[k * m]);
    for (int k = 0; k < structure_.order; ++k) std::copy_n(row, ny + m, &features_[k * (ny + m)]);
  } else {
    newest_ = newest_ >= structure_.delay ? 0 : newest_ + 1;
    for (int j = 0; j < m; ++j) inputs_[newest_ * m + j] = row[ny + j];
    const double* late = input(structure_.delay);
    for (int j = 0; j < m; ++j) reading_[ny + j] = late[j];
    Filter(structure_, ny + m, reading_.data(), features_.data());
  }
  for (int i = 0; i < ny; ++i) reading_[i] = row[i];
}

const double* Regressors::input(int age) const {
  const int slot = newest_ - age;
  return &inputs_[(slot < 0 ? slot + structure_.delay + 1 : slot) * sizes_.inputs];
}

void Regressors::Archive(StateArchive& archive) {
  archive.Integer("newest", newest_, 0, structure_.delay);
  archive.Reals("features", MutableValues(features_).first(structure_.order * sizes_.block));
  archive.Reals("reading", MutableValues(reading_).first(sizes_.outputs));
  archive.Reals("inputs", MutableValues(inputs_).first((structure_.delay + 1) * sizes_.inputs));
}

Model::Model(const Sizes& model_sizes)
    : sizes(model_sizes),
      structure{.delay = sizes.min_delay},
      theta(static_cast<size_t>(sizes.outputs) * sizes.max_features()),
      root(static_cast<size_t>(sizes.max_features()) * (sizes.max_features() + 1) / 2),
      offset(sizes.outputs),
      variance(sizes.outputs),
      change(sizes.outputs),
      evidence(sizes.inputs) {}

bool Model::Responds() const {
  return std::ranges::any_of(evidence, [](double ratio) { return ratio > kProven; });
}

void Model::Archive(StateArchive& archive) {
  structure.Archive(archive, sizes);
  archive.Reals("theta", MutableValues(theta).first(sizes.outputs * features()));
  archive.Reals("root", MutableValues(root).first(features() * (features() + 1) / 2));
  archive.Reals("offset", offset);
  archive.Reals("variance", variance);
  archive.Reals("change", change);
  archive.Reals("evidence", evidence);
  archive.Real("steady_evidence", steady_evidence);
  archive.Real("ridge", ridge);
  archive.Integer("samples", samples);
}

}  // namespace loopwise::adaptive
