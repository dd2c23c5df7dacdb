#include "server/factory/identification.h"

#include <optional>

#include "core/status.h"

namespace loopwise {

absl::StatusOr<IdentificationOptions> ToIdentification(const Problem& problem,
                                                       v1::Identification& message) {
  std::optional<int64_t> steps, lags;
  std::optional<uint64_t> horizon;
  if (message.has_steps()) steps = message.steps();
  if (message.has_lags()) lags = message.lags();
  if (message.has_horizon()) horizon = message.horizon();
  LOOPWISE_ASSIGN_OR_RETURN(IdentificationOptions options,
                            ResolveIdentification(problem, steps, lags, horizon));
  options.as_published = message.as_published();
  message.set_steps(options.steps);
  message.set_lags(options.lags);
  return options;
}

}  // namespace loopwise
