#include "core/control/tracker/policy.h"

#include <algorithm>
#include <cmath>

#include "core/math/in_place.h"

namespace loopwise {
namespace {

constexpr double kSecantMemory = 0.9;

bool SameCost(const Cost& a, const Cost& b) {
  return a.shape == b.shape && a.Q == b.Q && a.R == b.R && a.S == b.S &&
         std::ranges::equal(AsValues(a.width), AsValues(b.width));
}

}  // namespace

MemoryPolicy::MemoryPolicy(const Problem& problem, const PolicyOptions& options)
    : options_(options),
      longest_rollout_(LongestRollout(options, problem.outputs, problem.inputs)),
      design_(problem.outputs, problem.inputs),
      frame_({problem.outputs, problem.inputs, options.memory, longest_rollout_, true}) {
  const int n = problem.outputs;
  const int m = problem.inputs;
  model_ = {Matrix::Zero(n, n), Matrix::Zero(n, m), Matrix::Zero(m, n), Vector::Zero(n),
            problem.u0};
  design_.SetCost(problem.cost);
  frame_.adaptive = !options.step_size;
  frame_.truncated = options.as_published;
  if (MayReplayFully(options, n, m)) full_.emplace(frame_.layout);
  block_.resize(m, n);
  clipped_.resize(m, n);
  work_.resize(2 * n * m);
}

TrackerLayout MemoryPolicy::LargestLayout() const {
  return {static_cast<int>(model_.B.rows()), static_cast<int>(model_.B.cols()), options_.memory,
          longest_rollout_, true};
}

TrackerLayout MemoryPolicy::LargestLayoutOfThisModel() const {
  const TrackerLayout& l = frame_.layout;
  return started_ ? TrackerLayout{l.n, l.m, l.memory, l.rollout, true} : LargestLayout();
}

void MemoryPolicy::Start(const Matrix& A, const Matrix& B, const Matrix& K, const Vector& origin) {
  model_.A = A;
  model_.B = B;
  model_.K = K;
  model_.origin = origin;
  if (options_.as_published) model_.origin.setZero();
  const bool chosen = options_.rollout || options_.as_published;
  const int longest = full_ ? TrackerDesign::kLongestSettling : longest_rollout_;
  Arrange(chosen ? longest : design_.SettlingSteps(model_, options_.memory, longest));
  Forget();
  started_ = fresh_ = true;
  frame_.depth = frame_.layout.rollout;
}

void MemoryPolicy::SetOrigin(const Observation& first) {
  if (options_.as_published) return;
  ChooseOrigin(first, model_.origin);
  std::ranges::copy(AsValues(model_.origin), frame_.data + frame_.layout.origin);
}

// The state stays where it is, if the span does.
void MemoryPolicy::Arrange(int span) {
  span_ = span;
  plain_ = design_.cost().shape == CostShape::kQuadratic && Full() == nullptr;
  const int rollout = Full() == nullptr ? span : 1;
  TrackerLayout& l = frame_.layout;
  const bool same_rings = rollout == l.rollout && frame_.linked();
  l = TrackerLayout{l.n, l.m, l.memory, rollout, design_.weighs_moves()};
  if (!same_rings) frame_.StartRings();
  kernel_ = KernelForOne(l);
  design_.Write(model_, options_, span, frame_);
}

void MemoryPolicy::Forget() {
  std::fill_n(frame_.data, frame_.layout.state_size, 0.0);
  if (FullReplay* const full = Full()) full->Forget();
  mean_slope_ = mean_square_ = 0;
}

MutableMatrixView MemoryPolicy::Blocks(int age) const {
  const TrackerLayout& l = frame_.layout;
  return {frame_.data + l.policy + age * l.m * l.z_stride, l.m, 2 * l.n, l.z_stride, 1};
}

void MemoryPolicy::SetCost(const Cost& cost) {
  if (SameCost(cost, design_.cost())) return;
  if (cost.shape != design_.cost().shape) mean_slope_ = mean_square_ = 0;
  design_.SetCost(cost);
  if (!started_) return;
  const TrackerLayout& l = frame_.layout;
  SettleOne(frame_);
  std::copy_n(frame_.data + l.feature_weight, l.n, work_.data());
  Arrange(span_);
  Reweigh(AsValues(work_).first(l.n));
}

// The history goes from these `weights` to the present ones, and Y makes up for that. No update may
// be pending.
void MemoryPolicy::Reweigh(Values weights) {
  const TrackerLayout& l = frame_.layout;
  for (int d = 0; d < 2 * l.n; ++d) {
    const double before = weights[d % l.n];
    const double after = frame_.data[l.feature_weight + d % l.n];
    const bool kept = before > 0 && after > 0;
    const double factor = kept ? after / before : 0;
    for (int age = 0; age < l.z_count; ++age) frame_.z[age][d] *= factor;
    if (FullReplay* const full = Full()) full->Rescale(l, d, factor);
    for (int age = 0; age < l.memory; ++age) {
      for (int a = 0; a < l.m; ++a) Blocks(age)(a, d) *= kept ? before / after : 0;
    }
  }
  Recorrelate();
  Project();
}

void MemoryPolicy::Recorrelate() {
  const TrackerLayout& l = frame_.layout;
  const auto product = [&](int i, int j) {
    return Dot(Values(frame_.z[i], 2 * l.n), Values(frame_.z[j], 2 * l.n));
  };
  for (int t = 0; t < l.memory; ++t) {
    for (int j = 0; j < l.windows; ++j) Record(t)[l.lag + j] = product(t, t + j);
  }
  double peak_before = 0, peak = 0;
  for (int i = 0; i < l.windows; ++i) {
    double* const row = Record(i) + l.gram;
    peak_before = std::max(peak_before, row[0]);
    for (int j = i; j < l.windows; ++j) {
      double sum = 0;
      for (int t = 0; t < l.memory; ++t) sum += product(i + t, j + t);
      row[j - i] = sum;
    }
    peak = std::max(peak, row[0]);
  }
  if (peak_before > 0) {
    for (const int sum : {l.energy, l.total_energy}) frame_.data[sum] *= peak / peak_before;
  }
}

void MemoryPolicy::LearnOtherwise(bool frozen) {
  FullReplay* const full = Full();
  if (full != nullptr) full->Follow(model_, design_, frame_);
  if (frozen) return;
  if (full == nullptr) {
    ReplayOne(frame_);
    Reshape();
    if (DescendOne(frame_)) Project();
  } else {
    full->Replay(frame_);
    full->Descend(design_, frame_, Reshape());
    Project();
  }
}

// The descent takes 2Wo as the gradient, so the error gives way to the one that has the penalty's.
// Returns the ratio of the penalty's slope to that of eᵀWe; the step grows where that is small.
double MemoryPolicy::Reshape() {
  const CostShape shape = design_.cost().shape;
  if (shape == CostShape::kQuadratic) return 1;
  const TrackerLayout& l = frame_.layout;
  double* const data = frame_.data;
  const MutableValues error(data + l.output, l.n);
  const MutableValues gradient(work_.data(), l.n);
  design_.cost().PenaltyGradient(error, gradient);
  const double slope = Dot(error, gradient);
  double square = 0;
  for (int i = 0; i < l.n; ++i) {
    const double weight = data[l.output_weight + i];
    square += weight * error[i] * error[i];
    error[i] = weight > 0 ? gradient[i] / (2 * weight) : 0;
  }
  if (!frame_.adaptive || shape == CostShape::kDeadBand) return 1;
  mean_slope_ = kSecantMemory * mean_slope_ + slope;
  mean_square_ = kSecantMemory * mean_square_ + 2 * square;
  const bool known = mean_slope_ > 0 && mean_square_ > 0;
  const double secant = known ? mean_slope_ / mean_square_ : 1;
  data[l.step_size] = known ? design_.StepSize(secant) : 0;
  data[l.output_size] = square + std::max(data[l.output_size] - square, 0.0) / secant;
  return secant;
}

void MemoryPolicy::Project() {
  const TrackerLayout& l = frame_.layout;
  SettleOne(frame_);
  double radius = design_.radius();
  double room = radius;
  for (int age = 0; age < l.memory; ++age, radius *= options_.radius_decay) {
    for (const int first : {0, l.n}) {
      const double norm = ProjectBlock(age, first, radius);
      if (!std::isfinite(norm)) return Forget();
      room = std::min(room, radius - norm);
    }
  }
  frame_.data[l.drift_steps] = 0;
  for (int a = 0; a < l.m; ++a) {
    const double own_room = room * design_.input_scale(a);
    frame_.data[l.drift + a] = 0;
    frame_.data[l.allowance + a] = own_room * own_room / l.m;
  }
}

// Returns a bound on the block's spectral norm, at most `radius` if the block is finite.
double MemoryPolicy::ProjectBlock(int age, int first, double radius) {
  const TrackerLayout& l = frame_.layout;
  const MutableMatrixView Y(&Blocks(age)(0, first), l.m, l.n, l.z_stride, 1);
  for (int a = 0; a < l.m; ++a) {
    const double inverse = 1 / design_.input_scale(a);
    for (int i = 0; i < l.n; ++i) block_(a, i) = Y(a, i) * inverse;
  }
  const double frobenius = block_.norm();
  if (frobenius <= 0.8 * radius || !std::isfinite(frobenius)) return frobenius;
  clipped_ = block_;
  const double norm = ClipSpectralNorm(clipped_, radius, AsMutableValues(work_));
  if (norm < radius) return norm;
  for (int i = 0; i < l.n; ++i) {
    for (int a = 0; a < l.m; ++a) {
      const double change = clipped_(a, i) * design_.input_scale(a) - Y(a, i);
      Y(a, i) += change;
      for (int j = 0; j < l.windows; ++j) {
        Record(j)[l.deviation + a] += change * frame_.z[j + age][first + i];
      }
    }
  }
  return norm;
}

void MemoryPolicy::Describe(Description& description) const {
  const TrackerLayout& l = frame_.layout;
  description.ready = true;
  description.A = model_.A;
  description.B = model_.B;
  description.K = model_.K;
  description.matrices["origin"] = model_.origin;
  description.figures["memory"] = l.memory;
  description.figures["rollout"] = slow_settling() > 0 ? 0 : span_;
  Matrix& M = description.matrices["M"] = Matrix(l.m, l.n * l.memory);
  Matrix& P = description.matrices["P"] = M;
  for (int age = 0; age < l.memory; ++age) {
    for (int d = 0; d < 2 * l.n; ++d) {
      for (int a = 0; a < l.m; ++a) {
        double value = Blocks(age)(a, d);
        for (int j = 0; j < l.windows; ++j) {
          value += Record(j)[l.pending + a] * frame_.z[j + age][d];
        }
        const int i = d % l.n;
        (d < l.n ? M : P)(a, age * l.n + i) = value * frame_.data[l.feature_weight + i];
      }
    }
  }
}

size_t MemoryPolicy::Bytes() const {
  return sizeof(*this) + design_.Bytes() + (full_ ? full_->Bytes() : 0) + frame_.Bytes() +
         sizeof(double) * (model_.A.size() + 6 * block_.size());
}

}  // namespace loopwise
