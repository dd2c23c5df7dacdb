// The inputs that minimise a quadratic cost when the whole future is known, in time and memory
// proportional to the number of steps.
//
// The cost is the scenario's, with the outputs drawn to given targets, plus any Springs. An input
// that is d steps late first shows in the output of step k + d + 1, so stage k pairs u(k) with the
// state s = x(k + d), and with u(k − 1) too if moves cost anything. With V(s) = sᵀPs + 2pᵀs as the
// cost from a stage on, the Riccati recursion gives P and a gain K, whatever the signals. A
// backward pass over the signals gives p and the feedforward f, and a forward pass u = f − Ks.
#pragma once

#include <functional>
#include <vector>

#include "core/sim/scenario.h"

namespace loopwise::sim {

// Weights ρ of further terms ρᵢ(zᵢ − targetᵢ)², one per channel.
struct Springs {
  Vector y;  // in units of Qᵢᵢ; it stands in for a penalty that is not quadratic
  Vector u;
  Vector du;
};

class LqSweep {
 public:
  // Takes `count` steps from `first` on: their outputs and inputs. u[−1] is the input before them.
  using Sink = std::function<void(int first, int count, Rows y, Rows u)>;

  // `springs` is empty for the scenario's own cost, which must then be quadratic.
  LqSweep(const Scenario& scenario, Springs springs, const StopFlag& stop);

  // Writes f for the disturbance `w` into `plan`. `input_targets` has the channels of u and then
  // those of Δu, and is empty without springs.
  void Backward(const Series& w, const Series& output_targets, const Series& input_targets,
                Series& plan) const;
  // Follows the plan. With `clip`, which takes one lane, each input is first brought within the
  // plant's limits, and feedback makes up for that.
  void Forward(const Draw& draw, const Series& plan, bool clip, const Sink& sink) const;

 private:
  struct Stage {
    // Each gives its share of p and, below that, of f.
    Matrix from_w, from_output_target, from_input_target, from_p;
    Matrix closed_loop;  // s′ from s
    Matrix feedback;     // −K
  };
  // A run of stages with the same weights.
  struct Span {
    int begin = 0;
    int end = 0;
    Matrix P;                   // of the stage after the span, kept while `stages` is not
    bool steady = false;        // P has settled, so that one stage stands for all
    std::vector<Stage> stages;  // the last first
  };
  struct Weights;

  Weights WeightsAt(int stage) const;
  // Takes P back by one stage.
  Stage Retreat(const Weights& weights, Matrix& P) const;
  // Calls `visit(stage, first, count)` over the span, in runs of at most `longest` stages.
  void Visit(const Span& span, bool backward, int longest,
             const std::function<void(const Stage&, int, int)>& visit) const;
  bool SeesOutput(int stage) const { return stage + scenario_.plant.delay < scenario_.steps; }

  const Scenario& scenario_;
  const StopFlag& stop_;
  Springs springs_;
  bool moves_ = false;       // s includes the input before
  Matrix A_, B_;             // s′ = As + Bu + w
  Matrix G_, H_;             // (y, u, Δu) = Gs + Hu
  std::vector<Span> spans_;  // the last first
};

}  // namespace loopwise::sim
