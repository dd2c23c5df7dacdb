#include "core/sim/catalogue.h"

#include <array>
#include <string>

#include "core/status.h"

namespace loopwise::sim {
namespace {

Dynamics Paper() { return {Matrix{{1, 1}, {0, 1}}, Matrix::Identity(2, 2)}; }

Dynamics Laplacian() {
  return {Matrix{{1.01, 0.01, 0}, {0.01, 1.01, 0.01}, {0, 0.01, 1.01}}, Matrix::Identity(3, 3)};
}

Dynamics Boeing747() {
  const Matrix A{{-0.003, 0.039, 0, -0.322},
                 {-0.065, -0.319, 7.74, 0},
                 {0.020, -0.101, -0.429, 0},
                 {0, 0, 1, 0}};
  const Matrix B{{0.01, 1}, {-0.18, -0.04}, {-1.16, 0.598}, {0, 0}};
  return Discretize({A, B}, 1);
}

Dynamics Quadrotor() {
  constexpr double kGravity = 9.81;
  constexpr double kMass = 0.027;
  constexpr std::array kInertia{1.4e-5, 1.4e-5, 2.17e-5};
  Dynamics body{Matrix::Zero(12, 12), Matrix::Zero(12, 4)};
  body.A.topRightCorner(6, 6).setIdentity();
  body.A(6, 4) = kGravity;
  body.A(7, 3) = -kGravity;
  body.B(8, 0) = 1 / kMass;
  for (int axis = 0; axis < 3; ++axis) body.B(9 + axis, 1 + axis) = 1e-3 / kInertia[axis];
  return Discretize(body, 0.02);
}

Dynamics MassSpring() {
  constexpr std::array kMass{1.0, 0.5, 1.0};
  constexpr double kStiffness = 2;
  Dynamics chain{Matrix::Zero(6, 6), Matrix::Zero(6, 2)};
  chain.A.topRightCorner(3, 3).setIdentity();
  for (int i = 0; i < 3; ++i) {
    const double pull = kStiffness / kMass[i];
    chain.A(3 + i, i) = -2 * pull;
    if (i > 0) chain.A(3 + i, i - 1) = pull;
    if (i < 2) chain.A(3 + i, i + 1) = pull;
  }
  chain.B(3, 0) = 1 / kMass[0];
  chain.B(5, 1) = 1 / kMass[2];
  return Discretize(chain, 0.2);
}

struct Entry {
  const char* name;
  Dynamics (*make)();
};

constexpr std::array<Entry, 5> kCatalogue{{{"paper", Paper},
                                           {"laplacian", Laplacian},
                                           {"boeing747", Boeing747},
                                           {"quadrotor", Quadrotor},
                                           {"mass_spring", MassSpring}}};

}  // namespace

absl::StatusOr<Dynamics> FromCatalogue(absl::string_view name) {
  std::string names;
  for (const Entry& entry : kCatalogue) {
    if (name == entry.name) return entry.make();
    absl::StrAppend(&names, names.empty() ? "" : ", ", entry.name);
  }
  return Invalid("catalogue: \"", name, "\" is not one of ", names);
}

}  // namespace loopwise::sim
