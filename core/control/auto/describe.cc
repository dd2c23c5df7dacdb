#include "core/control/auto/describe.h"

#include <algorithm>

namespace loopwise::adaptive {
namespace {

// Past this many states, the delay is left out of the matrices, and only stated.
constexpr int kMaxDelayStates = 256;

void DescribeModel(const Learner& learner, const Units& units, int delay, Description& out) {
  const Model& model = learner.model();
  const int ny = model.sizes.outputs;
  const int m = model.sizes.inputs;
  const int order = model.structure.order;
  const int own = order * ny;
  const int n = own + delay * m;
  // The filters of one channel are φ′ = Fφ + gs. The observer form is x′ = Fᵀx + θs, y = gᵀx + b.
  Matrix F = Matrix::Identity(order, order);
  Vector g = Vector::Zero(order);
  const double zero = 0;
  const double one = 1;
  for (int k = 0; k < order; ++k) Filter(model.structure, 1, &zero, &F(0, k));
  Filter(model.structure, 1, &one, g.data());

  out.A = Matrix::Zero(n, n);
  out.B = Matrix::Zero(n, m);
  out.C = Matrix::Zero(ny, n);
  out.offset = Vector::Zero(n);
  out.y_offset = Vector::Zero(ny);
  // x is scaled by g₀ and shifted, so that a first-order model's state is the reading itself.
  for (int k = 0; k < order; ++k) {
    for (int i = 0; i < ny; ++i) {
      const int row = k * ny + i;
      const double* theta = model.coefficients(i) + k * model.sizes.block;
      out.C(i, row) = g[k] / g[0];
      const double shift = learner.predictor().offset(i) + units.origin[i];
      out.offset[row] = ((k == 0 ? 1 : 0) - F(0, k)) * shift;
      for (int l = 0; l < order; ++l) {
        out.A(row, l * ny + i) += F(l, k);
        for (int o = 0; o < ny; ++o) out.A(row, l * ny + o) += theta[o] * g[l];
      }
      for (int o = 0; o < ny; ++o) out.offset[row] -= g[0] * theta[o] * units.origin[o];
      for (int j = 0; j < m; ++j) {
        const double effect = g[0] * theta[ny + j] / units.probe[j];
        (delay > 0 ? out.A(row, n - m + j) : out.B(row, j)) = effect;
        out.offset[row] -= effect * units.u0[j];
      }
    }
  }
  for (int k = 0; k < delay * m; ++k) (k < m ? out.B(own + k, k) : out.A(own + k, own + k - m)) = 1;
}

// One step of the law, on z = (Δφ, the last y, ε, the inputs since the delay began) with (y, r)
// after it. The new z replaces the old; its first input is the action.
void StepLaw(const Learner& learner, const Units& units, int delay, Vector& z) {
  const Model& model = learner.model();
  const Motion motion(model);
  const int ny = model.sizes.outputs;
  const int m = model.sizes.inputs;
  const int n = model.features();
  double* last_y = &z[n];
  double* correction = last_y + ny;
  double* inputs = correction + ny;
  const double* y = inputs + (delay + 1) * m;
  const double* r = y + ny;

  Buffer x(motion.states);
  Buffer sample(model.sizes.block);
  const double keep = 1 - std::max(kDrifts[model.structure.drift], 0.03);
  for (int i = 0; i < ny; ++i) {
    sample[i] = y[i] - last_y[i];
    const double miss = sample[i] - Dot(model.coefficients(i), z.data(), n) - correction[i];
    x[motion.correction + i] = correction[i] = -keep * miss;
    x[motion.error + i] = y[i] - r[i];
    last_y[i] = y[i];
  }
  std::copy_n(z.data(), n, x.begin());
  Filter(model.structure, model.sizes.block, sample.data(), x.data());
  for (int j = 0; j < m; ++j) x[motion.input + j] = inputs[delay * m + j] / units.probe[j];
  Buffer move(m);
  for (int age = delay - 1; age >= -1; --age) {
    for (int j = 0; j < m; ++j) {
      move[j] = age >= 0 ? inputs[age * m + j] / units.probe[j] - x[motion.input + j]
                         : -Dot(&learner.law().gain[j * motion.states], x.data(), motion.states);
    }
    motion.Move(move.data(), x.data());
    if (age == delay - 1) std::copy_n(x.begin(), n, z.data());
    if (age >= 0) motion.Advance(x.data(), sample.data());
  }
  std::copy_backward(inputs, inputs + delay * m, inputs + (delay + 1) * m);
  for (int j = 0; j < m; ++j) inputs[j] = x[motion.input + j] * units.probe[j];
}

void DescribeLaw(const Learner& learner, const Units& units, int delay, Description& out) {
  const Sizes& sizes = learner.model().sizes;
  const int action = learner.model().features() + 2 * sizes.outputs;
  const int n = action + (delay + 1) * sizes.inputs;
  const int given = 2 * sizes.outputs;
  Matrix map(n + given, n + given);
  for (int k = 0; k < n + given; ++k) {
    Vector z = Vector::Unit(n + given, k);
    StepLaw(learner, units, delay, z);
    map.col(k) = z;
  }
  out.matrices["law_A"] = map.block(0, 0, n, n);
  out.matrices["law_B"] = map.block(0, n, n, given);
  out.matrices["law_C"] = map.block(action, 0, sizes.inputs, n);
  out.matrices["law_D"] = map.block(action, n, sizes.inputs, given);
}

}  // namespace

Description Describe(const Learner& learner, const Units& units) {
  Description out;
  if (!learner.proven()) return out;
  const Model& model = learner.model();
  const int delay = model.structure.delay;
  const int shown = delay * model.sizes.inputs <= kMaxDelayStates ? delay : 0;
  DescribeModel(learner, units, shown, out);
  DescribeLaw(learner, units, shown, out);
  out.fit = Vector::Zero(model.sizes.outputs);
  for (int i = 0; i < model.sizes.outputs; ++i) {
    if (model.change[i] > model.Miss(i)) out.fit[i] = 1 - model.Miss(i) / model.change[i];
  }
  out.matrices["noise"] = AsVector(model.variance).cwiseSqrt();
  out.figures = {{"order", model.structure.order},
                 {"delay", delay},
                 {"delay_left_out", delay - shown},
                 {"filter_pole", kPoles[model.structure.pole]},
                 {"offset_gain", kDrifts[model.structure.drift]},
                 {"samples", model.samples}};
  return out;
}

}  // namespace loopwise::adaptive
