#include "core/sim/dual_bound.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "core/math/infinity.h"
#include "core/math/product.h"
#include "core/sim/lq_sweep.h"
#include "core/sim/scorer.h"

namespace loopwise::sim {
namespace {

constexpr double kTolerance = 1e-4;
constexpr double kRelaxation = 1.7;
constexpr int kRoundsPerCheck = 10;
// The rounds may take about this many multiply-adds in all.
constexpr double kWork = 2e9;

// g on one channel while one cost is in force, in units in which the spring is ρ.
struct Term {
  // The v that minimises g(v) + weight · ρ(v − a)².
  double Prox(double a, double rho) const {
    const double size = std::abs(a);
    switch (shape) {
      case CostShape::kL1:
        return std::copysign(std::max(size - 0.5 / rho, 0.0), a);
      case CostShape::kHuber:
        return std::copysign(std::max(size * rho / (rho + 1), size - width / rho), a);
      case CostShape::kDeadBand:
        return std::copysign(std::min(size, width + (size - width) * rho / (rho + 1)), a);
      case CostShape::kQuadratic:
        break;
    }
    return std::clamp(a, low, high);
  }

  double weight = 0;                        // 0 where the channel has no term
  CostShape shape = CostShape::kQuadratic;  // which here stands for the limits below
  double width = 0;
  double low = -kInfinity;
  double high = kInfinity;
};

// The parts of the bound θ(q + λᵀz − linear) − θ² quadratic.
struct Bound {
  // Adds λz − g*(λ), for λ = weight · `slope`. `reach` stands in for an infinite limit.
  void Add(const Term& term, double slope, double z, double reach) {
    const double size = std::abs(slope);
    double linear = 0;
    if (term.shape == CostShape::kQuadratic) {
      const double edge = slope > 0 ? term.high : term.low;
      linear = std::isfinite(edge) ? slope * edge : size * reach;
    } else if (term.shape == CostShape::kL1) {
      theta = std::min(theta, 1 / size);
    } else {
      quadratic += term.weight * slope * slope / 4;
      if (term.shape == CostShape::kDeadBand) linear = term.width * size;
      if (term.shape == CostShape::kHuber && size > 0)
        theta = std::min(theta, 2 * term.width / size);
    }
    sum += term.weight * (slope * z - linear);
  }
  double Value() const { return std::max(theta * (sum - theta * quadratic), 0.0); }

  double sum = 0;
  double quadratic = 0;
  double theta = 1;
};

class Splitting {
 public:
  Splitting(const Scenario& scenario, const Draw& draw, const StopFlag& stop)
      : scenario_(scenario),
        draw_(draw),
        stop_(stop),
        p_(scenario.plant.outputs()),
        m_(scenario.plant.inputs()),
        z_(scenario.steps, p_ + 2 * m_, 1),
        anchor_(scenario.steps, p_ + 2 * m_, 1),
        output_targets_(scenario.steps, p_, 1),
        input_targets_(scenario.steps, 2 * m_, 1),
        plan_(scenario.steps, m_, 1),
        rho_(Vector::Ones(p_ + 2 * m_)) {
    anchor_.SetZero();
    input_targets_.SetZero();
    const Cost& cost = scenario.costs[0].cost;
    const Matrix reach =
        Product(Matrix(scenario.plant.C.cwiseAbs()), Matrix(scenario.plant.B.cwiseAbs()));
    for (int i = 0; i < 2 * m_; ++i) {
      const int input = i % m_;
      const double curvature = cost.R(input, input) + cost.S(input, input) +
                               cost.Q.trace() * reach.col(input).squaredNorm();
      rho_[p_ + i] = TermOf(cost, p_ + i).weight * (curvature > 0 ? curvature : 1);
    }
  }

  Optimum Run() {
    const double size = scenario_.plant.states() + p_ + 2 * m_ + 8;
    const int rounds = std::clamp(kWork / (scenario_.steps * size * size), 100.0, 5000.0);
    double lower = 0;
    double upper = kInfinity;
    for (int round = 1; !stop_; ++round) {
      Sweep();
      if (round % kRoundsPerCheck == 0) {
        lower = std::max(lower, LowerBound());
        upper = std::min(upper, Follow(true).total_cost);
        if (round >= rounds || lower >= (1 - kTolerance) * upper) break;
      }
      // Each new set of springs restarts the convergence, so they change ever more rarely.
      Relax(round == next_tuning_);
      if (round == next_tuning_) next_tuning_ += kRoundsPerCheck + round / 4;
    }
    if (stop_) return {};
    Optimum optimum{Follow(false), std::max(upper - lower, 0.0)};
    if (optimum.score.total_cost > 0) optimum.score.Scale(lower / optimum.score.total_cost);
    return optimum;
  }

 private:
  Term TermOf(const Cost& cost, int channel) const {
    if (channel < p_) {
      if (cost.shape == CostShape::kQuadratic) return {};
      return {.weight = cost.Q(channel, channel),
              .shape = cost.shape,
              .width = cost.width.size() > 0 ? cost.width[channel] : 0};
    }
    const Limits& limits = scenario_.plant.limits;
    const int i = (channel - p_) % m_;
    Term term = channel < p_ + m_ ? Term{.low = limits.u_min[i], .high = limits.u_max[i]}
                                  : Term{.low = -limits.du_max[i], .high = limits.du_max[i]};
    term.weight = std::isfinite(term.low) || std::isfinite(term.high) ? 1 : 0;
    return term;
  }

  // Calls `visit(term, step)` for each step at which `channel` has a term.
  template <typename Visit>
  void ForEach(int channel, Visit visit) const {
    for (int index = 0; index < std::ssize(scenario_.costs); ++index) {
      const Term term = TermOf(scenario_.costs[index].cost, channel);
      const int end = term.weight > 0 ? scenario_.CostEnd(index) : 0;
      for (int k = scenario_.costs[index].step; k < end; ++k) visit(term, k);
    }
  }

  double Target(const Term& term, int k, int channel) const {
    return 2 * term.Prox(anchor_[k][channel], rho_[channel]) - anchor_[k][channel];
  }

  void Sweep() {
    if (!sweep_) {
      sweep_.emplace(scenario_, Springs{rho_.head(p_), rho_.segment(p_, m_), rho_.tail(m_)}, stop_);
    }
    std::copy_n(draw_.r[0], scenario_.steps * p_, output_targets_[0]);
    for (int i = 0; i < rho_.size(); ++i) {
      ForEach(i, [&](const Term& term, int k) {
        if (i < p_) {
          output_targets_[k][i] += Target(term, k, i);
        } else {
          input_targets_[k][i - p_] = Target(term, k, i);
        }
      });
    }
    sweep_->Backward(draw_.w, output_targets_, input_targets_, plan_);
    sweep_->Forward(draw_, plan_, false, [this](int first, int count, Rows y, Rows u) {
      for (int k = 0; k < count; ++k) {
        double* z = z_[first + k];
        for (int i = 0; i < p_; ++i) z[i] = y[k][i] - draw_.r[first + k][i];
        for (int i = 0; i < m_; ++i) {
          z[p_ + i] = u[k][i];
          z[p_ + m_ + i] = u[k][i] - u[k - 1][i];
        }
      }
    });
  }

  double LowerBound() const {
    Bound bound;
    const Vector no_error = Vector::Zero(p_);
    for (int k = 0; k < scenario_.steps; ++k) {
      const Cost& cost = scenario_.costs[scenario_.CostAt(k)].cost;
      const Values z(z_[k], rho_.size());
      bound.sum +=
          cost.Value(cost.shape == CostShape::kQuadratic ? z.first(p_) : AsValues(no_error),
                     z.subspan(p_, m_), z.last(m_));
    }
    for (int i = 0; i < rho_.size(); ++i) {
      double reach = 0;
      ForEach(i, [&](const Term&, int k) { reach = std::max(reach, 2 * std::abs(z_[k][i])); });
      ForEach(i, [&](const Term& term, int k) {
        bound.Add(term, 2 * rho_[i] * (z_[k][i] - Target(term, k, i)), z_[k][i], reach);
      });
    }
    return bound.Value();
  }

  Score Follow(bool clip) const {
    Scorer scorer(scenario_, draw_);
    sweep_->Forward(draw_, plan_, clip,
                    [&](int, int count, Rows y, Rows u) { scorer.Add(count, y, u); });
    return scorer.Finish(0);
  }

  // Moves each anchor a = v + λ/2ρ on. With `tune`, it also balances each channel's spring between
  // the residual z − v and the drift of v, each relative to its own scale.
  void Relax(bool tune) {
    for (int i = 0; i < rho_.size(); ++i) {
      double residual = 0;
      double drift = 0;
      double values = 0;
      double multipliers = 0;
      ForEach(i, [&](const Term& term, int k) {
        double& anchor = anchor_[k][i];
        const double before = term.Prox(anchor, rho_[i]);
        anchor += kRelaxation * (z_[k][i] - before);
        if (!tune) return;
        const double v = term.Prox(anchor, rho_[i]);
        residual += Square(z_[k][i] - v);
        drift += Square(v - before);
        values += Square(z_[k][i]);
        multipliers += Square(anchor - v);
      });
      if (values == 0 || residual + drift == 0) continue;
      const double imbalance = drift == 0 ? kInfinity : residual * multipliers / (drift * values);
      const double factor = std::clamp(std::pow(imbalance, 0.25), 0.1, 10.0);
      if (!(factor > 2 || factor < 0.5)) continue;
      ForEach(i, [&](const Term& term, int k) {
        const double v = term.Prox(anchor_[k][i], rho_[i]);
        anchor_[k][i] = v + (anchor_[k][i] - v) / factor;
      });
      rho_[i] *= factor;
      sweep_.reset();
    }
  }

  static double Square(double value) { return value * value; }

  const Scenario& scenario_;
  const Draw& draw_;
  const StopFlag& stop_;
  int p_;
  int m_;
  Series z_;       // the last sweep's (e, u, Δu)
  Series anchor_;  // the point whose proximal map is the other half's z
  Series output_targets_;
  Series input_targets_;
  Series plan_;
  Vector rho_;
  std::optional<LqSweep> sweep_;
  int next_tuning_ = kRoundsPerCheck;
};

}  // namespace

Optimum DualBound(const Scenario& scenario, const Draw& draw, const StopFlag& stop) {
  return Splitting(scenario, draw, stop).Run();
}

}  // namespace loopwise::sim
