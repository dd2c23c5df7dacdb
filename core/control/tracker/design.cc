#include "core/control/tracker/design.h"

#include <algorithm>
#include <cmath>

namespace loopwise {
namespace {

// In units where an input and a disturbance of size 1 cost alike, so that 1 would cancel it.
constexpr double kDefaultRadius = 10;
// Gradient descent is stable while the step times the curvature is under 2. But a loop that answers
// late overshoots a policy that moves fast, so the share is at most this over its mean delay.
constexpr double kPatience = 6;
// The most effect that an input may have after the rollout, as a share of its whole effect.
constexpr double kTailShare = 0.05;
constexpr int kMaxDoublings = 14;
static_assert(1 << (kMaxDoublings - 2) >= TrackerDesign::kLongestSettling);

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
  input_scale_.setZero(m_);
  effects_.setZero(m_, kMaxDoublings);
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
  Weigh(response_, weighed_);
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
  Weigh(response_, weighed_);
}

void TrackerDesign::Weigh(const MatrixView& outputs, const MutableMatrixView& weighed) const {
  ptrdiff_t first = 0;
  for (const Matrix* weight : {&error_weight_, &cost_.R, &cost_.S}) {
    if (first == outputs.rows) return;
    Multiply(*weight, outputs.Rows(first, weight->rows()), weighed.Rows(first, weight->rows()));
    first += weight->rows();
  }
}

// What the first `rows` of the present response to one input cost.
double TrackerDesign::Energy(int input, int rows) const {
  return std::max(response_.col(input).head(rows).dot(weighed_.col(input).head(rows)), 0.0);
}

// Column d of effects_ sums the sizes of the responses that doubling d takes in. Sizes, not their
// squares: a faint mode that lasts decides the steady state.
int TrackerDesign::SettlingSteps(const TrackedModel& model, int memory, int longest) {
  BeginResponse(model);
  effects_.setZero();
  const auto negligible_from = [&](int first, double share) {
    for (int a = 0; a < m_; ++a) {
      if (effects_.row(a).tail(kMaxDoublings - first).sum() > share * effects_.row(a).sum())
        return false;
    }
    return true;
  };
  for (int d = 0; d < kMaxDoublings && age_ <= std::max(longest, memory); ++d) {
    while (age_ < memory << d) {
      NextResponse(model);
      for (int a = 0; a < m_; ++a) effects_(a, d) += std::sqrt(Energy(a, n_));
    }
    const bool fading = d >= 2 && (effects_.col(d).array() <= effects_.col(d - 1).array()).all();
    if (fading && negligible_from(d, kTailShare / 4)) break;
  }
  int d = 0;
  while (memory << (d + 1) <= longest && !negligible_from(d + 1, kTailShare)) ++d;
  return memory << d;
}

// 1/τ² is what a unit of each input costs over the span, and ω² what a unit of each state does: the
// diagonal of Σ (Cʲ)ᵀQCʲ. Returns τω if they are `uniform` over the channels, else 1.
double TrackerDesign::ChooseScales(const TrackedModel& model, bool uniform, int span,
                                   MutableValues weights) {
  // Under kL1, Q² and R are in different units.
  const int comparable = cost_.shape == CostShape::kL1 ? n_ : n_ + 2 * m_;
  input_scale_.setZero();
  for (BeginResponse(model); age_ <= span; NextResponse(model)) {
    for (int a = 0; a < m_; ++a) input_scale_[a] += Energy(a, comparable);
  }
  for (double& scale : input_scale_) scale = scale > 0 ? 1 / std::sqrt(scale) : 1;

  gramian_ = error_weight_;
  power_ = closed_loop_;
  for (int covered = 1; covered < span; covered *= 2) {
    Multiply(gramian_, power_, spare_);
    Multiply(power_.transpose(), spare_, gramian_, 1, 1);
    Multiply(power_, power_, spare_);
    power_.swap(spare_);
  }
  for (int i = 0; i < n_; ++i) weights[i] = std::sqrt(std::max(gramian_(i, i), 0.0));
  if (!uniform) return 1;
  const double largest = std::ranges::max(weights);
  std::ranges::fill(weights, largest > 0 ? largest : 1);
  input_scale_.setConstant(input_scale_.maxCoeff());
  return weights[0] * input_scale_[0];
}

// Also bounds the curvature, by 2(Σⱼ‖√W·Tⱼ·τ‖)² for the error and for the inputs.
void TrackerDesign::WriteResponses(const TrackedModel& model, int span, const TrackerFrame& frame) {
  const TrackerLayout& l = frame.layout;
  const auto norm = [&](int first, int count) {
    Multiply(response_.middleRows(first, count).transpose(), weighed_.middleRows(first, count),
             curvature_);
    return std::sqrt(BoundEigenvalue(curvature_, input_scale_));
  };
  double of_error = 0, of_inputs = 0, delays = 0;
  for (BeginResponse(model); age_ <= span; NextResponse(model)) {
    const double error_norm = norm(0, n_);
    of_error += error_norm;
    delays += age_ * error_norm;
    of_inputs += norm(n_, 2 * m_);
    if (age_ > l.rollout) continue;
    if (age_ > 0) {
      double* const response = frame.data + l.response + (age_ - 1) * m_ * l.output_stride;
      BlockAt(response, l.outputs, m_, l.output_stride) = response_.topRows(l.outputs);
    }
    Block descent =
        BlockAt(frame.data + l.descent + age_ * l.m_stride, m_, l.outputs, l.descent_stride);
    for (int a = 0; a < m_; ++a) {
      descent.row(a) = -2 * input_scale_[a] * input_scale_[a] * weighed_.col(a).head(l.outputs);
    }
  }
  error_curvature_ = 2 * of_error * of_error;
  input_curvature_ = 2 * of_inputs * of_inputs;
  step_share_ = delays > kPatience * of_error ? kPatience * of_error / delays : 1;
}

void TrackerDesign::Write(const TrackedModel& model, const PolicyOptions& options, int span,
                          const TrackerFrame& frame) {
  const TrackerLayout& l = frame.layout;
  double* const data = frame.data;
  std::fill(data + l.state_size, data + l.size, 0.0);
  std::copy_n(model.origin.data(), n_, data + l.origin);
  std::copy_n(model.u0.data(), m_, data + l.u0);
  BlockAt(data + l.dynamics, n_, n_, l.n_stride) = model.A;
  BlockAt(data + l.dynamics + n_ * l.n_stride, n_, m_, l.n_stride) = model.B;
  BlockAt(data + l.feedback, m_, n_, l.m_stride) = -model.K;
  for (int i = 0; i < n_; ++i) data[l.output_weight + i] = error_weight_(i, i);
  for (int a = 0; a < m_; ++a) {
    data[l.output_weight + n_ + a] = cost_.R(a, a);
    if (l.moves) data[l.output_weight + n_ + m_ + a] = cost_.S(a, a);
  }
  // A step size or radius in the user's units means something only if all channels scale alike.
  const double unit = ChooseScales(model, options.step_size || options.radius, span,
                                   MutableValues(data + l.feature_weight, n_));
  WriteResponses(model, span, frame);
  if (frame.truncated) WriteTruncation(model, frame);
  radius_ = options.radius ? *options.radius / unit : kDefaultRadius;
  data[l.step_size] = options.step_size ? *options.step_size / (unit * unit) : StepSize(1);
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
  return curvature > 0 ? step_share_ / curvature : 0;
}

size_t TrackerDesign::Bytes() const {
  return sizeof(double) * (6 * closed_loop_.size() + 3 * response_.size() + 3 * curvature_.size());
}

}  // namespace loopwise
