// What the tests of the guard and of the classic controllers share.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <initializer_list>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/control/loop.h"
#include "core/math/random.h"

namespace loopwise::rig {

using Built = absl::StatusOr<std::unique_ptr<Controller>>;

Matrix Rows(std::initializer_list<std::initializer_list<double>> rows);
Vector List(std::initializer_list<double> values);
Matrix Eye(Eigen::Index size, double scale = 1);
double Normal(Random& random);
Matrix NormalMatrix(Random& random, Eigen::Index rows, Eigen::Index columns);
// ‖a − b‖, or infinity if their shapes differ.
double Distance(const Matrix& a, const Matrix& b);

// Both end the program if the settings are refused.
Problem Resolved(Problem problem);
std::unique_ptr<Loop> Close(const Problem& resolved, Built controller);

// One output and one input.
Problem Single(Limits limits = {}, Vector u0 = {});
Limits Within(double bound);
std::unique_ptr<Loop> PiLoop(const Problem& problem, double kp, double ki);

struct Reply {
  Vector u;
  Verdict verdict;
};
// Acts and learns. `input` gives the rest of the step.
Reply Step(Loop& loop, const Vector& y, const Vector& r, StepInput input = {});
// Ax + Bu.
Vector Advance(const Matrix& A, const Matrix& B, const Vector& x, const Vector& u);

std::string Save(Loop& loop);
absl::Status Restore(Loop& loop, const std::string& bytes);
// The state as a build would have saved it in which every exact section has another version.
std::string WithUnknownExactSections(std::string bytes);

// Drives x′ = Ax + Bu + noise for `steps`, and at several of them expects a restored copy to go on
// with the same bits. Then feeds damaged states to Restore, and expects the actions of any that it
// accepts to be finite and within limits.
void ExpectRestoresExactly(const std::function<std::unique_ptr<Loop>()>& build, const Matrix& A,
                           const Matrix& B, const Vector& r, double noise, int steps);
// At several steps of such a drive, restores a copy from the durable tier alone. Expects it to have
// the same model and phase, and its next action to differ by at most `bump`, beyond the probe's
// sign. Then expects it to control its own plant as well as the original, by the end of the drive.
void ExpectGoesOnFromDurableTier(const std::function<std::unique_ptr<Loop>()>& build,
                                 const Matrix& A, const Matrix& B, const Vector& r, double noise,
                                 int steps, double bump);
// The allocations in Act and Learn over such a drive.
size_t AllocationsInSteps(Loop& loop, const Matrix& A, const Matrix& B, const Vector& r,
                          double noise, int steps);

// The error's message, or "ok".
std::string Message(const absl::Status& status);
template <typename T>
std::string Message(const absl::StatusOr<T>& result) {
  return Message(result.status());
}

}  // namespace loopwise::rig
