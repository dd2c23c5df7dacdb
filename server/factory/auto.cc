#include "core/control/auto/auto.h"

#include <utility>

#include "core/status.h"
#include "server/factory/classic.h"
#include "server/factory/convert.h"
#include "server/factory/factory.h"

namespace loopwise {

BuiltController Build(const Problem& problem, v1::Auto& options) {
  AutoOptions start{.shadow = options.shadow()};
  LOOPWISE_ASSIGN_OR_RETURN(start.log_y, ToMatrix(options.log_y(), "log_y"));
  LOOPWISE_ASSIGN_OR_RETURN(start.log_u, ToMatrix(options.log_u(), "log_u"));
  LOOPWISE_ASSIGN_OR_RETURN(start.log_d, ToMatrix(options.log_d(), "log_d"));
  if (start.log_y.size() + start.log_d.size() > 0 &&
      (start.log_d.cols() != problem.disturbances ||
       (problem.disturbances > 0 && start.log_d.rows() != start.log_y.rows()))) {
    return Invalid("log_d: its shape is (", start.log_d.rows(), ", ", start.log_d.cols(),
                   "), but log_y has ", start.log_y.rows(), " rows and the loop has ",
                   problem.disturbances, " disturbances");
  }
  LOOPWISE_ASSIGN_OR_RETURN(start.A, ToMatrix(options.a(), "A"));
  LOOPWISE_ASSIGN_OR_RETURN(start.B, ToMatrix(options.b(), "B"));
  LOOPWISE_ASSIGN_OR_RETURN(start.C, ToMatrix(options.c(), "C"));
  LOOPWISE_ASSIGN_OR_RETURN(start.gain, ToMatrix(options.gain(), "gain"));
  if (options.has_pid()) start.pid = ToPidOptions(options.pid());
  return MakeAuto(problem, std::move(start));
}

}  // namespace loopwise
