// The quadratic program of a constrained plan: the cheapest change z that brings Nz within bounds,
//
//   minimise ½ zᵀHz + Σₖ capₖ · (how far (Nz)ₖ lies outside lowₖ…highₖ),
//
// where an infinite cap makes a bound hard. It is solved in its dual, which needs only M = NH⁻¹Nᵀ:
// with multipliers |λₖ| ≤ capₖ, the answer is Nz = Mλ. The method is an active set (Nocedal and
// Wright, chapter 16). It updates a square root W of the inverse of M's active rows and columns,
// so that its work is all matrix-vector products. Each solve starts from the last one's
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
  // Finds Mλ, from the columns that have a multiplier.
  void Push();
  // Brings Mλ and the gaps up to date.
  void Evaluate(const Vector& low, const Vector& high);
  // Finds the change of the active multipliers that closes their gaps. Just after a constraint has
  // entered, only that one has a gap.
  void Aim(bool entered);
  // Makes that change. Returns false if one of them reached zero or its cap first, and left the
  // set.
  bool Step(const Vector& low, const Vector& high, const Vector& caps);
  // Gives a free constraint a side, or frees it.
  void Place(int c, double side);
  // Extends W by a row and a column for the active constraint at `place`.
  void Factor(int place);
  void Remove(int place);
  // Sets the floor and the ceiling of a constraint that is not active.
  void Watch(int c, const Vector& low, const Vector& high);

  Matrix M_;
  Vector softness_;
  Vector inverse_lengths_;  // of the constraints' normals

  // What one solve leaves to the next.
  Vector multipliers_;
  Vector sides_;             // 1 at `low`, −1 at `high`, else 0. Those not active are at their cap.
  std::vector<int> active_;  // the first count_ of it
  int count_ = 0;
  Matrix root_;  // W, in its top left corner: WᵀW is the inverse of M's active part

  Vector pushed_;  // Mλ, unless it is stale
  bool stale_ = true;
  Vector values_;
  Vector gaps_;               // from each active constraint's value to its bound
  Vector floors_, ceilings_;  // a constraint whose value leaves these becomes active
  Vector direction_, work_;
  std::vector<int> pushing_;  // its first pushing_count_ are the constraints with a side, in order
  int pushing_count_ = 0;
};

}  // namespace loopwise
