// The figures that a run is reported by. loopwise.v1.Layout describes each.
#pragma once

#include <array>
#include <limits>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "core/control/controller.h"
#include "core/sim/episode.h"
#include "loopwise/v1/spec.pb.h"

namespace loopwise::jobs {

inline constexpr double kAbsent = std::numeric_limits<double>::quiet_NaN();

enum Comparator : uint8_t { kClairvoyant, kLinear, kPolicy, kLqr };
inline constexpr std::array kComparators{kClairvoyant, kLinear, kPolicy, kLqr};

absl::string_view NameOf(Comparator comparator);
bool Uses(const v1::Comparators& comparators, Comparator comparator);

// Whether any of them is a fixed law, which is found for one seed at a time.
inline bool HasLaws(const v1::Comparators& comparators) {
  return comparators.linear() || comparators.policy() || comparators.lqr();
}

// What the comparators cost on one draw.
struct ComparatorScores {
  std::array<std::optional<sim::Score>, kComparators.size()> scores;
  double clairvoyant_gap = kAbsent;
};

struct Measured {
  const sim::Scenario& scenario;
  const sim::Outcome& outcome;
  const Description& description;  // of the controller at the end
  const ComparatorScores& comparators;
  double cut_bound = kAbsent;
};

// The columns that only some specs have.
struct OptionalColumns {
  bool terminations = false;
  bool band = false;
  bool price = false;
  bool cut_bound = false;
};

// Calls `add(name, value)` for each column in order, up to the controllers' own figures. The names
// depend on the first two arguments alone.
void Tabulate(const v1::Comparators& comparators, OptionalColumns optional, const Measured& run,
              absl::FunctionRef<void(absl::string_view, double)> add);

}  // namespace loopwise::jobs
