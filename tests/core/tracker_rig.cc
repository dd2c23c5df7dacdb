#include "tests/core/tracker_rig.h"

#include "core/math/dense.h"
#include "core/math/gemm.h"
#include "core/math/riccati.h"
#include "core/status.h"

namespace loopwise::tracker_rig {
namespace {

Setting Plain(const Matrix& A, const Matrix& B) {
  Setting setting{.A = A, .B = B};
  setting.problem.outputs = static_cast<int>(B.rows());
  setting.problem.inputs = static_cast<int>(B.cols());
  setting.problem.probe = Vector::Ones(B.cols());
  return setting;
}

}  // namespace

Matrix Scalar(double value) { return Matrix::Constant(1, 1, value); }

Matrix Times(const Matrix& A, const Matrix& B) {
  Matrix C(A.rows(), B.cols());
  Multiply(A, B, C);
  return C;
}

Matrix Normal(Random& random, int rows, int columns, double deviation) {
  return deviation * rig::NormalMatrix(random, rows, columns);
}

Setting& Setting::Known() {
  options.A = A;
  options.B = B;
  return *this;
}

Setting& Setting::Limit(double low, double high) {
  problem.limits.u_min = Vector::Constant(problem.inputs, low);
  problem.limits.u_max = Vector::Constant(problem.inputs, high);
  problem.probe.resize(0);
  return *this;
}

Setting ScalarSetting(double a, double b, double gain) {
  Setting setting = Plain(Scalar(a), Scalar(b));
  setting.options.gain = Scalar(gain);
  return setting;
}

Setting UnderLqr(const Matrix& A, const Matrix& B, const Matrix& Q, const Matrix& R) {
  Setting setting = Plain(A, B);
  setting.problem.cost = {.Q = Q, .R = R};
  setting.options.gain = SolveRiccati(A, B, Q, R).value().K;
  return setting;
}

Setting RandomSetting(int states, int inputs, uint64_t seed) {
  Random random(seed);
  Matrix A = Normal(random, states, states);
  A *= 0.9 / SpectralRadius(A);
  const auto weight = [&](int size) -> Matrix {
    const Matrix root = Normal(random, size, size, 1 / std::sqrt(size));
    return Times(root, root.transpose()) + Matrix::Identity(size, size);
  };
  const Matrix B = Normal(random, states, inputs, 1 / std::sqrt(states));
  const Matrix Q = weight(states);
  return UnderLqr(A, B, Q, weight(inputs));
}

Setting PaperSetting() {
  const Matrix I = Matrix::Identity(2, 2);
  return UnderLqr(Matrix{{1, 1}, {0, 1}}, I, 20 * I, I);
}

absl::StatusOr<std::unique_ptr<Loop>> TryLoop(Setting setting) {
  LOOPWISE_RETURN_IF_ERROR(Resolve(setting.problem));
  IdentificationOptions& identification = setting.options.identification;
  if (identification.steps == 0 && setting.options.A.size() == 0) {
    LOOPWISE_ASSIGN_OR_RETURN(identification, ResolveIdentification(setting.problem));
  }
  LOOPWISE_ASSIGN_OR_RETURN(auto tracker, MakeTracker(setting.problem, setting.options));
  return std::make_unique<Loop>(setting.problem, std::move(tracker));
}

std::unique_ptr<Loop> MakeLoop(const Setting& setting) { return TryLoop(setting).value(); }

Rig::Rig(const Setting& setting)
    : A(setting.A),
      B(setting.B),
      loop(MakeLoop(setting)),
      x(Vector::Zero(B.rows())),
      u(B.cols()),
      next(x) {}

void Rig::Ask(const Vector& y, const Vector& r, StepInput input) {
  input.y = AsValues(y);
  input.r = AsValues(r);
  verdict = loop->Act(input, AsMutableValues(u));
  loop->Learn();
}

void Rig::Move(const Vector& w) {
  for (int i = 0; i < x.size(); ++i) {
    next[i] = w[i];
    for (int j = 0; j < x.size(); ++j) next[i] += A(i, j) * x[j];
    for (int a = 0; a < u.size(); ++a) next[i] += B(i, a) * u[a];
  }
  x.swap(next);
}

void Rig::Step(const Vector& r, const Vector& w) {
  Ask(x, r);
  Move(w);
}

void Rig::Run(int steps, double r, double w) {
  const Vector reference = Vector::Constant(x.size(), r);
  const Vector disturbance = Vector::Constant(x.size(), w);
  for (int k = 0; k < steps; ++k) Step(reference, disturbance);
}

}  // namespace loopwise::tracker_rig
