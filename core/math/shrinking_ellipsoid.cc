#include "core/math/shrinking_ellipsoid.h"

#include <cmath>

#include "core/math/gemm.h"

namespace loopwise {

ShrinkingEllipsoid::ShrinkingEllipsoid(int dimension, double radius)
    : radius_(radius), centre_(dimension), H_(dimension, dimension), p_(dimension), Hp_(dimension) {
  Reset();
}

void ShrinkingEllipsoid::Reset() {
  log_shrinkage_ = 0;
  centre_.setZero();
  H_.setZero();
  H_.diagonal().setConstant(radius_);
}

bool ShrinkingEllipsoid::Cut(const Vector& a, double depth, bool central) {
  Multiply(H_.transpose(), a, p_);
  const double width = p_.norm();
  if (!(depth < width) || !std::isfinite(width)) return false;
  p_ /= width;
  Multiply(H_, p_, Hp_);
  const auto N = static_cast<double>(centre_.size());
  const double alpha = central ? 0 : depth / width;
  const double along = N * (1 - alpha) / (N + 1);
  const double across = N > 1 ? N * std::sqrt((1 - alpha * alpha) / (N * N - 1)) : along;
  centre_ -= (1 + N * alpha) / (N + 1) * Hp_;
  Multiply(Hp_, p_.transpose(), H_, along - across, across);
  log_shrinkage_ += std::log(along) + (N - 1) * std::log(across);
  return true;
}

double ShrinkingEllipsoid::MeanRadius() const {
  return radius_ * std::exp(log_shrinkage_ / static_cast<double>(centre_.size()));
}

void ShrinkingEllipsoid::Archive(StateArchive& archive) {
  archive.Real("log_shrinkage", log_shrinkage_);
  archive.Reals("centre", centre_);
  archive.Reals("H", H_);
}

}  // namespace loopwise
