// Small decompositions that allocate nothing, for use inside a step. All end on any values.
#pragma once

#include "core/math/gemm.h"
#include "core/math/matrix.h"

namespace loopwise {

// Overwrites the lower triangle of the positive semidefinite N with L, where
// LLᵀ = diag(scale)·N·diag(scale) + 10⁻¹²·I and `scale` makes the diagonal 1. So Lᵢᵢ² is the share
// of variable i that those before it do not explain, in any units. Eigen's Cholesky cannot serve
// here: it stops at a pivot that rounding has made negative, and its LDLT reorders the variables.
void FactorScaled(const MutableMatrixView& N, MutableValues scale);
// X ← N⁻¹X, from that factor.
void SolveScaled(const MatrixView& L, Values scale, const MutableMatrixView& X);

// Whether the powers of `A` die out, which is whether its spectral radius is under 1 − 10⁻⁷ or so.
// It overwrites `A` and `spare`, which has A's shape.
bool PowersVanish(Matrix& A, Matrix& spare);

// Replaces M by the nearest matrix whose spectral norm is at most `radius`, and returns that
// matrix's norm. M is left exactly as it is if it is within the radius. `work` holds at least
// rows·columns + min(rows, columns)² values.
double ClipSpectralNorm(const MutableMatrixView& M, double radius, MutableValues work);

}  // namespace loopwise
