#include "core/sim/lbfgs.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <utility>
#include <vector>

namespace loopwise::sim {
namespace {

constexpr size_t kMemory = 20;

double Dot(const Matrix& a, const Matrix& b) { return a.cwiseProduct(b).sum(); }

struct Secant {
  Matrix step;
  Matrix change;  // of the gradient
  double curvature = 0;
};

// The two-loop recursion. `history` has the newest secant first.
Matrix Direction(const Objective& objective, const std::deque<Secant>& history, Matrix gradient) {
  std::vector<double> shares;
  for (const Secant& secant : history) {
    shares.push_back(Dot(secant.step, gradient) / secant.curvature);
    gradient -= shares.back() * secant.change;
  }
  Matrix direction = objective.precondition(gradient);
  if (!history.empty()) {
    const Secant& newest = history.front();
    direction *= newest.curvature / Dot(newest.change, objective.precondition(newest.change));
  }
  for (size_t i = history.size(); i-- > 0;) {
    const Secant& secant = history[i];
    direction += (shares[i] - Dot(secant.change, direction) / secant.curvature) * secant.step;
  }
  return -direction;
}

}  // namespace

Matrix Minimize(const Objective& objective, Matrix start, double tolerance, int evaluations) {
  Matrix point = std::move(start);
  double value = objective.value(point);
  if (!std::isfinite(value)) return point;
  Matrix gradient = objective.gradient();
  std::deque<Secant> history;
  for (;;) {
    Matrix step = Direction(objective, history, gradient);
    double next = value;
    for (;;) {
      const double promise = -Dot(gradient, step);
      if (!(promise > tolerance * value) || --evaluations <= 0) return point;
      next = objective.value(point + step);
      if (next <= value - 1e-4 * promise) break;
      // To the lowest point of the parabola through what is known.
      const double shrink = promise / (2 * (next - value + promise));
      step *= shrink > 0.1 ? std::min(shrink, 0.5) : 0.1;
    }
    point += step;
    value = next;
    Secant secant{.step = std::move(step), .change = -gradient};
    gradient = objective.gradient();
    secant.change += gradient;
    secant.curvature = Dot(secant.step, secant.change);
    if (secant.curvature > 0) history.push_front(std::move(secant));
    if (history.size() > kMemory) history.pop_back();
  }
}

}  // namespace loopwise::sim
