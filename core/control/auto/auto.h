// The default controller: it learns a model of the plant and controls it, given only the sizes and
// how hard it may push. docs/auto.md says how; each part's header has its mathematics.
//
// Each step goes to the learner, which keeps a model and its law up to date (learner.h). The
// supervisor says what acts (supervisor.h), the steering runs the law (steering.h), and the
// explorer restrains it and adds a probe (explorer.h).
//
// Designs are made in Learn. Act makes one too while the model rests on its first rows, after a
// fall, and when a step brings the first reference, a band for another output, or a price over
// twice the dearest so far. Otherwise it allocates nothing.
#pragma once

#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "core/control/controller.h"
#include "core/control/pid.h"

namespace loopwise {

inline constexpr int kMaxAutoOutputs = 64;
inline constexpr int kMaxAutoInputs = 32;

// Each is a head start, and may be left empty.
struct AutoOptions {
  bool shadow = false;
  Matrix log_y, log_u;  // a row per step; a row that is not finite marks a gap
  Matrix log_d;         // likewise, if there are disturbances
  Matrix A, B, C;       // a rough model x′ = Ax + B(u − u0), y = Cx + a constant
  Matrix gain;          // u = u0 − gain·(y − r) is safe
  std::optional<PidOptions> pid;
};

// `problem` is resolved.
absl::StatusOr<std::unique_ptr<Controller>> MakeAuto(const Problem& problem, AutoOptions options);

}  // namespace loopwise
