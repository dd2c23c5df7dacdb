// Disturbances, references and sensor noise. No signal depends on an action, so every controller
// can meet the same one. Each vector has a value per channel, and steps k count from 0.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "core/math/matrix.h"
#include "core/math/random.h"
#include "core/sim/series.h"

namespace loopwise::sim {

struct Signal {
  // Writes every step of `out`. A random signal draws lane l from `random[l]`.
  std::function<void(std::span<Random> random, Series& out)> fill;
  bool random = false;  // whether it depends on the seed
  // For z′ = Sz with the signal Fz: the signal z. It is empty for any other kind.
  std::function<void(std::span<Random>, Series&)> fill_state;
  int states = 0;     // the size of z
  Matrix covariance;  // of a Gaussian signal; empty for any other kind
};

enum class Waveform : uint8_t { kSine, kSquare, kTriangle };

Signal Constant(Vector value);
// offset + amplitude · form(2πk / period + phase).
Signal Wave(Waveform form, Vector amplitude, Vector period, Vector phase, Vector offset);
// amplitude · sin(2πk / period) · sin(2πk / envelope_period).
Signal Modulated(Vector amplitude, double period, double envelope_period);
// Zero before at[0], and then row i of `levels` from at[i] on. One column serves every channel.
Signal Steps(std::vector<int> at, Matrix levels);
// ±amplitude, flipping every `hold` steps.
Signal SignFlipping(Vector amplitude, int hold);
// The rows of `values` in turn, over and over. One column serves every channel.
Signal Recorded(Matrix values);
// Fz, where z′ = Sz.
Signal Exosystem(Matrix S, Matrix F, Vector z0);

Signal Gaussian(Vector mean, Vector deviation);
// Its covariance is factor · factorᵀ.
Signal CorrelatedGaussian(Vector mean, Matrix factor);
// w′ = decay · w + a normal value, from w = 0.
Signal RandomWalk(Vector deviation, double decay);
Signal Uniform(Vector low, Vector high);
// Uniform in the Euclidean ball around 0.
Signal Ball(double radius);

// A Gaussian signal's covariance. For any other, the mean of wwᵀ over one draw of its first steps.
Matrix Covariance(const Signal& signal, int channels, int steps);

// `signal` times `factor`.
Signal Scaled(Signal signal, double factor);

}  // namespace loopwise::sim
