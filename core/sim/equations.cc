#include "core/sim/equations.h"

#include <algorithm>
#include <numeric>

namespace loopwise::sim {
namespace {

// The cube root of the rounding unit balances a central difference's two errors.
constexpr double kDifferenceStep = 6e-6;
// Above the rounding of terms that cancel, such as sin(pi), and far below any real drift.
constexpr double kRestTolerance = 1e-10;

// x + h/6 · (k₁ + 2k₂ + 2k₃ + k₄).
std::vector<Node> RungeKutta(Graph& graph, const Variables& variables, const std::vector<Node>& k1,
                             double h) {
  const auto plus = [&graph](Node a, double factor, Node b) {
    return graph.Apply(Operation::kAdd, a,
                       graph.Apply(Operation::kMultiply, graph.Constant(factor), b));
  };
  const auto rates_after = [&](double lead, const std::vector<Node>& k) {
    std::vector<Node> point(variables.count());
    std::iota(point.begin(), point.end(), 0);
    for (Node x = 0; x < variables.states; ++x) point[x] = plus(x, lead, k[x]);
    point.back() = graph.Apply(Operation::kAdd, variables.time(), graph.Constant(lead));
    return graph.Substitute(k1, point);
  };
  const std::vector<Node> k2 = rates_after(h / 2, k1);
  const std::vector<Node> k3 = rates_after(h / 2, k2);
  const std::vector<Node> k4 = rates_after(h, k3);
  std::vector<Node> next(variables.states);
  for (Node x = 0; x < variables.states; ++x) {
    const Node ends = graph.Apply(Operation::kAdd, k1[x], k4[x]);
    const Node middle = graph.Apply(Operation::kAdd, k2[x], k3[x]);
    next[x] = plus(x, h / 6, plus(ends, 2, middle));
  }
  return next;
}

}  // namespace

Equations::Equations(Graph graph, Variables variables, const std::vector<Node>& right_sides,
                     const std::vector<Node>& output_nodes, std::optional<Node> until_node,
                     double sample_time, int substeps)
    : variables(variables),
      output_count(static_cast<int>(output_nodes.size())),
      sample_time(sample_time),
      substeps(substeps),
      outputs(graph, output_nodes) {
  std::vector<Node> states(variables.states);
  std::iota(states.begin(), states.end(), 0);
  shows_state = output_nodes == states;
  if (until_node) until = Program(graph, std::array{*until_node});
  const std::vector<Node> next =
      sample_time > 0 ? RungeKutta(graph, variables, right_sides, sample_time / substeps)
                      : right_sides;
  substep = Program(graph, next);
}

EquationStepper::EquationStepper(const Equations& equations, int lanes)
    : equations_(equations),
      lanes_(lanes),
      substep_(equations.substep, lanes),
      outputs_(equations.outputs, lanes),
      until_(equations.until, lanes) {}

void EquationStepper::Load(Evaluator& evaluator, const double* x, const double* d,
                           double time) const {
  const Variables& variables = equations_.variables;
  std::copy_n(x, variables.states * lanes_, evaluator.variables());
  std::copy_n(d, variables.disturbances * lanes_,
              evaluator.variables(variables.first_disturbance()));
  std::fill_n(evaluator.variables(variables.time()), lanes_, time);
}

void EquationStepper::Move(const double* x, const double* u, const double* d, int step,
                           double* next) {
  const Variables& variables = equations_.variables;
  std::copy_n(u, variables.inputs * lanes_, substep_.variables(variables.first_input()));
  for (int i = 0; i < equations_.substeps; ++i) {
    const double elapsed = equations_.sample_time * i / equations_.substeps;
    Load(substep_, i == 0 ? x : next, d, equations_.Time(step) + elapsed);
    substep_.Run(next);
  }
}

void EquationStepper::Observe(const double* x, const double* d, int step, double* y) {
  Load(outputs_, x, d, equations_.Time(step));
  outputs_.Run(y);
}

void EquationStepper::Until(const double* x, const double* d, int step, double* ended) {
  if (equations_.until.empty()) return;
  Load(until_, x, d, equations_.Time(step));
  until_.Run(ended);
}

std::optional<Linearization> LinearizeAtOrigin(const Equations& equations, const Vector& u0) {
  const int n = equations.variables.states;
  const int m = equations.variables.inputs;
  const int p = equations.output_count;
  EquationStepper stepper(equations, 1);
  const Vector d = Vector::Zero(equations.variables.disturbances);
  // (x′, y) at (x, u − u0).
  const auto response = [&](const Vector& point) {
    const Vector u = u0 + point.tail(m);
    Vector result(n + p);
    stepper.Move(point.data(), u.data(), d.data(), 0, result.data());
    stepper.Observe(point.data(), d.data(), 0, result.data() + n);
    return result;
  };
  if (!(response(Vector::Zero(n + m)).norm() <= kRestTolerance)) return std::nullopt;
  Matrix jacobian(n + p, n + m);
  for (int j = 0; j < n + m; ++j) {
    const Vector nudge = kDifferenceStep * Vector::Unit(n + m, j);
    jacobian.col(j) = (response(nudge) - response(-nudge)) / (2 * kDifferenceStep);
  }
  if (!jacobian.allFinite()) return std::nullopt;
  return Linearization{jacobian.topLeftCorner(n, n), jacobian.topRightCorner(n, m),
                       jacobian.bottomLeftCorner(p, n)};
}

}  // namespace loopwise::sim
