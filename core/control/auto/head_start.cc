#include "core/control/auto/head_start.h"

#include <algorithm>
#include <cmath>

#include "core/math/dense.h"
#include "core/math/product.h"
#include "core/math/random.h"
#include "core/status.h"

namespace loopwise::adaptive {
namespace {

constexpr int kMaxRoughStates = 256;
// The rows of a log that are read: the first over the square of a row's length, which bounds the
// work, and at least the second.
constexpr int kLogRows = 500'000;
constexpr int kLeastLogRows = 2000;

bool Usable(const Vector& values) {
  return std::ranges::all_of(AsValues(values),
                             [](double v) { return std::abs(v) <= kMaxMagnitude; });
}

// The rows at which a reading leaps out and straight back, by far more than nearly all its steps.
std::vector<bool> Spikes(const Matrix& y) {
  std::vector<bool> spikes(y.rows());
  for (int i = 0; i < y.cols(); ++i) {
    std::vector<double> steps;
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
  if (problem.disturbances > 0)
    LOOPWISE_RETURN_IF_ERROR(CheckShape("log_d", options.log_d, rows, problem.disturbances));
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

Record ReadLog(const AutoOptions& options, Sizes sizes, Units& units, Vector& last) {
  const int rows = static_cast<int>(options.log_y.rows());
  const int first =
      std::max(0, rows - std::max(kLogRows / sizes.block() / sizes.block(), kLeastLogRows));
  const std::vector<bool> spikes = Spikes(options.log_y.bottomRows(rows - first));
  sizes.least_capacity = rows - first;
  Record record(sizes);
  Vector sample(sizes.block());
  Vector drives(sizes.drives());
  int missed = 0;
  for (int t = first; t < rows; ++t) {
    const Vector y = options.log_y.row(t);
    const Vector u = options.log_u.row(t);
    const Vector d = sizes.disturbances > 0 ? Vector(options.log_d.row(t)) : Vector();
    if (!Usable(y) || !Usable(u) || !Usable(d) || spikes[t - first]) {
      ++missed;
      continue;
    }
    if (record.rows() == 0) std::tie(units.origin, units.d_origin) = std::pair(y, d);
    drives << units.Inputs(AsValues(u)), units.Disturbances(AsValues(d));
    sample << units.Readings(AsValues(y)), record.rows() == 0 ? drives : last;
    if (record.rows() == 0 || missed >= kLongestBridge) {
      record.Append(sample, Link::kCut);
    } else {
      for (int left = missed + 1; left > 1; --left) {
        Vector guess = sample;
        guess.head(sizes.outputs) +=
            (record.readings().rightCols<1>() - sample.head(sizes.outputs)) * (left - 1) / left;
        record.Append(guess, Link::kUnlearned);
      }
      record.Append(sample, missed > 0 ? Link::kUnlearned : Link::kFollows);
    }
    last = drives;
    missed = 0;
  }
  return record;
}

Record Simulate(const AutoOptions& options, Sizes sizes, const Units& units) {
  // A run ends before an unstable model has grown thirty times.
  const double growth = std::log(std::max(SpectralRadius(options.A), 1.02));
  const int run = sizes.delay + 2 + static_cast<int>(std::log(30.0) / growth);
  // A long delay leaves a fast instability few useful rows in a run, so the values are capped.
  constexpr int kMostValues = 1'000'000;
  const int runs = 1 + std::min((200 + 4 * sizes.max_order() * sizes.block()) / (run - sizes.delay),
                                kMostValues / (run * sizes.block()));
  sizes.least_capacity = runs * (run + 1);
  Record record(sizes);
  Random random(0);
  const Matrix B = options.B * units.probe.asDiagonal();
  Vector sample(sizes.block());
  for (int k = 0; k < runs; ++k) {
    const Matrix inputs = Matrix::NullaryExpr(sizes.inputs, run, [&] { return random.Sign(); });
    Vector x = Vector::Zero(options.A.rows());
    record.Append(Vector::Zero(sizes.block()), Link::kRest);
    for (int t = 0; t < run; ++t) {
      if (t >= sizes.delay) x = Product(options.A, x) + Product(B, inputs.col(t - sizes.delay));
      sample << Product(options.C, x), inputs.col(t), Vector::Zero(sizes.disturbances);
      record.Append(sample, Link::kFollows);
    }
  }
  return record;
}

}  // namespace loopwise::adaptive
