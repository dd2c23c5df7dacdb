// What the user states about a loop, whichever controller closes it.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "core/control/allowed.h"
#include "core/control/cost.h"
#include "core/math/matrix.h"

namespace loopwise {

inline constexpr int kMaxOutputs = 256;
inline constexpr int kMaxInputs = 256;
inline constexpr int kMaxDisturbances = 256;
inline constexpr int kMaxDelay = 1000;
inline constexpr int kMaxPreview = 1000;
inline constexpr int kMaxForecast =
    10'000;  // rows of d, a band or a price: a week of minutes, nearly
inline constexpr int kDefaultPatience = 3;
inline constexpr int kMaxPatience = 1'000'000;
// No reading, reference or action is larger, so their products and sums of squares stay finite.
inline constexpr double kMaxMagnitude = 1e100;
// The default probe, as a share of an input's range.
inline constexpr double kProbeShare = 0.05;

// Once resolved, each vector has one value per channel, and an absent bound is infinite.
struct Limits {
  Vector u_min, u_max;
  Vector du_max;        // the largest move in one step; u_min and u_max outrank it
  Vector y_min, y_max;  // a reading outside these trips the loop to `fallback`
  Vector fallback;      // the safe action; by default u0
};

// What the user calls the channels. Each list is empty, or has a name for every channel.
struct ChannelNames {
  std::vector<std::string> outputs, inputs;
};

struct Problem {
  int outputs = 0;
  int inputs = 0;
  Cost cost;
  Limits limits;
  Vector u0;  // the input that the plant rests at; by default the in-range value nearest 0
  // The size of a probe on each input; by default 5% of its range. It stays empty if the user gave
  // neither it nor finite limits.
  Vector probe;
  int delay = 0;  // whole steps by which the input is known to be late
  uint64_t seed = 0;

  int disturbances = 0;  // measured signals that the controller sees but cannot move
  Vector y_low, y_high;  // the band to stay in; per output, infinite where absent
  // Per output: what one unit outside the band costs in a step. By default it is infinite: the band
  // then outranks every other cost.
  Vector band_cost;
  Vector price;  // per input, zero by default: a step also costs priceᵀu
  // Outputs × inputs, or empty: the sign of each input's lasting effect, or 0 where it is unknown.
  Matrix direction;
  // Per input: the values that it can take, or no piece if it can take any. u_min and u_max are
  // themselves allowed values, and may leave out some of the pieces or a part of one.
  std::vector<Pieces> allowed;
  Vector du_min;                    // per input, zero by default: the smallest move that is made
  Vector period;                    // per output, zero by default: the reading wraps at this value
  int patience = kDefaultPatience;  // the steps that a reading may be missing before the fallback

  std::shared_ptr<const ChannelNames> names;  // for messages; it may be null
};

// A channel's name, or an empty string if it has none.
std::string OutputName(const Problem& problem, int i);
std::string InputName(const Problem& problem, int j);

// Whether the resolved problem has a band of its own, besides any that steps may give.
bool HasBand(const Problem& problem);

// Checks what may change in a resolved problem, but for its cost, and draws u_min and u_max in to
// allowed values. The fallback may lie outside them, and they then outrank it.
absl::Status Revise(Problem& problem);
// Checks that the fallback is an allowed value within u_min…u_max.
absl::Status CheckFallback(const Problem& problem);
// Checks one row of a band, in which a NaN is no error.
absl::Status CheckUncrossed(const Problem& problem, Values low, Values high);

// Checks `problem` and fills in what was left empty. It is called once on a problem.
absl::Status Resolve(Problem& problem);

// For a controller that probes: an error naming both remedies if `problem.probe` is empty.
absl::Status RequireProbe(const Problem& problem);

}  // namespace loopwise
