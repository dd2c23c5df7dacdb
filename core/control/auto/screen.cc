#include "core/control/auto/screen.h"

#include <algorithm>

namespace loopwise::adaptive {
namespace {

constexpr double kSpike = 12;  // standard deviations
constexpr int kMaxStuck = 20;

}  // namespace

bool Screen::Rejects(const Model& model, const double* y, const double* guess, const double* last) {
  bool spike = false;
  bool stuck = false;
  for (int i = 0; i < model.sizes.outputs; ++i) {
    const double square = Square(y[i] - guess[i]);
    // Large steps may be missed by a share of their size, since no plant is quite linear.
    const double usual = model.Miss(i) + 0.1 * model.change[i] + 0.05 * Square(guess[i] - last[i]);
    spike |= square > Square(kSpike) * usual;
    stuck |= y[i] == read_[i] && square > 9 * model.Miss(i);
    read_[i] = y[i];
  }
  rejected_ = stuck ? stuck_for_ < kMaxStuck : spike && !rejected_;
  stuck_for_ = stuck ? std::min(stuck_for_ + 1, kMaxStuck) : 0;
  return rejected_;
}

void Screen::Pass(const double* y) {
  std::copy_n(y, read_.size(), read_.begin());
  stuck_for_ = 0;
  rejected_ = false;
}

void Screen::Archive(StateArchive& archive) {
  archive.Reals("read", read_);
  archive.Integer("stuck_for", stuck_for_, 0, kMaxStuck);
  archive.Bool("rejected", rejected_);
}

}  // namespace loopwise::adaptive
