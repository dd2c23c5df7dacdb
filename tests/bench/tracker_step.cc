// Times the tracker on the problem that bench_tracker.py writes to standard input.
//
// The problem is n, m, memory, steps and the step size; then the plant's A and B, the model's A and
// B, Q, R, K, the disturbances and the references, each row by row. Every word after that runs it,
// and is answered with the seconds per step and the mean cost. "bare" runs the tracker alone,
// "guarded" runs it in its guard, and "lanes" runs eight guarded ones.
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "core/control/lanes.h"
#include "core/control/loop.h"
#include "core/control/tracker/tracker.h"
#include "core/math/gemm.h"

namespace loopwise {
namespace {

struct Task {
  Problem problem;
  TrackerOptions options;
  Matrix plant;                     // [A B]
  Matrix disturbances, references;  // a column per step
};

Matrix ReadMatrix(int rows, int columns) {
  Matrix transposed(columns, rows);
  for (int i = 0; i < transposed.size(); ++i) std::cin >> transposed(i);
  return transposed.transpose();
}

void Require(const absl::Status& status) {
  if (status.ok()) return;
  std::cerr << status << '\n';
  std::exit(1);
}

Task ReadTask() {
  Task task;
  int n = 0, m = 0, steps = 0;
  double step_size = 0;
  std::cin >> n >> m >> task.options.policy.memory >> steps >> step_size;
  task.options.policy.step_size = step_size;
  task.options.policy.radius = 10;
  task.options.policy.as_published = true;
  task.problem.outputs = n;
  task.problem.inputs = m;
  task.plant.resize(n, n + m);
  task.plant.leftCols(n) = ReadMatrix(n, n);
  task.plant.rightCols(m) = ReadMatrix(n, m);
  task.options.A = ReadMatrix(n, n);
  task.options.B = ReadMatrix(n, m);
  task.problem.cost.Q = ReadMatrix(n, n);
  task.problem.cost.R = ReadMatrix(m, m);
  task.options.gain = ReadMatrix(m, n);
  task.disturbances = ReadMatrix(steps, n).transpose();
  task.references = ReadMatrix(steps, n).transpose();
  Require(Resolve(task.problem));
  return task;
}

std::unique_ptr<Loop> MakeLoop(const Task& task) {
  auto tracker = MakeTracker(task.problem, task.options);
  Require(tracker.status());
  return std::make_unique<Loop>(task.problem, *std::move(tracker));
}

// y = Mx. As in the peer, the sizes are known to the compiler.
template <int kRows, int kColumns>
void Apply(const Matrix& M, const double* x, double* y) {
  if constexpr (kRows * kColumns > 100) {
    Multiply(M, Values(x, kColumns), MutableValues(y, kRows));
  } else {
    using Fixed = Eigen::Matrix<double, kRows, kColumns>;
    Eigen::Vector<double, kRows>::Map(y) =
        Fixed::Map(M.data()).lazyProduct(Eigen::Vector<double, kColumns>::Map(x));
  }
}

// Returns the mean cost.
template <int n, int m, bool kGuarded>
double RunEpisode(const Task& task, Loop& loop) {
  double x[n + m] = {}, error[n], product[n];
  double* const u = x + n;
  Controller& tracker = loop.controller();
  Observation observation{.y = {x, n}, .previous_u = {u, m}, .continues = true};
  double cost = 0;
  for (int k = 0; k < task.references.cols(); ++k) {
    const double* const r = &task.references(0, k);
    if constexpr (kGuarded) {
      loop.Act({.y = {x, n}, .r = {r, n}}, {u, m});
      loop.Learn();
    } else {
      observation.r = {r, n};
      tracker.Act(observation, {u, m});
      tracker.Learn();
    }
    for (int i = 0; i < n; ++i) error[i] = x[i] - r[i];
    double step_cost = 0;
    Apply<n, n>(task.problem.cost.Q, error, product);
    for (int i = 0; i < n; ++i) step_cost += error[i] * product[i];
    Apply<m, m>(task.problem.cost.R, u, product);
    for (int a = 0; a < m; ++a) step_cost += u[a] * product[a];
    cost += step_cost;
    Apply<n, n + m>(task.plant, x, product);
    for (int i = 0; i < n; ++i) x[i] = product[i] + task.disturbances(i, k);
  }
  return cost / static_cast<double>(task.references.cols());
}

// Runs the episode in every lane, and returns the mean cost.
template <int n, int m>
double RunInLanes(const Task& task, LoopLanes& lanes) {
  using Lanes = Eigen::Array<double, LoopLanes::kCount, 1>;
  alignas(64) std::array<Lanes, n + m> x;
  alignas(64) std::array<Lanes, n> r, next;
  x.fill(Lanes::Zero());
  Lanes cost = Lanes::Zero();
  const Cost& weights = task.problem.cost;
  for (int k = 0; k < task.references.cols(); ++k) {
    for (int i = 0; i < n; ++i) r[i].setConstant(task.references(i, k));
    lanes.Act(x[0].data(), r[0].data(), x[n].data());
    lanes.Learn();
    for (int i = 0; i < n; ++i) {
      next[i].setConstant(task.disturbances(i, k));
      for (int j = 0; j < n + m; ++j) next[i] += task.plant(i, j) * x[j];
      r[i] -= x[i];
      for (int j = 0; j <= i; ++j) cost += (j < i ? 2 : 1) * weights.Q(i, j) * r[i] * r[j];
    }
    for (int a = 0; a < m; ++a) {
      for (int b = 0; b <= a; ++b) cost += (b < a ? 2 : 1) * weights.R(a, b) * x[n + a] * x[n + b];
    }
    std::ranges::copy(next, x.begin());
  }
  return cost.mean() / static_cast<double>(task.references.cols());
}

template <int n, int m>
void ServeIfSized(const Task& task) {
  if (task.problem.outputs != n || task.problem.inputs != m) return;
  for (std::string way; std::cin >> way;) {
    std::vector<std::unique_ptr<Loop>> owned;
    std::vector<Loop*> loops(way == "lanes" ? LoopLanes::kCount : 1);
    for (Loop*& loop : loops) loop = owned.emplace_back(MakeLoop(task)).get();
    const std::unique_ptr<LoopLanes> lanes = LoopLanes::Join(loops);
    const auto start = std::chrono::steady_clock::now();
    double cost = 0;
    if constexpr (n <= kMaxLaneChannels) {
      if (lanes != nullptr) cost = RunInLanes<n, m>(task, *lanes);
    }
    for (size_t i = 0; lanes == nullptr && i < loops.size(); ++i) {
      cost = way == "bare" ? RunEpisode<n, m, false>(task, *loops[i])
                           : RunEpisode<n, m, true>(task, *loops[i]);
    }
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    const auto steps = static_cast<double>(task.references.cols() * loops.size());
    std::printf("%.17g %.17g\n", taken.count() / steps, cost);
    std::fflush(stdout);
  }
}

}  // namespace
}  // namespace loopwise

int main() {
  const loopwise::Task task = loopwise::ReadTask();
  loopwise::ServeIfSized<2, 2>(task);
  loopwise::ServeIfSized<3, 1>(task);
  loopwise::ServeIfSized<6, 3>(task);
  loopwise::ServeIfSized<8, 4>(task);
  loopwise::ServeIfSized<20, 5>(task);
  loopwise::ServeIfSized<32, 8>(task);
}
