#include "tests/core/classic_rig.h"

#include <cmath>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <limits>
#include <numbers>
#include <utility>

#include "core/control/pid.h"
#include "core/math/product.h"
#include "tests/core/allocations.h"

namespace loopwise::rig {
namespace {

void Require(const absl::Status& status) {
  if (status.ok()) return;
  std::cerr << "refused: " << status << '\n';
  std::abort();
}

// Its norm is at most `size`.
Vector BoundedNoise(Random& random, Eigen::Index n, double size) {
  Vector w(n);
  for (double& value : w) value = size * (2 * random.Uniform() - 1) / std::sqrt(n);
  return w;
}

void ExpectSurvivesDamage(const std::function<std::unique_ptr<Loop>()>& build,
                          const std::string& saved, const Vector& x, const Vector& r) {
  Random random(5);
  for (int trial = 0; trial < 300; ++trial) {
    std::string damaged = saved;
    const size_t place = random.Next() % (damaged.size() - 8);
    damaged.replace(place, 2, 2, trial % 2 == 0 ? '\xff' : static_cast<char>(random.Next()));
    const std::unique_ptr<Loop> loop = build();
    if (!Restore(*loop, damaged).ok()) continue;
    const Limits& limits = loop->problem().limits;
    for (int k = 0; k < 4; ++k) {
      const Vector u = Step(*loop, x * (1 + k / 2), r).u;
      ASSERT_TRUE(u.allFinite() && (u.array() >= limits.u_min.array()).all() &&
                  (u.array() <= limits.u_max.array()).all());
    }
  }
  EXPECT_FALSE(Restore(*build(), saved.substr(0, saved.size() / 2)).ok());
}

}  // namespace

Matrix Rows(std::initializer_list<std::initializer_list<double>> rows) { return Matrix(rows); }
Vector List(std::initializer_list<double> values) { return AsVector(values); }
Matrix Eye(Eigen::Index size, double scale) { return scale * Matrix::Identity(size, size); }

double Normal(Random& random) {
  const double radius = std::sqrt(-2 * std::log(1 - random.Uniform()));
  return radius * std::cos(2 * std::numbers::pi * random.Uniform());
}

Matrix NormalMatrix(Random& random, Eigen::Index rows, Eigen::Index columns) {
  Matrix M(rows, columns);
  for (Eigen::Index i = 0; i < M.size(); ++i) M(i) = Normal(random);
  return M;
}

double Distance(const Matrix& a, const Matrix& b) {
  if (a.rows() != b.rows() || a.cols() != b.cols()) return std::numeric_limits<double>::infinity();
  return (a - b).norm();
}

Problem Resolved(Problem problem) {
  Require(Resolve(problem));
  return problem;
}

std::unique_ptr<Loop> Close(const Problem& resolved, Built controller) {
  Require(controller.status());
  return std::make_unique<Loop>(resolved, *std::move(controller));
}

Problem Single(Limits limits, Vector u0) {
  return Resolved({.outputs = 1, .inputs = 1, .limits = std::move(limits), .u0 = std::move(u0)});
}

Limits Within(double bound) { return {.u_min = List({-bound}), .u_max = List({bound})}; }

std::unique_ptr<Loop> PiLoop(const Problem& problem, double kp, double ki) {
  return Close(problem, MakePid(problem, {.kp = List({kp}), .ki = List({ki})}));
}

Reply Step(Loop& loop, const Vector& y, const Vector& r, StepInput input) {
  input.y = AsValues(y);
  input.r = AsValues(r);
  Reply reply{Vector(loop.problem().inputs)};
  reply.verdict = loop.Act(input, AsMutableValues(reply.u));
  loop.Learn();
  return reply;
}

Vector Advance(const Matrix& A, const Matrix& B, const Vector& x, const Vector& u) {
  return Product(A, x) + Product(B, u);
}

std::string Save(Loop& loop) {
  std::string bytes;
  StateArchive archive(&bytes);
  loop.Archive(archive);
  return bytes;
}

absl::Status Restore(Loop& loop, const std::string& bytes) {
  StateArchive archive(bytes, kStateVersion);
  loop.Archive(archive);
  return archive.Finish();
}

std::string WithUnknownExactSections(std::string bytes) {
  for (size_t at = 0; at < bytes.size();) {
    const size_t version_at = at + 2 + bytes[at + 1];
    if (bytes[at] == 'E') bytes[version_at] = 99;
    uint32_t length = 0;
    std::memcpy(&length, &bytes[version_at + 4], sizeof(length));
    at = version_at + 8 + length;
  }
  return bytes;
}

void ExpectGoesOnFromDurableTier(const std::function<std::unique_ptr<Loop>()>& build,
                                 const Matrix& A, const Matrix& B, const Vector& r, double noise,
                                 int steps, double bump) {
  for (const int moved_at : {0, 1, 7, steps / 8, steps / 4, steps / 2}) {
    SCOPED_TRACE(testing::Message() << "restored at step " << moved_at);
    Random random(3);
    const std::unique_ptr<Loop> loop = build(), copy = build();
    Vector x = Vector::Ones(A.rows());
    for (int k = 0; k < moved_at; ++k) {
      x = Advance(A, B, x, Step(*loop, x, r).u) + BoundedNoise(random, x.size(), noise);
    }
    ASSERT_EQ(Message(Restore(*copy, WithUnknownExactSections(Save(*loop)))), "ok");
    ASSERT_EQ(Message(Restore(*build(), Save(*copy))), "ok");
    Description known = loop->Describe(), kept = copy->Describe();
    EXPECT_EQ(Distance(known.A, kept.A) + Distance(known.B, kept.B) + Distance(known.K, kept.K), 0);
    for (const auto& [name, matrix] : known.matrices) {
      EXPECT_LT(Distance(matrix, kept.matrices[name]), 1e-9) << name;
    }

    Vector copy_x = x;
    double squares = 0, copy_squares = 0;
    for (int k = moved_at; k < steps; ++k) {
      const Reply reply = Step(*loop, x, r), copied = Step(*copy, copy_x, r);
      if (k == moved_at) {
        const bool probing = (reply.verdict.flags & kProbing) != 0;
        EXPECT_LE(Distance(reply.u, copied.u),
                  bump + (probing ? 2.001 * loop->problem().probe.norm() : 0));
      }
      if (k == moved_at || k == steps - 1) {
        EXPECT_EQ(reply.verdict.phase, copied.verdict.phase) << "step " << k;
      }
      const Vector w = BoundedNoise(random, x.size(), noise);
      x = Advance(A, B, x, reply.u) + w;
      copy_x = Advance(A, B, copy_x, copied.u) + w;
      if (k < steps - steps / 10) continue;
      squares += (x - r).squaredNorm();
      copy_squares += (copy_x - r).squaredNorm();
    }
    EXPECT_LT(copy_squares, 1.5 * squares);
  }
}

void ExpectRestoresExactly(const std::function<std::unique_ptr<Loop>()>& build, const Matrix& A,
                           const Matrix& B, const Vector& r, double noise, int steps) {
  Random random(3);
  const std::unique_ptr<Loop> loop = build();
  std::unique_ptr<Loop> copy;
  Vector x = Vector::Ones(A.rows());
  for (int k = 0; k < steps; ++k) {
    if (k < 4 || k % 37 == 0) {
      copy = build();
      ASSERT_EQ(Message(Restore(*copy, Save(*loop))), "ok");
    }
    const Reply reply = Step(*loop, x, r);
    const Reply copied = Step(*copy, x, r);
    ASSERT_EQ(Distance(reply.u, copied.u), 0) << "step " << k;
    ASSERT_EQ(reply.verdict.flags, copied.verdict.flags) << "step " << k;
    x = Advance(A, B, x, reply.u) + BoundedNoise(random, x.size(), noise);
  }
  ExpectSurvivesDamage(build, Save(*loop), x, r);
}

size_t AllocationsInSteps(Loop& loop, const Matrix& A, const Matrix& B, const Vector& r,
                          double noise, int steps) {
  Random random(3);
  Vector x = Vector::Ones(A.rows());
  Vector u(B.cols());
  size_t allocations = 0;
  for (int k = 0; k < steps; ++k) {
    allocations += CountAllocations([&] {
      loop.Act({.y = AsValues(x), .r = AsValues(r)}, AsMutableValues(u));
      loop.Learn();
    });
    x = Advance(A, B, x, u) + BoundedNoise(random, x.size(), noise);
  }
  return allocations;
}

std::string Message(const absl::Status& status) {
  return status.ok() ? "ok" : std::string(status.message());
}

}  // namespace loopwise::rig
