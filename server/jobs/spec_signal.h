// From a spec's disturbance or reference to a simulated one.
#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/sim/signal.h"
#include "loopwise/v1/spec.pb.h"

namespace loopwise::jobs {

// `default_hold` is asked, with the amplitudes, if a sign-flipping signal gives no hold. An error
// starts with a field of `signal`.
absl::StatusOr<sim::Signal> ReadSignal(const v1::Signal& signal, int channels, int steps,
                                       absl::FunctionRef<int(const Vector&)> default_hold);
// The same, where that hold is 1.
absl::StatusOr<sim::Signal> ReadSignal(const v1::Signal& signal, int channels, int steps);

}  // namespace loopwise::jobs
