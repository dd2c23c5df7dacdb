// Times a step of a classic controller inside its guard, for bench_classic.py.
//
// For each line "CONTROLLER n" it runs a loop on an unstable plant with n states and inputs, then
// replays the readings into a fresh loop so that the plant is not timed. It prints the mean seconds
// of the steps without a cut, those of the steps with one, and the number of cuts.
#include <chrono>
#include <cmath>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "core/control/ellipsoid.h"
#include "core/control/loop.h"
#include "core/control/lqr.h"
#include "core/control/pid.h"
#include "core/math/product.h"
#include "core/math/random.h"

namespace loopwise {
namespace {

constexpr int kSteps = 20'000;
constexpr double kNoise = 0.01;

// The least that a controller can do, which leaves the guard's own time.
class Proportional final : public Controller {
 public:
  Verdict Act(const Observation& observation, MutableValues u) override {
    for (size_t i = 0; i < u.size(); ++i) u[i] = -observation.y[i];
    return {};
  }
  absl::Status Update(const Problem& /*problem*/, const Mode& /*mode*/) override { return {}; }
  Description Describe() const override { return {}; }
  void Archive(StateArchive& /*archive*/) override {}
  size_t Bytes() const override { return 0; }
};

Matrix Scatter(Random& random, int rows, int columns, double size) {
  Matrix M(rows, columns);
  for (Eigen::Index i = 0; i < M.size(); ++i) M(i) = size * (2 * random.Uniform() - 1);
  return M;
}

std::unique_ptr<Loop> Open(const std::string& name, const Matrix& A) {
  const int n = static_cast<int>(A.rows());
  const Matrix B = Matrix::Identity(n, n);
  Problem problem{.outputs = n, .inputs = n};
  Resolve(problem).IgnoreError();
  std::unique_ptr<Controller> controller = std::make_unique<Proportional>();
  if (name == "pid") controller = MakePid(problem, {.kp = Vector::Ones(n)}).value();
  if (name == "lqr") controller = MakeLinear(problem, A, B).value();
  if (name == "ellipsoid") {
    controller =
        MakeEllipsoid(problem, {.B = B, .noise_bound = kNoise, .radius = 2 * A.norm()}).value();
  }
  return std::make_unique<Loop>(problem, std::move(controller));
}

void Time(const std::string& name, int n) {
  Random random(n);
  const Matrix A = 1.1 * Matrix::Identity(n, n) + Scatter(random, n, n, 0.3 / std::sqrt(n));
  const Vector r = Vector::Zero(n);
  Vector u(n);
  Matrix readings = Scatter(random, n, kSteps + 1, kNoise / std::sqrt(n));
  std::unique_ptr<Loop> loop = Open(name, A);
  const auto step = [&](int k) {
    loop->Act({.y = {&readings(0, k), static_cast<size_t>(n)}, .r = AsValues(r)},
              AsMutableValues(u));
    loop->Learn();
  };
  std::vector<int> cuts;
  for (int k = 0; k < kSteps; ++k) {
    step(k);
    readings.col(k + 1) += Product(A, readings.col(k)) + u;
    if (name == "ellipsoid" && loop->Describe().figures["cuts"] > cuts.size()) cuts.push_back(k);
  }

  using Clock = std::chrono::steady_clock;
  std::chrono::duration<double> cutting{};
  loop = Open(name, A);
  const auto start = Clock::now();
  int k = 0;
  for (const int cut : cuts) {
    while (k < cut) step(k++);
    const auto before = Clock::now();
    step(k++);
    cutting += Clock::now() - before;
  }
  while (k < kSteps) step(k++);
  const std::chrono::duration<double> plain = Clock::now() - start - cutting;
  const auto count = static_cast<double>(cuts.size());
  std::cout << plain.count() / (kSteps - count) << ' ' << (count > 0 ? cutting.count() / count : 0)
            << ' ' << count << '\n'
            << std::flush;
}

}  // namespace
}  // namespace loopwise

int main() {
  std::string name;
  for (int n = 0; std::cin >> name >> n;) loopwise::Time(name, n);
}
