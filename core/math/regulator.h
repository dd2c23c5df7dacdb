// The regulator equations: the steady motion of x′ = Ax + Bu + Dz that follows r = Fz, as z′ = Sz.
#pragma once

#include "core/math/matrix.h"

namespace loopwise {

// x = Πz under u = Γz, so that ΠS = AΠ + BΓ + D.
struct SteadyMotion {
  Matrix Pi, Gamma;
};

struct RegulatorProblem {
  const Matrix& A;
  const Matrix& B;
  const Matrix& Q;
  const Matrix& R;
  const Matrix& K;  // any gain for which A − BK is stable
};

// Π = F if the inputs allow it, and else the Π that minimises tr (Π − F)ᵀQ(Π − F). Redundant inputs
// share the work as R's diagonal prices them.
SteadyMotion SolveRegulator(const RegulatorProblem& plant, const Matrix& S, const Matrix& F,
                            const Matrix& D);

}  // namespace loopwise
