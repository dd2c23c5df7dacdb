// The quadratic program of a constrained plan: the cheapest change z that brings Nz within bounds,
//
//   minimise ½ zᵀHz + Σₖ capₖ · (how far (Nz)ₖ lies outside lowₖ…highₖ),
//
// where an infinite cap makes a bound hard. It is solved in its dual, which needs only M = NH⁻¹Nᵀ:
// with multipliers |λₖ| ≤ capₖ, the answer is Nz = Mλ. The method is an active set with an updated
// Cholesky factor (Nocedal and Wright, chapter 16). Each solve starts from the last one's
// multipliers.
#pragma once

#include <cstdint>
#include <vector>

#include "core/archive.h"
#include "core/math/matrix.h"

namespace loopwise {

class BoxProjection {
 public:
  BoxProjection() = default;
  // M is symmetric and positive semidefinite. Bound k gives way by softnessₖ·λₖ > 0, so that bounds
  // which conflict have an answer too.
  BoxProjection(Matrix M, Vector softness);

  // Bounds and caps may be infinite. It returns false if it runs out of iterations, or on NaN.
  // Allocates nothing.
  [[nodiscard]] bool Solve(const Vector& low, const Vector& high, const Vector& caps);
  // Nz, after a solve that succeeded.
  const Vector& values() const { return values_; }
  // With the softness on its diagonal.
  const Matrix& M() const { return M_; }

  void Archive(StateArchive& archive);

 private:
  void Reset();
  void Resume(const Vector& low, const Vector& high, const Vector& caps);
  // Moves the active multipliers towards those that meet their bounds. Returns false if one of them
  // reached zero or its cap first, and left the set.
  bool Step(const Vector& low, const Vector& high, const Vector& caps);
  // Writes row `place` of the factor.
  void Factor(int place);
  void Remove(int place);

  Matrix M_;
  Vector softness_;
  Vector inverse_lengths_;  // of the constraints' normals
  RowMajorMatrix factor_;   // the Cholesky factor of M's active rows and columns
  Vector values_, direction_, multipliers_;
  Vector sides_;             // 1 at `low`, −1 at `high`, else 0. Those not active are at their cap.
  std::vector<int> active_;  // the first count_ of it
  int count_ = 0;
  int fresh_ = 0;  // the factor's rows that no update has rounded
};

}  // namespace loopwise
