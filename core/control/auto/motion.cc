#include "core/control/auto/motion.h"

#include <algorithm>

namespace loopwise::adaptive {

void Motion::Move(const double* move, double* x) const {
  const Sizes& sizes = model_.sizes;
  const double c = kPoles[model_.structure.pole];
  for (int j = 0; j < sizes.inputs; ++j) {
    x[input + j] += move[j];
    double share = (1 - c) * move[j];
    for (int k = sizes.outputs + j; k < error; k += sizes.block) {
      x[k] += share;
      share *= -c;
    }
  }
}

void Motion::Advance(double* x, double* sample) const {
  const Sizes& sizes = model_.sizes;
  for (int i = 0; i < sizes.outputs; ++i) {
    sample[i] = Dot(model_.coefficients(i), x, error) + x[correction + i];
    x[error + i] += sample[i];
    x[correction + i] = 0;
  }
  for (int j = sizes.outputs; j < sizes.block; ++j) sample[j] = 0;
  Filter(model_.structure, sizes.block, sample, x);
}

void Motion::MoveBack(const double* rows, int width, double* out) const {
  const Sizes& sizes = model_.sizes;
  const double c = kPoles[model_.structure.pole];
  std::copy_n(rows + input * width, sizes.inputs * width, out);
  double share = 1 - c;
  for (int k = sizes.outputs; k < error && share != 0; k += sizes.block) {
    AddScaled(out, share, rows + k * width, sizes.inputs * width);
    share *= -c;
  }
}

void Motion::AdvanceBack(double* rows, int width, double* out) const {
  const int ny = model_.sizes.outputs;
  const double c = kPoles[model_.structure.pole];
  const int lag = model_.sizes.block * width;
  const int last = error * width - lag;
  if (c != 0) {
    for (int at = last - lag; at >= 0; at -= lag) AddScaled(rows + at, -c, rows + at + lag, lag);
  }
  std::copy_n(rows + error * width, ny * width, out);
  AddScaled(out, 1 - c, rows, ny * width);
  for (int at = 0; at < last; ++at) rows[at] = c * rows[at] + rows[at + lag];
  Scale(rows + last, c, lag);
  AddTransposedProduct(model_.theta.data(), out, ny, error, width, rows);
}

}  // namespace loopwise::adaptive
