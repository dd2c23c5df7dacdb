// A nonlinear plant: x′ = f(x, u, d, t) + w and y = h(x, d, t), where d are measured disturbances.
//
// For a continuous plant, f is some classical Runge–Kutta steps along dx/dt, with u and d held.
#pragma once

#include <optional>
#include <vector>

#include "core/math/matrix.h"
#include "core/sim/formula.h"

namespace loopwise::sim {

// The variables of a plant's graph are x, u, d and t, in that order.
struct Variables {
  Node first_input() const { return states; }
  Node first_disturbance() const { return states + inputs; }
  Node time() const { return states + inputs + disturbances; }
  int count() const { return time() + 1; }

  int states = 0;
  int inputs = 0;
  int disturbances = 0;
};

struct Equations {
  // `right_sides` are rates of change, or next values if `sample_time` is 0.
  Equations(Graph graph, Variables variables, const std::vector<Node>& right_sides,
            const std::vector<Node>& output_nodes, std::optional<Node> until_node,
            double sample_time, int substeps);

  // The time at the start of a step. A discrete plant's time counts its steps.
  double Time(int step) const { return sample_time > 0 ? step * sample_time : step; }
  // The values that a lane's evaluation keeps.
  int slots() const { return substep.slots() + outputs.slots() + until.slots(); }

  Variables variables;
  int output_count;
  bool shows_state = false;  // y = x
  double sample_time;
  int substeps;
  Program substep;  // the state after one of them
  Program outputs;
  Program until;  // empty, or not 0 where an episode ends
};

// Evaluates a plant's equations, in 1 or kLanes lanes. `d` is not read if the plant has none.
class EquationStepper {
 public:
  // The equations outlive the stepper.
  EquationStepper(const Equations& equations, int lanes);

  // next ← f(x, u, d, t).
  void Move(const double* x, const double* u, const double* d, int step, double* next);
  void Observe(const double* x, const double* d, int step, double* y);
  // Writes a value per lane, unless the plant has no such condition.
  void Until(const double* x, const double* d, int step, double* ended);

 private:
  void Load(Evaluator& evaluator, const double* x, const double* d, double time) const;

  const Equations& equations_;
  int lanes_;
  Evaluator substep_, outputs_, until_;
};

struct Linearization {
  Matrix A, B, C;
};

// x′ ≈ Ax + B(u − u0) and y ≈ Cx, by central differences. Nothing unless the plant rests at x = 0
// with y = 0, under u0 and d = 0.
std::optional<Linearization> LinearizeAtOrigin(const Equations& equations, const Vector& u0);

}  // namespace loopwise::sim
