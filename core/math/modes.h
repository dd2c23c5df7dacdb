// The modes of a plant that its inputs cannot reach, or by duality that its outputs cannot see.
#pragma once

#include <complex>
#include <vector>

#include "core/math/matrix.h"

namespace loopwise {

// How strongly the columns of B excite each state of x′ = Ax + Bu, directly or through others, with
// A's growth taken out. It is in the state's own units, and 0 where no chain of entries leads.
Vector Excitation(const Matrix& A, const Matrix& B);

// The eigenvalues of A that no feedback through B can move. The states' units do not matter.
std::vector<std::complex<double>> UnreachableModes(const Matrix& A, const Matrix& B);

}  // namespace loopwise
