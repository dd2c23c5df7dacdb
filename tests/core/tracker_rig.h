// Linear plants in a loop with a tracker, for the tracker's tests.
#pragma once

#include <cstdint>
#include <memory>

#include "core/control/loop.h"
#include "core/control/tracker/tracker.h"
#include "core/math/random.h"
#include "tests/core/classic_rig.h"

namespace loopwise::tracker_rig {

using rig::Normal;
using rig::Restore;
using rig::Save;

Matrix Scalar(double value);
Matrix Times(const Matrix& A, const Matrix& B);
Matrix Normal(Random& random, int rows, int columns, double deviation = 1);

// x′ = Ax + Bu + w, and how its tracker is set up. The problem is not yet resolved.
struct Setting {
  Matrix A, B;
  Problem problem;
  TrackerOptions options;

  // Gives the tracker the true model.
  Setting& Known();
  Setting& Limit(double low, double high);
};

// With a probe of 1 and no weights.
Setting ScalarSetting(double a, double b, double gain);
Setting UnderLqr(const Matrix& A, const Matrix& B, const Matrix& Q, const Matrix& R);
// A stable plant with random weights, under its LQR gain.
Setting RandomSetting(int states, int inputs, uint64_t seed);
// The tracking paper's plant and cost, under its LQR gain.
Setting PaperSetting();

absl::StatusOr<std::unique_ptr<Loop>> TryLoop(Setting setting);
std::unique_ptr<Loop> MakeLoop(const Setting& setting);

struct Rig {
  explicit Rig(const Setting& setting);

  // Acts on the reading `y`, and learns. The plant does not move.
  void Ask(const Vector& y, const Vector& r, StepInput input = {});
  // x ← Ax + Bu + w.
  void Move(const Vector& w);
  void Step(const Vector& r, const Vector& w);
  // The same, with one value for every state.
  void Run(int steps, double r, double w = 0);

  Matrix A, B;
  std::unique_ptr<Loop> loop;
  Vector x, u, next;
  Verdict verdict;
};

}  // namespace loopwise::tracker_rig
