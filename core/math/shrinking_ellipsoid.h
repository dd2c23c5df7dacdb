// The ellipsoid method's search region {centre + Hz : ‖z‖ ≤ 1}, in N dimensions.
//
// A cut keeps the part where aᵀ(k − centre) ≤ −depth. With p = Hᵀa / ‖Hᵀa‖ and α = depth / ‖Hᵀa‖,
// the smallest ellipsoid around that part has
//
//   centre′ = centre − (1 + Nα)/(N + 1) · Hp,    H′ = s·H + (t − s)·Hp pᵀ,
//   t = N(1 − α)/(N + 1),    s = N √((1 − α²)/(N² − 1)).
//
// For N = 1, s plays no part, and the method is bisection.
#pragma once

#include <cstddef>

#include "core/archive.h"
#include "core/math/matrix.h"

namespace loopwise {

// Only the constructor allocates.
class ShrinkingEllipsoid {
 public:
  ShrinkingEllipsoid(int dimension, double radius);

  // Back to the ball about zero.
  void Reset();
  // Cuts at `depth` ≥ 0, or if `central` through the centre. If no point lies that deep, it returns
  // false and changes nothing.
  bool Cut(const Vector& a, double depth, bool central);

  const Vector& centre() const { return centre_; }
  const Matrix& H() const { return H_; }
  // The radius of the ball of the same volume.
  double MeanRadius() const;

  void Archive(StateArchive& archive);
  size_t Bytes() const { return sizeof(double) * (H_.size() + 3 * centre_.size()); }

 private:
  double radius_;
  double log_shrinkage_ = 0;  // of the volume
  Vector centre_;
  Matrix H_;
  Vector p_, Hp_;  // workspace
};

}  // namespace loopwise
