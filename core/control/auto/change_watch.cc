#include "core/control/auto/change_watch.h"

#include <algorithm>
#include <cmath>

namespace loopwise::adaptive {
namespace {

constexpr int kMaxRows = 1 << 20;
// A squared miss under this share of a usual squared step does not matter, however little the
// noise.
constexpr double kTrifle = 0.005;

}  // namespace

void ChangeWatch::Count() {
  if (rows_ > 0) rows_ = std::min(rows_ + 1, kMaxRows);
}

bool ChangeWatch::Observe(const Model& model, const Buffer& miss, bool free) {
  // Three standard deviations, and a little more where there are many outputs to be unlucky.
  const double bound = 9 + std::log2(model.sizes.outputs);
  bool surprised = false;
  for (int i = 0; i < model.sizes.outputs; ++i) {
    const double square = Square(miss[i]);
    surprised |= square > bound * model.Miss(i) + kTrifle * model.change[i];
    missed_[i] += square;
    lately_[i] += 0.4 * (square - lately_[i]);
    usually_[i] += 0.005 * (square - usually_[i]);
  }
  surprise_ += 0.2 * ((surprised ? 1 : 0) - surprise_);
  if (!free) return surprised;
  peak_ = rows_ > 0 ? std::max(peak_, surprise_) : 0;
  if (rows_ == 0 && surprised) {
    Open();
  } else if (rows_ > 60 + 3 * model.sizes.block || surprise_ < 0.05) {
    rows_ = 0;
  }
  return surprised;
}

void ChangeWatch::Open() {
  rows_ = 1;
  std::ranges::fill(missed_, 0.0);
}

void ChangeWatch::Close() {
  rows_ = 0;
  surprise_ = peak_ = 0;
}

double ChangeWatch::Odds(const Model& challenger, double score) const {
  double odds = -score;
  for (int i = 0; i < challenger.sizes.outputs; ++i) {
    odds +=
        challenger.samples * std::log(std::min(missed_[i] / std::max(rows_ - 1, 1), lately_[i]));
  }
  return odds;
}

bool ChangeWatch::Wins(const Model& challenger, double score, const Model& model) const {
  const int samples = challenger.samples;
  // A load's jump takes a while to pass through slow filters.
  const int passing = (model.structure.Memory() - model.structure.delay) / 5;
  if (rows_ == 0 || samples < model.sizes.block + 3 || samples <= passing) return false;
  // It earns nothing for fitting more closely than the model in use ever did.
  double odds = Odds(challenger, score);
  for (int i = 0; i < model.sizes.outputs; ++i) {
    const double least = model.Miss(i) + kTrifle * model.change[i];
    odds -= samples * std::log(std::max(least / challenger.variance[i], 1.0));
  }
  return odds > 10 + 1.2 * samples * std::sqrt(model.sizes.outputs);
}

bool ChangeWatch::Within(double factor, const Model& rival) const {
  for (int i = 0; i < rival.sizes.outputs; ++i) {
    if (usually_[i] > factor * rival.Miss(i)) return false;
  }
  return true;
}

void ChangeWatch::Archive(StateArchive& archive) {
  archive.Integer("case", rows_, 0, kMaxRows);
  archive.Real("surprise", surprise_);
  archive.Real("peak", peak_);
  archive.Reals("missed", missed_);
  archive.Reals("lately", lately_);
  archive.Reals("usually", usually_);
}

}  // namespace loopwise::adaptive
