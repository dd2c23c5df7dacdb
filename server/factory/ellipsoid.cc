#include "core/control/ellipsoid.h"

#include <utility>

#include "core/status.h"
#include "server/factory/convert.h"
#include "server/factory/factory.h"
#include "server/factory/tracker.h"

namespace loopwise {
namespace {

absl::StatusOr<Successor> BuildSuccessor(const Problem& problem, v1::Tracker& message) {
  if (message.gain().values_size() + message.a().values_size() + message.b().values_size() > 0) {
    return Invalid(
        "then: leave out gain, A and B; the ellipsoid learns the gain, and the tracker "
        "then identifies the model");
  }
  LOOPWISE_RETURN_IF_ERROR(RequireProbe(problem));
  auto tracker = BuildTracker(problem, message, Matrix::Zero(problem.inputs, problem.outputs));
  if (!tracker.ok()) return Within("then: ", tracker.status());
  auto start = [started = tracker->get()](const Matrix& gain) { started->Restart(gain); };
  return Successor{*std::move(tracker), start};
}

}  // namespace

BuiltController Build(const Problem& problem, v1::Ellipsoid& options) {
  if (!options.has_noise_bound()) {
    return Invalid("noise_bound: it is missing; give a bound on the norm of the disturbance");
  }
  if (!options.has_radius()) {
    return Invalid("radius: it is missing; give a bound on the norm of some contracting gain");
  }
  EllipsoidOptions ellipsoid{.noise_bound = options.noise_bound(),
                             .radius = options.radius(),
                             .central_cuts = options.central_cuts()};
  LOOPWISE_ASSIGN_OR_RETURN(ellipsoid.B, ToMatrix(options.b(), "B"));
  if (options.has_contraction()) ellipsoid.contraction = options.contraction();
  options.set_contraction(ellipsoid.contraction);
  Successor successor;
  if (options.has_then()) {
    LOOPWISE_ASSIGN_OR_RETURN(successor, BuildSuccessor(problem, *options.mutable_then()));
  }
  return MakeEllipsoid(problem, std::move(ellipsoid), std::move(successor));
}

}  // namespace loopwise
