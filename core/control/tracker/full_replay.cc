#include "core/control/tracker/full_replay.h"

#include <algorithm>
#include <cstdint>

#include "core/math/gemm.h"

namespace loopwise {
namespace {

constexpr int64_t kMostMultiplyAdds = 1 << 20;

}  // namespace

bool FullReplay::Suits(int outputs, int inputs, int memory) {
  const int64_t weights = int64_t{2} * outputs * inputs * memory;
  return weights * (outputs + inputs) * (outputs + inputs) <= kMostMultiplyAdds;
}

FullReplay::FullReplay(const TrackerLayout& l)
    : jacobian_(l.memory * l.m * l.z_stride, l.n + 2 * l.m),
      previous_(jacobian_.rows(), jacobian_.cols()),
      free_(jacobian_.cols()),
      applied_effect_(l.n),
      state_(l.n),
      input_(l.m),
      weighed_(jacobian_.cols()),
      gradient_(jacobian_.rows()) {}

void FullReplay::Forget() {
  jacobian_.setZero();
  free_.setZero();
  applied_effect_.setZero();
}

void FullReplay::Follow(const TrackedModel& model, const TrackerDesign& design,
                        const TrackerFrame& frame) {
  const TrackerLayout& l = frame.layout;
  const int n = l.n;
  const int m = l.m;
  const Values x_before(frame.records[1] + l.x, n);
  const Values u_before(frame.records[1] + l.x + n, m);
  if (frame.depth == 0) {
    Forget();
    for (int a = 0; a < m; ++a) free_[n + a] = model.u0[a] + u_before[a];
  } else {
    input_ = AsVector(u_before);
    Multiply(model.K, x_before, input_, 1, 1);
    Multiply(design.closed_loop(), applied_effect_, state_);
    Multiply(model.B, input_, state_, 1, 1);
    applied_effect_.swap(state_);
  }

  // C·∂x̃ + B·∂(YZ) is A·∂x̃ + B·∂ũ, and the frame holds [A B].
  jacobian_.swap(previous_);
  const MatrixView dynamics(frame.data + l.dynamics, n, n + m, 1, l.n_stride);
  Multiply(previous_.leftCols(n + m), dynamics.Transposed(), jacobian_.leftCols(n));
  Multiply(jacobian_.leftCols(n), model.K.transpose(), jacobian_.middleCols(n, m), -1);
  for (int age = 0; age < l.memory; ++age) {
    const auto z = AsVector({frame.z[age], static_cast<size_t>(2 * n)});
    for (int a = 0; a < m; ++a)
      jacobian_.col(n + a).segment((age * m + a) * l.z_stride, 2 * n) += z;
  }
  jacobian_.rightCols(m) = jacobian_.middleCols(n, m) - previous_.middleCols(n, m);

  for (int i = 0; i < n; ++i) {
    free_[i] = frame.data[l.baseline + i] - applied_effect_[i];
    state_[i] = frame.records[0][l.x + i] - applied_effect_[i];
  }
  input_ = model.u0;
  Multiply(model.K, state_, input_, -1, 1);
  for (int a = 0; a < m; ++a) {
    free_[n + m + a] = input_[a] - free_[n + a];
    free_[n + a] = input_[a];
  }
}

void FullReplay::Replay(const TrackerFrame& frame) const {
  const TrackerLayout& l = frame.layout;
  const Values Y(frame.data + l.policy, jacobian_.rows());
  double size = 0;
  for (int i = 0; i < l.outputs; ++i) {
    const double output = free_[i] + Dot(Values(jacobian_.col(i).data(), Y.size()), Y);
    frame.data[l.output + i] = output;
    size += frame.data[l.output_weight + i] * output * output;
  }
  frame.data[l.output_size] = size;
}

void FullReplay::Descend(const TrackerDesign& design, const TrackerFrame& frame, double secant) {
  const TrackerLayout& l = frame.layout;
  double* const data = frame.data;
  weighed_.setZero();
  design.Weigh(Values(data + l.output, l.outputs), AsMutableValues(weighed_).first(l.outputs));
  Multiply(jacobian_, weighed_, gradient_, 2);

  // The derivative can remember livelier steps than the window does, so it bounds the step too.
  double curvature = 0;
  for (int row = 0; row < l.memory * l.m; ++row) {
    const double scale = design.input_scale(row % l.m) * design.input_scale(row % l.m);
    gradient_.segment(row * l.z_stride, l.z_stride) *= scale;
    for (int i = 0; i < l.outputs; ++i) {
      const double weight = data[l.output_weight + i] * (i < l.n ? secant : 1);
      curvature +=
          2 * scale * weight * jacobian_.col(i).segment(row * l.z_stride, l.z_stride).squaredNorm();
    }
  }
  data[l.output_size] = std::max(data[l.output_size], curvature * data[l.step_size]);
  AsMutableVector({data + l.policy, static_cast<size_t>(gradient_.size())}) -=
      StepSizeOne(frame) * gradient_;
}

void FullReplay::Rescale(const TrackerLayout& l, int feature, double factor) {
  for (int row = 0; row < l.memory * l.m; ++row)
    jacobian_.row(row * l.z_stride + feature) *= factor;
}

void FullReplay::Archive(const TrackerLayout& l, StateArchive& archive) {
  archive.Reals("jacobian", jacobian_.leftCols(l.n + l.m));
  archive.Reals("free", free_);
  archive.Reals("applied_effect", applied_effect_);
}

}  // namespace loopwise
