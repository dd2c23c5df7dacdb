// A one-input plant under `auto`, stepped by hand: x′ = a·x + b·u + bias, y = x + noise.
#pragma once

#include <deque>

#include "core/math/simd.h"
#include "tests/core/auto_scenario.h"

namespace loopwise::trial {

// Rounding differs between instruction levels, and a learning loop magnifies it. The tests take the
// level that every processor has.
inline const bool kPinned = PinInstructionLevel("baseline").ok();

// With limits, and no weights.
inline Problem Limited(double low, double high, uint64_t seed = 0) {
  return {.outputs = 1,
          .inputs = 1,
          .limits = {.u_min = Column({low}), .u_max = Column({high})},
          .seed = seed};
}

// What a run of steps came to.
struct Span {
  double worst_error = 0;
  double rms_error = 0;
  double rms_move = 0;
  double low = std::numeric_limits<double>::infinity();  // of the input
  double high = -low;
  uint32_t flags = 0;
};

struct Rig {
  void Start(const Problem& problem, AutoOptions options = {}) {
    loop = Open(problem, std::move(options));
    random = Random(problem.seed, 3);
    u = applied = loop->problem().u0[0];
    pipe.assign(late, u);
  }

  void Step(double r) {
    const double y = sensor(x + noise * Gaussian(random));
    verdict = loop->Act({.y = {&y, 1},
                         .r = {&r, tracks ? 1U : 0U},
                         .applied = {&applied, reports ? 1U : 0U},
                         .preview = preview,
                         .new_episode = std::exchange(reset, false),
                         .d = d,
                         .price = price},
                        {&u, 1});
    loop->Learn();
    applied = actuator(u);
    pipe.push_back(applied);
    inner = lag * inner + (1 - lag) * pipe.front();
    pipe.pop_front();
    x = a * x + b * inner + bias;
  }

  Span Steps(int steps, double r) {
    Span span;
    for (int k = 0; k < steps; ++k) {
      const double before = u;
      Step(r);
      span.worst_error = std::max(span.worst_error, std::abs(x - r));
      span.rms_error = std::hypot(span.rms_error, (x - r) / std::sqrt(steps));
      span.rms_move = std::hypot(span.rms_move, (u - before) / std::sqrt(steps));
      span.low = std::min(span.low, u);
      span.high = std::max(span.high, u);
      span.flags |= verdict.flags;
    }
    return span;
  }

  // The last `judged` steps, after `waited` others.
  Span After(int waited, int judged, double r) {
    Steps(waited, r);
    return Steps(judged, r);
  }

  double a = 0.9;
  double b = 0.1;
  double bias = 0;
  double lag = 0;  // the pole of a second lag, before the first
  int late = 0;
  double noise = 0;
  double x = 0;
  std::function<double(double)> sensor = std::identity();
  std::function<double(double)> actuator = std::identity();
  bool reports = false;  // whether each step says what was applied
  bool reset = false;    // marks the next step as a new episode
  bool tracks = true;    // whether each step gives the reference
  std::vector<double> preview, d, price;

  std::unique_ptr<Loop> loop;
  Random random{0};
  std::deque<double> pipe;
  double inner = 0;
  double u = 0;
  double applied = 0;
  Verdict verdict;
};

// The model's reading in each step after a unit pulse of its first input.
inline std::vector<double> PulseResponse(const Description& model, int steps) {
  std::vector<double> response;
  for (Vector x = model.B.col(0); std::ssize(response) < steps; x = model.A.lazyProduct(x).eval()) {
    response.push_back(model.C.row(0).dot(x));
  }
  return response;
}

}  // namespace loopwise::trial
