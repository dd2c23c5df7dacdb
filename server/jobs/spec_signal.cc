#include "server/jobs/spec_signal.h"

#include <cmath>
#include <utility>
#include <vector>

#include "core/math/dense.h"
#include "core/status.h"
#include "server/jobs/limits.h"
#include "server/jobs/spec_values.h"

namespace loopwise::jobs {
namespace {

using Result = absl::StatusOr<sim::Signal>;

constexpr double kAny = -kMaxValue;
constexpr double kShortestPeriod = 1e-3;

Result Read(const v1::ConstantSignal& signal, int channels) {
  LOOPWISE_ASSIGN_OR_RETURN(Vector value, ReadChannels("value", signal.value(), channels, 1, kAny));
  return sim::Constant(std::move(value));
}

Result Read(const v1::ModulatedSignal& signal, int channels) {
  LOOPWISE_ASSIGN_OR_RETURN(Vector amplitude,
                            ReadChannels("amplitude", signal.amplitude(), channels, 1, kAny));
  const double period = signal.has_period() ? signal.period() : 125;
  const double envelope = signal.has_envelope_period() ? signal.envelope_period() : 500.0 / 3;
  LOOPWISE_RETURN_IF_ERROR(CheckRange("period", period, kShortestPeriod, kMaxValue));
  LOOPWISE_RETURN_IF_ERROR(CheckRange("envelope_period", envelope, kShortestPeriod, kMaxValue));
  return sim::Modulated(std::move(amplitude), period, envelope);
}

Result Read(const v1::WaveSignal& signal, int channels, sim::Waveform form) {
  LOOPWISE_ASSIGN_OR_RETURN(Vector amplitude,
                            ReadChannels("amplitude", signal.amplitude(), channels, 1, kAny));
  LOOPWISE_ASSIGN_OR_RETURN(Vector period,
                            ReadChannels("period", signal.period(), channels, 25, kShortestPeriod));
  LOOPWISE_ASSIGN_OR_RETURN(Vector phase, ReadChannels("phase", signal.phase(), channels, 0, kAny));
  LOOPWISE_ASSIGN_OR_RETURN(Vector offset,
                            ReadChannels("offset", signal.offset(), channels, 0, kAny));
  return sim::Wave(form, std::move(amplitude), std::move(period), std::move(phase),
                   std::move(offset));
}

Result Read(const v1::GaussianSignal& signal, int channels) {
  LOOPWISE_ASSIGN_OR_RETURN(Vector mean, ReadChannels("mean", signal.mean(), channels, 0, kAny));
  if (signal.has_covariance()) {
    if (!signal.std().empty()) return Invalid("covariance: give either this or std, not both");
    LOOPWISE_ASSIGN_OR_RETURN(Matrix factor,
                              ReadCovarianceFactor("covariance", signal.covariance(), channels));
    return sim::CorrelatedGaussian(std::move(mean), std::move(factor));
  }
  LOOPWISE_ASSIGN_OR_RETURN(Vector deviation, ReadChannels("std", signal.std(), channels, 0.1, 0));
  return sim::Gaussian(std::move(mean), std::move(deviation));
}

Result Read(const v1::RandomWalkSignal& signal, int channels) {
  LOOPWISE_ASSIGN_OR_RETURN(Vector deviation, ReadChannels("std", signal.std(), channels, 0.1, 0));
  const double decay = signal.has_decay() ? signal.decay() : 0.999;
  LOOPWISE_RETURN_IF_ERROR(CheckRange("decay", decay, -1, 1));
  return sim::RandomWalk(std::move(deviation), decay);
}

Result Read(const v1::UniformSignal& signal, int channels) {
  LOOPWISE_ASSIGN_OR_RETURN(Vector low, ReadChannels("low", signal.low(), channels, 0, kAny));
  LOOPWISE_ASSIGN_OR_RETURN(Vector high, ReadChannels("high", signal.high(), channels, 1, kAny));
  for (int i = 0; i < channels; ++i) {
    if (low[i] > high[i]) return Invalid("low: it is ", low[i], ", above high (", high[i], ")");
  }
  return sim::Uniform(std::move(low), std::move(high));
}

Result Read(const v1::BallSignal& signal) {
  const double radius = signal.has_radius() ? signal.radius() : 0.1;
  LOOPWISE_RETURN_IF_ERROR(CheckRange("radius", radius, 0, kMaxValue));
  return sim::Ball(radius);
}

absl::StatusOr<Matrix> ReadTable(absl::string_view field, const v1::Matrix& table, int channels) {
  LOOPWISE_ASSIGN_OR_RETURN(Matrix values, ReadMatrix(field, table));
  if (values.cols() == 1 || values.cols() == channels) return values;
  return Invalid(field, ": it has ", values.cols(), " columns, but must have 1 or ", channels);
}

Result Read(const v1::StepsSignal& signal, int channels) {
  LOOPWISE_ASSIGN_OR_RETURN(Matrix levels, ReadTable("levels", signal.levels(), channels));
  if (levels.rows() != signal.at_size()) {
    return Invalid("at: it has ", signal.at_size(), " steps, but levels has ", levels.rows(),
                   " rows");
  }
  std::vector<int> at;
  for (const uint32_t step : signal.at()) {
    LOOPWISE_RETURN_IF_ERROR(CheckRange("at", step, 0, kMaxSteps));
    if (!at.empty() && static_cast<int>(step) <= at.back()) {
      return Invalid("at: its steps must rise, but ", step, " follows ", at.back());
    }
    at.push_back(static_cast<int>(step));
  }
  return sim::Steps(std::move(at), std::move(levels));
}

Result Read(const v1::SignFlippingSignal& signal, int channels,
            absl::FunctionRef<int(const Vector&)> default_hold) {
  LOOPWISE_ASSIGN_OR_RETURN(const Vector amplitude,
                            ReadChannels("amplitude", signal.amplitude(), channels, 1, kAny));
  if (!signal.has_hold()) return sim::SignFlipping(amplitude, default_hold(amplitude));
  LOOPWISE_RETURN_IF_ERROR(CheckRange("hold", signal.hold(), 1, kMaxSteps));
  return sim::SignFlipping(amplitude, static_cast<int>(signal.hold()));
}

Result Read(const v1::RecordedSignal& signal, int channels, int steps) {
  LOOPWISE_ASSIGN_OR_RETURN(Matrix values, ReadTable("values", signal.values(), channels));
  if (values.rows() < steps && !signal.repeat()) {
    return Invalid("values: it has ", values.rows(), " rows, but a run has ", steps,
                   " steps; give more, or set repeat");
  }
  return sim::Recorded(std::move(values));
}

Result Read(const v1::ExosystemSignal& signal, int channels, int steps) {
  LOOPWISE_ASSIGN_OR_RETURN(Matrix S, ReadMatrix("S", signal.s()));
  LOOPWISE_ASSIGN_OR_RETURN(Matrix F, ReadMatrix("F", signal.f()));
  const int size = static_cast<int>(S.rows());
  LOOPWISE_RETURN_IF_ERROR(CheckShape("S", S, size, size));
  LOOPWISE_RETURN_IF_ERROR(CheckRange("S (its rows)", size, 1, kMaxExosystemSize));
  LOOPWISE_RETURN_IF_ERROR(CheckShape("F", F, channels, size));
  if (signal.z0().empty()) return Invalid("z0: it is missing");
  LOOPWISE_ASSIGN_OR_RETURN(Vector z0, ReadChannels("z0", signal.z0(), size, 0, kAny));
  const double radius = SpectralRadius(S);
  if (!(std::pow(radius, steps) <= kMaxValue)) {
    return Invalid("S: it has an eigenvalue of size ", radius,
                   ", so the signal would grow more than ", kMaxValue, " times in ", steps,
                   " steps");
  }
  return sim::Exosystem(std::move(S), std::move(F), std::move(z0));
}

Result ReadKind(const v1::Signal& signal, int channels, int steps,
                absl::FunctionRef<int(const Vector&)> default_hold) {
  switch (signal.kind_case()) {
    case v1::Signal::kConstant:
      return Read(signal.constant(), channels);
    case v1::Signal::kAmplitudeModulation:
      return Read(signal.amplitude_modulation(), channels);
    case v1::Signal::kSinusoidal:
      return Read(signal.sinusoidal(), channels, sim::Waveform::kSine);
    case v1::Signal::kSquare:
      return Read(signal.square(), channels, sim::Waveform::kSquare);
    case v1::Signal::kTriangle:
      return Read(signal.triangle(), channels, sim::Waveform::kTriangle);
    case v1::Signal::kGaussian:
      return Read(signal.gaussian(), channels);
    case v1::Signal::kRandomWalk:
      return Read(signal.random_walk(), channels);
    case v1::Signal::kUniform:
      return Read(signal.uniform(), channels);
    case v1::Signal::kBall:
      return Read(signal.ball());
    case v1::Signal::kSteps:
      return Read(signal.steps(), channels);
    case v1::Signal::kSignFlipping:
      return Read(signal.sign_flipping(), channels, default_hold);
    case v1::Signal::kRecorded:
      return Read(signal.recorded(), channels, steps);
    case v1::Signal::kExosystem:
      return Read(signal.exosystem(), channels, steps);
    case v1::Signal::kSetpoint:
      return Invalid("name: only a reference can be the setpoint");
    case v1::Signal::KIND_NOT_SET:
      break;
  }
  return sim::Constant(Vector::Zero(channels));
}

}  // namespace

absl::StatusOr<sim::Signal> ReadSignal(const v1::Signal& signal, int channels, int steps,
                                       absl::FunctionRef<int(const Vector&)> default_hold) {
  LOOPWISE_RETURN_IF_ERROR(CheckRange("horizon_exponent", signal.horizon_exponent(), -4, 1));
  Result read = ReadKind(signal, channels, steps, default_hold);
  if (!read.ok()) return Within(KindName(signal, "") + ".", read.status());
  return sim::Scaled(*std::move(read), std::pow(steps, signal.horizon_exponent()));
}

absl::StatusOr<sim::Signal> ReadSignal(const v1::Signal& signal, int channels, int steps) {
  return ReadSignal(signal, channels, steps, [](const Vector&) { return 1; });
}

}  // namespace loopwise::jobs
