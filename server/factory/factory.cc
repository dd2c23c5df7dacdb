#include "server/factory/factory.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <utility>

#include "core/control/hold.h"
#include "core/status.h"
#include "server/factory/convert.h"
#include "server/factory/labels.h"

namespace loopwise {
namespace {

// A size too large for an int stays too large for Resolve.
int Narrow(uint32_t size) {
  return static_cast<int>(std::min<uint32_t>(size, std::numeric_limits<int>::max()));
}

Pieces ToPieces(const v1::Allowed& allowed) {
  Pieces pieces;
  for (const v1::Piece& piece : allowed.pieces()) {
    pieces.push_back({.low = piece.low(), .high = piece.high(), .dwell = Narrow(piece.dwell())});
  }
  return pieces;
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
    case v1::Controller::kHold:
      return MakeHold(problem);
    case v1::Controller::kLqg:
      return Build(problem, *controller.mutable_lqg());
    case v1::Controller::kCe:
      return Build(problem, *controller.mutable_ce());
    case v1::Controller::kAuto:
    case v1::Controller::KIND_NOT_SET:
      break;
  }
  return Build(problem, *controller.mutable_auto_());
}

}  // namespace

absl::StatusOr<Problem> ToProblem(v1::LoopConfig& config) {
  Problem problem;
  LOOPWISE_ASSIGN_OR_RETURN(problem.names, ResolveLabels(config));
  problem.outputs = Narrow(config.outputs());
  problem.inputs = Narrow(config.inputs());
  LOOPWISE_ASSIGN_OR_RETURN(problem.cost, ToCost(config.cost()));
  problem.limits = ToLimits(config.limits());
  problem.u0 = ToVector(config.u0());
  problem.probe = ToVector(config.probe());
  problem.delay = Narrow(config.delay());
  problem.seed = config.seed();
  problem.disturbances = Narrow(config.disturbances());
  problem.y_low = ToVector(config.y_low());
  problem.y_high = ToVector(config.y_high());
  problem.band_cost = ToVector(config.band_cost());
  problem.price = ToVector(config.price());
  LOOPWISE_ASSIGN_OR_RETURN(problem.direction, ToMatrix(config.direction(), "direction"));
  for (const v1::Allowed& allowed : config.allowed()) problem.allowed.push_back(ToPieces(allowed));
  problem.du_min = ToVector(config.du_min());
  problem.period = ToVector(config.period());
  if (config.has_patience()) problem.patience = Narrow(config.patience());
  LOOPWISE_RETURN_IF_ERROR(Resolve(problem));
  return problem;
}

absl::StatusOr<std::unique_ptr<Loop>> BuildLoop(v1::LoopConfig& config) {
  LOOPWISE_ASSIGN_OR_RETURN(Problem problem, ToProblem(config));
  LOOPWISE_ASSIGN_OR_RETURN(auto controller,
                            BuildController(problem, *config.mutable_controller()));
  LOOPWISE_RETURN_IF_ERROR(CheckHonoured(problem, *controller));
  if (!config.allowed().empty()) {
    *config.mutable_limits()->mutable_u_min() = ToProto(problem.limits.u_min);
    *config.mutable_limits()->mutable_u_max() = ToProto(problem.limits.u_max);
  }
  *config.mutable_u0() = ToProto(problem.u0);
  *config.mutable_probe() = ToProto(problem.probe);
  *config.mutable_limits()->mutable_fallback() = ToProto(problem.limits.fallback);
  return std::make_unique<Loop>(std::move(problem), std::move(controller));
}

}  // namespace loopwise
