#include "core/control/auto/planner.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>

#include "core/control/auto/motion.h"

namespace loopwise::adaptive {
namespace {

constexpr double kSlack = 1e-9;

size_t Unknowns(const Sizes& sizes) { return static_cast<size_t>(MaxSpans(sizes)) * sizes.inputs; }

}  // namespace

Planner::Planner(const Sizes& sizes)
    : sizes_(sizes),
      levels_(Unknowns(sizes) * Unknowns(sizes)),
      low_(2 * Unknowns(sizes)),
      high_(low_.size()),
      point_(Unknowns(sizes)),
      basis_(levels_.size() + Unknowns(sizes)),
      triangle_(basis_.size()),
      multipliers_(Unknowns(sizes) + 1),
      direction_(Unknowns(sizes)),
      sample_(sizes.block),
      move_(sizes.inputs),
      active_(Unknowns(sizes) + 1) {}

void Planner::Wish(const Model& model, const Law& law, const double* x, const double* changes,
                   int known, double* move) const {
  const int n = Motion(model).states;
  const int ahead = std::clamp(known, 0, kLookahead) * sizes_.outputs;
  for (int j = 0; j < sizes_.inputs; ++j) {
    move[j] = Dot(&law.taps[j * kLookahead * sizes_.outputs], changes, ahead) -
              Dot(&law.gain[j * n], x, n);
  }
}

const double* Planner::Normal(const Law& law, int c) const {
  return c < size_ ? &law.normals[c * size_] : &levels_[(c - size_) * size_];
}

void Planner::Constrain(const Model& model, const Law& law, const Bounds& bounds, double* x,
                        const double* changes, int known, double* move) {
  const Motion motion(model);
  const int ny = sizes_.outputs;
  const int m = sizes_.inputs;
  const double* u = x + motion.input;
  // A plan is made only if keeping on as now would soon meet a limit.
  bool near = false;
  for (int j = 0; j < m; ++j) {
    const double reach = kPlanSteps / 4.0 * std::abs(move[j]);
    near |= u[j] + move[j] < bounds.now_low[j] || u[j] + move[j] > bounds.now_high[j] ||
            u[j] - reach < bounds.low[j] || u[j] + reach > bounds.high[j] ||
            reach > 3 * bounds.rate[j];
  }
  if (!near) return;

  size_ = law.spans * m;
  std::copy_n(move, m, move_.begin());
  bool broken = false;
  for (int span = 0, step = 0; span < law.spans; ++span) {
    std::copy_n(u, m, point_.begin());
    for (const int end = step + kSpans[span]; step < end; ++step) {
      if (step > 0) {
        motion.Advance(x, sample_.data());
        if (step <= known) AddScaled(x + motion.error, -1, changes + (step - 1) * ny, ny);
        Wish(model, law, x, changes + std::min(step, known) * ny, known - step, move_.data());
      }
      motion.Move(move_.data(), x);
    }
    for (int j = 0; j < m; ++j) {
      const int c = span * m + j;
      const double slope = (u[j] - point_[j]) / kSpans[span];
      const double rate = span == 0 ? std::numeric_limits<double>::infinity() : bounds.rate[j];
      low_[c] = -rate - slope;
      high_[c] = rate - slope;
      low_[size_ + c] = (span == 0 ? bounds.now_low[j] : bounds.low[j]) - u[j];
      high_[size_ + c] = (span == 0 ? bounds.now_high[j] : bounds.high[j]) - u[j];
      broken |= std::max(low_[c], low_[size_ + c]) > 0 || std::min(high_[c], high_[size_ + c]) < 0;
    }
  }
  if (!broken) return;

  for (int c = 0; c < size_; ++c) {
    double* level = &levels_[c * size_];
    for (int k = 0; k < size_; ++k) level[k] = c < m ? 0 : level[k - m * size_];
    AddScaled(level, kSpans[c / m], Normal(law, c), size_);
  }
  Solve(law);
  for (int j = 0; j < m; ++j) move[j] += Dot(Normal(law, j), point_.data(), size_);
}

void Planner::Project(const double* normal, double sign, int count, double* along,
                      double* rest) const {
  for (int k = 0; k < size_; ++k) rest[k] = sign * normal[k];
  for (int a = 0; a < count; ++a) {
    along[a] = Dot(&basis_[a * size_], rest, size_);
    AddScaled(rest, -along[a], &basis_[a * size_], size_);
  }
}

void Planner::Solve(const Law& law) {
  const int n = size_;
  std::fill_n(point_.begin(), n, 0.0);
  int count = 0;
  bool adding = false;
  // Makes active constraint a's row of the basis, and returns its squared length before scaling.
  const auto orthogonalise = [&](int a) {
    double* rest = &basis_[a * n];
    Project(Normal(law, std::abs(active_[a]) - 1), active_[a] > 0 ? 1 : -1, a, &triangle_[a * n],
            rest);
    const double square = Dot(rest, rest, n);
    if (a < n) triangle_[a * n + a] = std::sqrt(square);
    if (square > 0) Scale(rest, 1 / std::sqrt(square), n);
    return square;
  };
  double violation = 0;
  for (int iteration = 0; iteration < 3 * n + 8; ++iteration) {
    if (!adding) {
      violation = kSlack;
      active_[count] = 0;
      for (int c = 0; c < 2 * n; ++c) {
        if (std::isinf(low_[c]) && std::isinf(high_[c])) continue;
        const double value = Dot(Normal(law, c), point_.data(), n);
        const double excess = std::max(low_[c] - value, value - high_[c]);
        if (!(excess > violation)) continue;
        violation = excess;
        active_[count] = value < low_[c] ? c + 1 : -c - 1;
      }
      if (active_[count] == 0) return;
      multipliers_[count] = 0;
    }
    const double* normal = Normal(law, std::abs(active_[count]) - 1);
    const double square = orthogonalise(count);
    const bool independent = count < n && square > 1e-18 * Dot(normal, normal, n);
    std::copy_n(&triangle_[count * n], count, direction_.begin());
    for (int a = count - 1; a >= 0; --a) {
      direction_[a] /= triangle_[a * n + a];
      AddScaled(direction_.data(), -direction_[a], &triangle_[a * n], a);
    }
    double length = independent ? violation / square : std::numeric_limits<double>::infinity();
    int dropped = -1;
    for (int a = 0; a < count; ++a) {
      if (!(direction_[a] > 0 && multipliers_[a] < length * direction_[a])) continue;
      length = multipliers_[a] / direction_[a];
      dropped = a;
    }
    if (!std::isfinite(length)) return;
    AddScaled(multipliers_.data(), -length, direction_.data(), count);
    multipliers_[count] += length;
    if (independent) {
      AddScaled(point_.data(), length * std::sqrt(square), &basis_[count * n], n);
      violation -= length * square;
    }
    adding = dropped >= 0;
    if (!adding) {
      ++count;
      continue;
    }
    for (int a = dropped; a < count; ++a) {
      active_[a] = active_[a + 1];
      multipliers_[a] = multipliers_[a + 1];
      if (a + 1 < count) orthogonalise(a);
    }
    --count;
  }
}

}  // namespace loopwise::adaptive
