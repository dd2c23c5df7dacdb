#include "core/sim/signal.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include "core/math/product.h"
#include "core/sim/kernels.h"
#include "core/sim/normal.h"

namespace loopwise::sim {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

// The signal whose channel i at step k is `value(k, i)` in every lane.
template <typename Value>
Signal Fixed(Value value) {
  return {.fill = [value = std::move(value)](std::span<Random>, Series& out) {
    for (int k = 0; k < out.steps(); ++k) {
      for (int i = 0; i < out.channels(); ++i) {
        std::fill_n(out[k] + i * out.lanes(), out.lanes(), value(k, i));
      }
    }
  }};
}

// `turns` is the share of its period that the wave has covered.
double WaveAt(Waveform form, double turns) {
  turns -= std::floor(turns);
  switch (form) {
    case Waveform::kSquare:
      return turns < 0.5 ? 1 : -1;
    case Waveform::kTriangle:
      return turns < 0.75 ? 1 - std::abs(4 * turns - 1) : 4 * turns - 4;
    case Waveform::kSine:
      break;
  }
  return std::sin(kTurn * turns);
}

// Gives each step of `out` the outputs Fz of z′ = Sz.
void Unroll(const Matrix& S, const Matrix& F, const Vector& z0, Series& out) {
  constexpr int kBlock = 256;
  Series z(kBlock + 1, static_cast<int>(z0.size()), out.lanes());
  z.SetAllLanes(0, z0);
  for (int k = 0; k < out.steps(); k += kBlock) {
    const int count = std::min(kBlock, out.steps() - k);
    Transform(S, out.lanes(), count, z.From(0), {}, z.From(1));
    Transform(F, out.lanes(), count, z.From(0), {}, out.From(k));
    z.Slide(count, 1);
  }
}

}  // namespace

Signal Constant(Vector value) {
  return Fixed([value = std::move(value)](int, int i) { return value[i]; });
}

Signal Wave(Waveform form, Vector amplitude, Vector period, Vector phase, Vector offset) {
  return Fixed([form, amplitude = std::move(amplitude), period = std::move(period),
                phase = std::move(phase), offset = std::move(offset)](int k, int i) {
    return offset[i] + amplitude[i] * WaveAt(form, k / period[i] + phase[i] / kTurn);
  });
}

Signal Modulated(Vector amplitude, double period, double envelope_period) {
  return Fixed([amplitude = std::move(amplitude), period, envelope_period](int k, int i) {
    return amplitude[i] * WaveAt(Waveform::kSine, k / period) *
           WaveAt(Waveform::kSine, k / envelope_period);
  });
}

Signal Steps(std::vector<int> at, Matrix levels) {
  return Fixed([at = std::move(at), levels = std::move(levels)](int k, int i) {
    const auto begun = std::ranges::upper_bound(at, k) - at.begin();
    return begun == 0 ? 0.0 : levels(begun - 1, levels.cols() == 1 ? 0 : i);
  });
}

Signal SignFlipping(Vector amplitude, int hold) {
  return Fixed([amplitude = std::move(amplitude), hold](int k, int i) {
    return k / hold % 2 == 0 ? amplitude[i] : -amplitude[i];
  });
}

Signal Recorded(Matrix values) {
  return Fixed([values = std::move(values)](int k, int i) {
    return values(k % values.rows(), values.cols() == 1 ? 0 : i);
  });
}

Signal Exosystem(Matrix S, Matrix F, Vector z0) {
  Signal signal{.states = static_cast<int>(z0.size())};
  signal.fill_state = [S, z0](std::span<Random>, Series& out) {
    Unroll(S, Matrix::Identity(S.rows(), S.rows()), z0, out);
  };
  signal.fill = [S = std::move(S), F = std::move(F), z0 = std::move(z0)](
                    std::span<Random>, Series& out) { Unroll(S, F, z0, out); };
  return signal;
}

Signal Gaussian(Vector mean, Vector deviation) {
  Matrix covariance = deviation.cwiseAbs2().asDiagonal();
  const auto fill = [mean = std::move(mean), deviation = std::move(deviation)](
                        std::span<Random> random, Series& out) {
    using AllLanes = Eigen::Array<double, kLanes, 1>;
    Normals normals(random);
    double* next = out[0];
    for (int k = 0; k < out.steps(); ++k) {
      for (int i = 0; i < out.channels(); ++i, next += out.lanes()) {
        if (out.lanes() == 1) {
          *next = mean[i] + deviation[i] * *normals.Next();
        } else {
          AllLanes::Map(next) = mean[i] + deviation[i] * AllLanes::Map(normals.Next());
        }
      }
    }
  };
  return {.fill = fill, .random = true, .covariance = std::move(covariance)};
}

Signal CorrelatedGaussian(Vector mean, Matrix factor) {
  Matrix covariance = Product(factor, factor.transpose());
  const auto fill = [mean = std::move(mean), factor = std::move(factor)](std::span<Random> random,
                                                                         Series& out) {
    Normals normals(random);
    Series independent(1, out.channels(), out.lanes());
    const LinearMap mix(factor, out.lanes());
    for (int k = 0; k < out.steps(); ++k) {
      for (int i = 0; i < out.channels(); ++i) {
        std::copy_n(normals.Next(), out.lanes(), independent[0] + i * out.lanes());
      }
      out.SetAllLanes(k, mean);
      mix(1, independent.From(0), out.From(k), out.From(k));
    }
  };
  return {.fill = fill, .random = true, .covariance = std::move(covariance)};
}

Signal RandomWalk(Vector deviation, double decay) {
  const Vector zero = Vector::Zero(deviation.size());
  const auto fill = [increments = Gaussian(zero, std::move(deviation)), decay](
                        std::span<Random> random, Series& out) {
    increments.fill(random, out);
    std::fill_n(out[0], out.width(), 0.0);
    for (double* value = out[1]; value < out[out.steps()]; ++value) {
      *value += decay * value[-out.width()];
    }
  };
  return {.fill = fill, .random = true};
}

Signal Uniform(Vector low, Vector high) {
  const auto fill = [low = std::move(low), high = std::move(high)](std::span<Random> random,
                                                                   Series& out) {
    double* next = out[0];
    for (int k = 0; k < out.steps(); ++k) {
      for (int i = 0; i < out.channels(); ++i) {
        for (Random& lane : random) *next++ = low[i] + (high[i] - low[i]) * lane.Uniform();
      }
    }
  };
  return {.fill = fill, .random = true};
}

Signal Ball(double radius) {
  // The first n coordinates of a uniform point on the sphere in n + 2 dimensions fill the ball.
  const auto fill = [radius](std::span<Random> random, Series& out) {
    const int lanes = out.lanes();
    Normals normals(random);
    for (int k = 0; k < out.steps(); ++k) {
      std::array<double, kLanes> squares{};
      for (int i = 0; i < out.channels() + 2; ++i) {
        const double* values = normals.Next();
        for (int lane = 0; lane < lanes; ++lane) squares[lane] += values[lane] * values[lane];
        if (i < out.channels()) std::copy_n(values, lanes, out[k] + i * lanes);
      }
      for (int lane = 0; lane < lanes; ++lane) {
        const double scale = radius / std::sqrt(squares[lane]);
        for (int i = 0; i < out.channels(); ++i) out[k][i * lanes + lane] *= scale;
      }
    }
  };
  return {.fill = fill, .random = true};
}

Matrix Covariance(const Signal& signal, int channels, int steps) {
  constexpr int kSamples = 2048;  // enough to find a variance within about 3%
  if (signal.covariance.size() > 0) return signal.covariance;
  Series series(std::min(steps, kSamples), channels, 1);
  Random random(0);
  signal.fill({&random, 1}, series);
  const Matrix samples = Matrix::Map(series[0], channels, series.steps());
  return Product(samples, samples.transpose()) / series.steps();
}

Signal Scaled(Signal signal, double factor) {
  if (factor == 1) return signal;
  signal.covariance *= factor * factor;
  signal.fill = [fill = std::move(signal.fill), factor](std::span<Random> random, Series& out) {
    fill(random, out);
    for (double* value = out[0]; value < out[out.steps()]; ++value) *value *= factor;
  };
  return signal;
}

}  // namespace loopwise::sim
