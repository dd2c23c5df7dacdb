#include "server/factory/tracker.h"

#include <algorithm>
#include <cstdint>
#include <limits>

#include "core/status.h"
#include "server/factory/convert.h"
#include "server/factory/factory.h"
#include "server/factory/identification.h"

namespace loopwise {
namespace {

PolicyOptions ToPolicy(const v1::Tracker& message) {
  // A length too large for an int stays too large for Check.
  constexpr uint32_t kLargest = std::numeric_limits<int>::max();
  PolicyOptions policy{.as_published = message.as_published()};
  if (message.has_memory()) policy.memory = std::min(message.memory(), kLargest);
  if (message.has_rollout()) policy.rollout = std::min(message.rollout(), kLargest);
  if (message.has_step_size()) policy.step_size = message.step_size();
  if (message.has_radius()) policy.radius = message.radius();
  if (message.has_radius_decay()) policy.radius_decay = message.radius_decay();
  return policy;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Tracker>> BuildTracker(const Problem& problem, v1::Tracker& message,
                                                      const Matrix& gain) {
  TrackerOptions options{.gain = gain, .policy = ToPolicy(message)};
  LOOPWISE_ASSIGN_OR_RETURN(options.A, ToMatrix(message.a(), "A"));
  LOOPWISE_ASSIGN_OR_RETURN(options.B, ToMatrix(message.b(), "B"));
  if (options.A.size() == 0 && options.B.size() == 0) {
    LOOPWISE_ASSIGN_OR_RETURN(options.identification,
                              ToIdentification(problem, *message.mutable_identification()));
  } else if (message.identification().ByteSizeLong() > 0) {
    return Invalid("identification: has no use when A and B are given; leave out one or the other");
  }
  message.set_memory(options.policy.memory);
  message.set_radius_decay(options.policy.radius_decay);
  return MakeTracker(problem, options);
}

BuiltController Build(const Problem& problem, v1::Tracker& options) {
  LOOPWISE_ASSIGN_OR_RETURN(const Matrix gain, ToMatrix(options.gain(), "gain"));
  return BuildTracker(problem, options, gain);
}

}  // namespace loopwise
