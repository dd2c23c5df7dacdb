#include "core/control/auto/head_start.h"

#include <algorithm>
#include <cmath>

#include "core/math/dense.h"
#include "core/status.h"

namespace loopwise::adaptive {
namespace {

constexpr int kMaxRoughStates = 256;
constexpr int kLogRows = 500'000;  // over the square of a row's length: the rows that are used

bool Usable(const Vector& values) {
  return std::ranges::all_of(AsValues(values),
                             [](double v) { return std::abs(v) <= kMaxMagnitude; });
}

// The rows at which a reading leaps out and straight back, by far more than nearly all its steps.
std::vector<bool> Spikes(const Matrix& y) {
  std::vector<bool> spikes(y.rows());
  for (int i = 0; i < y.cols(); ++i) {
    Buffer steps;
    for (int t = 1; t < y.rows(); ++t) {
      const double step = std::abs(y(t, i) - y(t - 1, i));
      if (step > 0 && std::isfinite(step)) steps.push_back(step);
    }
    if (steps.empty()) continue;
    const auto large = steps.begin() + std::ssize(steps) * 9 / 10;
    std::ranges::nth_element(steps, large);
    for (int t = 1; t + 1 < y.rows(); ++t) {
      const double out = std::min(std::abs(y(t, i) - y(t - 1, i)), std::abs(y(t, i) - y(t + 1, i)));
      if (out > 5 * std::max(*large, std::abs(y(t + 1, i) - y(t - 1, i)))) spikes[t] = true;
    }
  }
  return spikes;
}

absl::Status CheckLog(const AutoOptions& options, const Problem& problem) {
  const auto rows = options.log_y.rows();
  if (rows == 0 && options.log_u.rows() == 0) return absl::OkStatus();
  if (rows == 0) return Invalid("log_y: it is missing, but log_u is given");
  LOOPWISE_RETURN_IF_ERROR(CheckShape("log_y", options.log_y, rows, problem.outputs));
  LOOPWISE_RETURN_IF_ERROR(CheckShape("log_u", options.log_u, rows, problem.inputs));
  for (int t = 0; t < rows; ++t) {
    if (Usable(options.log_y.row(t)) && Usable(options.log_u.row(t))) return absl::OkStatus();
  }
  return Invalid("log_y: no row of it and log_u is finite throughout");
}

absl::Status ResolveRoughModel(AutoOptions& options, const Problem& problem) {
  if (options.A.size() + options.B.size() + options.C.size() == 0) return absl::OkStatus();
  const auto states = options.A.rows();
  if (states < 1 || states > kMaxRoughStates) {
    return Invalid("A: it has ", states, " rows, but must have from 1 to ", kMaxRoughStates);
  }
  if (options.C.size() == 0 && states == problem.outputs) {
    options.C = Matrix::Identity(states, states);
  }
  LOOPWISE_RETURN_IF_ERROR(CheckMatrix("A", options.A, states, states));
  LOOPWISE_RETURN_IF_ERROR(CheckMatrix("B", options.B, states, problem.inputs));
  return CheckMatrix("C", options.C, problem.outputs, states);
}

}  // namespace

absl::Status Resolve(AutoOptions& options, const Problem& problem) {
  if (problem.outputs > kMaxAutoOutputs) {
    return Invalid("outputs: it is ", problem.outputs, ", but auto takes at most ",
                   kMaxAutoOutputs);
  }
  if (problem.inputs > kMaxAutoInputs) {
    return Invalid("inputs: it is ", problem.inputs, ", but auto takes at most ", kMaxAutoInputs);
  }
  LOOPWISE_RETURN_IF_ERROR(RequireProbe(problem));
  LOOPWISE_RETURN_IF_ERROR(CheckLog(options, problem));
  LOOPWISE_RETURN_IF_ERROR(ResolveRoughModel(options, problem));
  if (options.gain.size() > 0) {
    if (options.pid) return Invalid("gain: give it or pid, not both");
    LOOPWISE_RETURN_IF_ERROR(CheckMatrix("gain", options.gain, problem.inputs, problem.outputs));
  }
  return options.pid ? Within("pid.", loopwise::Resolve(*options.pid, problem)) : absl::OkStatus();
}

Vector LearnLog(const AutoOptions& options, Units& units, Learner& learner, Explorer& explorer) {
  const Sizes& sizes = learner.model().sizes;
  const int rows = static_cast<int>(options.log_y.rows());
  Buffer sample(sizes.block);
  const int first = std::max(0, rows - std::max(kLogRows / sizes.block / sizes.block, 2000));
  const std::vector<bool> spikes = Spikes(options.log_y.bottomRows(rows - first));
  Vector last_u;
  int missed = 0;
  for (int t = first; t < rows; ++t) {
    const Vector y = options.log_y.row(t);
    const Vector u = options.log_u.row(t);
    if (!Usable(y) || !Usable(u) || spikes[t - first]) {
      ++missed;
      continue;
    }
    const bool starts = last_u.size() == 0;
    units.Sample(AsValues(y), AsValues(starts ? u : last_u), sample.data());
    if (starts) explorer.Start(&sample[sizes.outputs]);
    if (starts || missed > 0) {
      learner.TakeAfterGap(sample.data(), starts ? 0 : missed);
    } else {
      learner.Take(sample.data(), Link::kFollows);
    }
    explorer.Witness(&sample[sizes.outputs]);
    last_u = u;
    missed = 0;
  }
  learner.Digest();
  return last_u;
}

absl::Status LearnRoughModel(const AutoOptions& options, const Units& units, Learner& learner) {
  const Sizes& sizes = learner.model().sizes;
  // A run ends before an unstable model has grown thirty times.
  const double growth = std::log(std::max(SpectralRadius(options.A), 1.02));
  const int run = sizes.min_delay + 2 + static_cast<int>(std::log(30.0) / growth);
  Random random(0);
  Matrix inputs(sizes.inputs, run);
  Vector x(options.A.rows());
  Vector sample(sizes.block);
  for (int rows = 0; rows < 200 + 4 * sizes.max_features(); rows += run - sizes.min_delay) {
    x.setZero();
    sample.setZero();
    learner.Take(sample.data(), Link::kRest);
    for (int t = 0; t < run; ++t) {
      for (double& u : inputs.col(t)) u = random.Sign();
      Vector next = options.A * x;
      if (t >= sizes.min_delay) {
        const Vector u = inputs.col(t - sizes.min_delay).cwiseProduct(units.probe);
        next += options.B * u;
      }
      x = next;
      sample << options.C * x, inputs.col(t);
      learner.Take(sample.data(), Link::kFollows);
    }
  }
  learner.Digest();
  if (!learner.proven()) {
    return Invalid("B: no control law can be designed for this model; check that its inputs reach ",
                   "its outputs, and that its values are of a sane size");
  }
  learner.Borrow();
  return absl::OkStatus();
}

}  // namespace loopwise::adaptive
