#include "server/factory/factory.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <utility>

#include "core/status.h"
#include "server/factory/convert.h"

namespace loopwise {
namespace {

// A size too large for an int stays too large for Resolve.
int Narrow(uint32_t size) {
  return static_cast<int>(std::min<uint32_t>(size, std::numeric_limits<int>::max()));
}

BuiltController BuildController(const Problem& problem, v1::Controller& controller) {
  switch (controller.kind_case()) {
    case v1::Controller::kTracker:
      return Build(problem, *controller.mutable_tracker());
    case v1::Controller::kEllipsoid:
      return Build(problem, *controller.mutable_ellipsoid());
    case v1::Controller::kLqr:
      return Build(problem, *controller.mutable_lqr());
    case v1::Controller::kHinf:
      return Build(problem, *controller.mutable_hinf());
    case v1::Controller::kPid:
      return Build(problem, *controller.mutable_pid());
    case v1::Controller::kAuto:
    case v1::Controller::KIND_NOT_SET:
      break;
  }
  return Build(problem, *controller.mutable_auto_());
}

}  // namespace

absl::StatusOr<std::unique_ptr<Loop>> BuildLoop(v1::LoopConfig& config) {
  Problem problem;
  problem.outputs = Narrow(config.outputs());
  problem.inputs = Narrow(config.inputs());
  LOOPWISE_ASSIGN_OR_RETURN(problem.cost, ToCost(config.cost()));
  problem.limits = ToLimits(config.limits());
  problem.u0 = ToVector(config.u0());
  problem.probe = ToVector(config.probe());
  problem.delay = Narrow(config.delay());
  problem.seed = config.seed();
  LOOPWISE_RETURN_IF_ERROR(Resolve(problem));
  LOOPWISE_ASSIGN_OR_RETURN(auto controller,
                            BuildController(problem, *config.mutable_controller()));
  *config.mutable_u0() = ToProto(problem.u0);
  *config.mutable_probe() = ToProto(problem.probe);
  *config.mutable_limits()->mutable_fallback() = ToProto(problem.limits.fallback);
  return std::make_unique<Loop>(std::move(problem), std::move(controller));
}

}  // namespace loopwise
