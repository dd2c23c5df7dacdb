#include "core/control/tracker/design.h"

#include <algorithm>
#include <cmath>

#include "core/math/gemm.h"

namespace loopwise {
namespace {

// In units where an input and a disturbance of size 1 cost alike, so that 1 would cancel it.
constexpr double kDefaultRadius = 10;
// Gradient descent is stable below 2.
constexpr double kStepShare = 1;
// The most energy that an impulse response may have after the rollout, as a share of that within.
constexpr double kTailShare = 0.05;

using Block = Eigen::Map<Matrix, 0, Eigen::OuterStride<>>;

Block BlockAt(double* data, int rows, int columns, int stride) {
  return {data, rows, columns, Eigen::OuterStride<>(stride)};
}

// The largest eigenvalue of diag(scale)·M·diag(scale) is at most this, by Gershgorin.
double BoundEigenvalue(const Matrix& M, const Vector& scale) {
  double bound = 0;
  for (int a = 0; a < M.cols(); ++a) {
    bound = std::max(bound, scale[a] * M.col(a).cwiseAbs().dot(scale));
  }
  return bound;
}

}  // namespace

TrackerDesign::TrackerDesign(int outputs, int inputs) : n_(outputs), m_(inputs) {
  for (Vector* v : {&input_scale_, &near_, &far_}) v->setZero(m_);
  for (Matrix* M : {&closed_loop_, &power_, &gramian_, &spare_}) M->setZero(n_, n_);
  for (Matrix* M : {&response_, &weighed_, &next_}) M->setZero(n_ + 2 * m_, m_);
  curvature_.setZero(m_, m_);
}

void TrackerDesign::SetCost(const Cost& cost) {
  cost_ = cost;
  error_weight_ = cost.Q;
  if (cost.shape == CostShape::kL1) error_weight_ = cost.Q.cwiseAbs2();
}

// T₀ = [0; I; I].
void TrackerDesign::BeginResponse(const TrackedModel& model) {
  closed_loop_ = model.A;
  Multiply(model.B, model.K, closed_loop_, -1, 1);
  age_ = 0;
  response_.setZero();
  for (int a = 0; a < m_; ++a) response_(n_ + a, a) = response_(n_ + m_ + a, a) = 1;
  Weigh();
}

// Tⱼ = [Gⱼ; Uⱼ; Uⱼ − Uⱼ₋₁], with Gⱼ = Cʲ⁻¹B and Uⱼ = −KGⱼ.
void TrackerDesign::NextResponse(const TrackedModel& model) {
  if (age_++ == 0) {
    next_.topRows(n_) = model.B;
  } else {
    Multiply(closed_loop_, response_.topRows(n_), next_.topRows(n_));
  }
  Multiply(model.K, next_.topRows(n_), next_.middleRows(n_, m_), -1);
  next_.bottomRows(m_) = next_.middleRows(n_, m_) - response_.middleRows(n_, m_);
  response_.swap(next_);
  Weigh();
}

void TrackerDesign::Weigh() {
  Multiply(error_weight_, response_.topRows(n_), weighed_.topRows(n_));
  Multiply(cost_.R, response_.middleRows(n_, m_), weighed_.middleRows(n_, m_));
  Multiply(cost_.S, response_.bottomRows(m_), weighed_.bottomRows(m_));
}

int TrackerDesign::ChooseRollout(const TrackedModel& model, int memory, int longest) {
  BeginResponse(model);
  const auto energy_until = [&](int age, Vector& energy) {
    energy.setZero();
    while (age_ < age) {
      NextResponse(model);
      for (int a = 0; a < m_; ++a)
        energy[a] += response_.col(a).head(n_).dot(weighed_.col(a).head(n_));
    }
  };
  energy_until(memory, near_);
  for (int rollout = memory; rollout < longest; rollout *= 2) {
    energy_until(2 * rollout, far_);
    if ((far_.array() <= kTailShare * near_.array()).all()) return rollout;
    near_ += far_;
  }
  return longest;
}

// ωᵢ² is what a unit of state i costs over the rollout, the diagonal of Σ (Cʲ)ᵀQCʲ.
void TrackerDesign::ChooseFeatureWeights(int rollout, MutableValues weights) {
  gramian_ = error_weight_;
  power_ = closed_loop_;
  for (int covered = 1; covered < rollout; covered *= 2) {
    Multiply(gramian_, power_, spare_);
    Multiply(power_.transpose(), spare_, gramian_, 1, 1);
    Multiply(power_, power_, spare_);
    power_.swap(spare_);
  }
  for (int i = 0; i < n_; ++i) weights[i] = std::sqrt(std::max(gramian_(i, i), 0.0));
}

void TrackerDesign::Write(const TrackedModel& model, const PolicyOptions& options,
                          const TrackerFrame& frame) {
  const TrackerLayout& l = frame.layout;
  double* const data = frame.data;
  std::fill(data + l.state_size, data + l.size, 0.0);
  std::copy_n(model.origin.data(), n_, data + l.origin);
  std::copy_n(model.u0.data(), m_, data + l.u0);
  std::copy_n(model.u0.data(), m_, data + l.baseline + n_);
  BlockAt(data + l.dynamics, n_, n_, l.n_stride) = model.A;
  BlockAt(data + l.dynamics + n_ * l.n_stride, n_, m_, l.n_stride) = model.B;
  BlockAt(data + l.feedback, m_, n_, l.m_stride) = -model.K;
  for (int i = 0; i < n_; ++i) data[l.output_weight + i] = error_weight_(i, i);
  for (int a = 0; a < m_; ++a) {
    data[l.output_weight + n_ + a] = cost_.R(a, a);
    if (l.moves) data[l.output_weight + n_ + m_ + a] = cost_.S(a, a);
  }

  // `descent` holds TᵀW until τ is known. Under kL1, Q² and R are in different units.
  const auto response = [&](int age) {
    return BlockAt(data + l.response + age * m_ * l.output_stride, l.outputs, m_, l.output_stride);
  };
  const auto descent = [&](int age) {
    return BlockAt(data + l.descent + age * l.m_stride, m_, l.outputs, l.descent_stride);
  };
  const int comparable = cost_.shape == CostShape::kL1 ? n_ : l.outputs;
  near_.setZero();
  BeginResponse(model);
  for (int age = 0; age <= l.rollout; ++age) {
    if (age > 0) NextResponse(model);
    response(age) = response_.topRows(l.outputs);
    descent(age) = weighed_.topRows(l.outputs).transpose();
    for (int a = 0; a < m_; ++a) {
      near_[a] += response_.col(a).head(comparable).dot(weighed_.col(a).head(comparable));
    }
  }
  for (int a = 0; a < m_; ++a) input_scale_[a] = near_[a] > 0 ? 1 / std::sqrt(near_[a]) : 1;
  const MutableValues weights(data + l.feature_weight, n_);
  ChooseFeatureWeights(l.rollout, weights);

  // A step size or radius in the user's units means something only if all channels scale alike.
  double user_unit = 1;
  if (options.step_size || options.radius) {
    const double largest = std::ranges::max(weights);
    std::ranges::fill(weights, largest > 0 ? largest : 1);
    input_scale_.setConstant(input_scale_.maxCoeff());
    user_unit = weights[0] * input_scale_[0];
  }
  radius_ = options.radius ? *options.radius / user_unit : kDefaultRadius;

  error_curvature_ = input_curvature_ = 0;
  const auto root_curvature = [&](int age, int first, int count) {
    Multiply(descent(age).middleCols(first, count), response(age).middleRows(first, count),
             curvature_);
    return std::sqrt(BoundEigenvalue(curvature_, input_scale_));
  };
  for (int age = 0; age <= l.rollout; ++age) {
    error_curvature_ += root_curvature(age, 0, n_);
    input_curvature_ += root_curvature(age, n_, l.outputs - n_);
    for (int a = 0; a < m_; ++a) descent(age).row(a) *= -2 * input_scale_[a] * input_scale_[a];
  }
  error_curvature_ *= 2 * error_curvature_;
  input_curvature_ *= 2 * input_curvature_;
  data[l.step_size] =
      options.step_size ? *options.step_size / (user_unit * user_unit) : StepSize(1);
  if (frame.truncated) WriteTruncation(model, frame);
}

// −[Cʰ; −KCʰ; −K(Cʰ − Cʰ⁻¹)].
void TrackerDesign::WriteTruncation(const TrackedModel& model, const TrackerFrame& frame) {
  const TrackerLayout& l = frame.layout;
  Block truncation = BlockAt(frame.data + l.truncation, l.outputs, n_, l.output_stride);
  power_.setIdentity();
  for (int age = 0; age < l.rollout; ++age) {
    Multiply(closed_loop_, power_, spare_);
    power_.swap(spare_);
  }
  truncation.topRows(n_) = -power_;
  Multiply(model.K, power_, truncation.middleRows(n_, m_));
  power_ -= spare_;
  if (l.moves) Multiply(model.K, power_, truncation.bottomRows(m_));
}

double TrackerDesign::StepSize(double secant) const {
  const double curvature = secant * error_curvature_ + input_curvature_;
  return curvature > 0 ? kStepShare / curvature : 0;
}

size_t TrackerDesign::Bytes() const {
  return sizeof(double) * (6 * closed_loop_.size() + 3 * response_.size() + 3 * curvature_.size());
}

}  // namespace loopwise
