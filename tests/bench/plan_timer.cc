// Records the quadratic programs that `auto` solves in a loop, and times them, for bench_plan.py.
//
// Each message is a count and then that many values, all doubles. It reads the settings, and then
// answers steps until one has no reading. It then solves the recorded programs again, and writes
// each with its answer and its time. The linker's --wrap sends BoxProjection's calls through here.
#include <chrono>
#include <cstdio>
#include <map>

#include "core/math/box_projection.h"
#include "tests/core/auto_scenario.h"

namespace loopwise {
namespace {

constexpr int kRounds = 3;

struct Program {
  Vector low, high, caps, answer;
  double seconds = std::numeric_limits<double>::infinity();
};

// The programs of one design, which share their matrix.
struct Series {
  BoxProjection cold;
  Vector softness;
  std::vector<Program> programs;
};

// By the sum of their matrix, since a solver is moved after it is made.
std::map<double, Series> recorded;

Vector Read() {
  double count = 0;
  if (std::fread(&count, sizeof count, 1, stdin) != 1) return {};
  Vector values(static_cast<Eigen::Index>(count));
  values.conservativeResize(
      static_cast<Eigen::Index>(std::fread(values.data(), sizeof count, values.size(), stdin)));
  return values;
}

void Write(const Matrix& values) {
  const auto count = static_cast<double>(values.size());
  std::fwrite(&count, sizeof count, 1, stdout);
  std::fwrite(values.data(), sizeof count, values.size(), stdout);
}

void CloseLoop() {
  const Eigen::VectorXi sizes = Read().cast<int>();
  Problem problem{.outputs = sizes[0], .inputs = sizes[1], .disturbances = sizes[2]};
  for (Vector* setting :
       {&problem.limits.u_min, &problem.limits.u_max, &problem.limits.du_max, &problem.u0,
        &problem.probe, &problem.y_low, &problem.y_high, &problem.band_cost, &problem.price}) {
    *setting = Read();
  }
  for (Matrix* weight : {&problem.cost.Q, &problem.cost.S}) *weight = Read().asDiagonal();
  const auto loop = trial::Open(problem);
  Vector u(problem.inputs);
  for (Vector y = Read(); y.size() > 0; y = Read()) {
    const std::array given = {Read(), Read(), Read(), Read(), Read()};
    loop->Act({.y = AsValues(y),
               .r = AsValues(given[0]),
               .d = AsValues(given[1]),
               .y_low = AsValues(given[2]),
               .y_high = AsValues(given[3]),
               .price = AsValues(given[4])},
              AsMutableValues(u));
    loop->Learn();
    Write(u);
    std::fflush(stdout);
  }
}

}  // namespace

void RealConstruct(BoxProjection*, Matrix, Vector) asm("__real_" CONSTRUCTOR);
void WrapConstruct(BoxProjection*, Matrix, Vector) asm("__wrap_" CONSTRUCTOR);
bool RealSolve(BoxProjection*, const Vector&, const Vector&, const Vector&) asm("__real_" SOLVE);
bool WrapSolve(BoxProjection*, const Vector&, const Vector&, const Vector&) asm("__wrap_" SOLVE);

void WrapConstruct(BoxProjection* solver, Matrix M, Vector softness) {
  RealConstruct(solver, std::move(M), softness);
  recorded.try_emplace(solver->M().sum(), Series{.cold = *solver, .softness = std::move(softness)});
}

bool WrapSolve(BoxProjection* solver, const Vector& low, const Vector& high, const Vector& caps) {
  recorded.at(solver->M().sum()).programs.push_back({low, high, caps});
  return RealSolve(solver, low, high, caps);
}

namespace {

// A program's time is its least over the rounds. A solve that fails has NaN for its answer.
void Replay(Series& series) {
  for (int round = 0; round < kRounds; ++round) {
    BoxProjection solver = series.cold;
    for (Program& program : series.programs) {
      const auto start = std::chrono::steady_clock::now();
      const bool solved = RealSolve(&solver, program.low, program.high, program.caps);
      const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
      program.seconds = std::min(program.seconds, time.count());
      program.answer = solver.values() * (solved ? 1 : std::nan(""));
    }
  }
}

void Report(const Series& series) {
  Matrix programs(4 * series.softness.size() + 1, series.programs.size());
  for (int k = 0; const Program& program : series.programs)
    programs.col(k++) << program.low, program.high, program.caps, program.answer, program.seconds;
  Write(series.softness);
  Write(series.cold.M());
  Write(programs);
}

}  // namespace
}  // namespace loopwise

int main() {
  loopwise::CloseLoop();
  for (auto& [sum, series] : loopwise::recorded) {
    if (series.programs.empty()) continue;
    loopwise::Replay(series);
    loopwise::Report(series);
  }
}
