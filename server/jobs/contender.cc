#include "server/jobs/contender.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/math/dense.h"
#include "core/math/gemm.h"
#include "core/math/product.h"
#include "core/status.h"
#include "server/jobs/spec_planning.h"
#include "server/jobs/spec_signal.h"
#include "server/jobs/spec_values.h"

namespace loopwise::jobs {
namespace {

// Added to the variances that `lqg` is given, as a share of the largest, so that a channel without
// noise still leaves it a stable filter.
constexpr double kNoiseFloor = 1e-9;

// Fills in the options of one controller.
class Filler {
 public:
  Filler(const v1::Spec& spec, const Cell& cell, const sim::Plant& plant, const Cost& cost)
      : spec_(spec), cell_(cell), plant_(plant), cost_(cost) {}

  absl::Status Fill(v1::Controller& controller) const {
    switch (controller.kind_case()) {
      case v1::Controller::kTracker:
        return Fill(*controller.mutable_tracker());
      case v1::Controller::kEllipsoid:
        return Fill(*controller.mutable_ellipsoid());
      case v1::Controller::kLqr:
        return FillBaseline(*controller.mutable_lqr());
      case v1::Controller::kHinf:
        return FillBaseline(*controller.mutable_hinf());
      case v1::Controller::kPid:
        Fill(*controller.mutable_pid());
        break;
      case v1::Controller::kAuto:
        if (controller.auto_().shadow())
          return Invalid("shadow: in a job no other controller acts");
        if (controller.auto_().has_pid()) Fill(*controller.mutable_auto_()->mutable_pid());
        break;
      case v1::Controller::kLqg:
        return Fill(*controller.mutable_lqg());
      case v1::Controller::kCe:
        if (plant_.ShowsState() && !plant_.has_matrices) break;  // it can start without a gain
        return FillGain(*controller.mutable_ce());
      case v1::Controller::kHold:
      case v1::Controller::KIND_NOT_SET:
        break;
    }
    return absl::OkStatus();
  }

 private:
  absl::Status NeedMatrices(absl::string_view field) const {
    if (plant_.has_matrices) return absl::OkStatus();
    return Invalid(field, ": give this yourself. A plant with equations is linearised only if it ",
                   "rests at x = 0 with y = 0, and this one does not");
  }

  absl::Status NeedState(absl::string_view field) const {
    if (plant_.ShowsState()) return NeedMatrices(field);
    return Invalid(field,
                   ": this controller needs the whole state as its reading, so this cannot be "
                   "taken from a plant that has a C or other outputs");
  }

  template <typename Options>
  absl::Status FillGain(Options& options) const {
    if (options.has_gain()) return absl::OkStatus();
    LOOPWISE_RETURN_IF_ERROR(NeedState("gain"));
    const absl::StatusOr<Matrix> K = sim::LqrGain(plant_, plant_.C, cost_);
    if (!K.ok()) return Invalid("gain: the plant has no LQR gain to offer: ", K.status().message());
    *options.mutable_gain() = ToProto(*K);
    return absl::OkStatus();
  }

  template <typename Options>
  void FillIdentification(Options& options) const {
    const v1::Identification& given = options.identification();
    if (spec_.warmup_by_horizon() && !options.has_a() && !given.has_steps() &&
        !given.has_horizon()) {
      options.mutable_identification()->set_steps(cell_.warmup);
    }
  }

  absl::Status Fill(v1::Tracker& tracker) const {
    FillIdentification(tracker);
    return FillGain(tracker);
  }

  template <typename Options>
  void FillExosystem(Options& options) const {
    const v1::Signal& reference = spec_.references(cell_.reference);
    if (!options.has_exosystem() && reference.has_exosystem()) {
      *options.mutable_exosystem()->mutable_s() = reference.exosystem().s();
      *options.mutable_exosystem()->mutable_f() = reference.exosystem().f();
    }
  }

  template <typename Options>
  absl::Status FillBaseline(Options& options) const {
    FillExosystem(options);
    if (options.has_gain() || options.has_identification()) {
      FillIdentification(options);
      return FillGain(options);
    }
    if (!options.has_a() || !options.has_b()) LOOPWISE_RETURN_IF_ERROR(NeedState("A"));
    if (!options.has_a()) *options.mutable_a() = ToProto(plant_.A);
    if (!options.has_b()) *options.mutable_b() = ToProto(plant_.B);
    return absl::OkStatus();
  }

  absl::Status Fill(v1::Lqg& lqg) const {
    FillExosystem(lqg);
    if (!lqg.has_a() || !lqg.has_b()) LOOPWISE_RETURN_IF_ERROR(NeedMatrices("A"));
    if (!lqg.has_a()) *lqg.mutable_a() = ToProto(plant_.A);
    if (!lqg.has_b()) *lqg.mutable_b() = ToProto(plant_.B);
    // A model of other states than the plant's gets neither its C nor its W.
    const bool same_states = static_cast<int>(lqg.a().rows()) == plant_.states();
    if (!lqg.has_c() && same_states && plant_.has_matrices) *lqg.mutable_c() = ToProto(plant_.C);
    LOOPWISE_ASSIGN_OR_RETURN(const Matrix W, DisturbanceCovariance());
    const Matrix& F = plant_.sensor_factor;
    const Matrix V = F.size() > 0 ? Product(F, F.transpose())
                                  : Matrix(plant_.sensor_noise.cwiseAbs2().asDiagonal());
    const double largest = std::max(W.trace(), V.trace());
    const auto definite = [floor = largest > 0 ? kNoiseFloor * largest : 1](Matrix covariance) {
      covariance.diagonal().array() += floor;
      return ToProto(covariance);
    };
    if (!lqg.has_w() && same_states) *lqg.mutable_w() = definite(W);
    if (!lqg.has_v()) *lqg.mutable_v() = definite(V);
    SpreadWeight(*lqg.mutable_w(),
                 static_cast<int>(std::min<uint32_t>(lqg.a().rows(), kMaxOutputs)));
    SpreadWeight(*lqg.mutable_v(), plant_.outputs());
    return absl::OkStatus();
  }

  absl::StatusOr<Matrix> DisturbanceCovariance() const {
    LOOPWISE_ASSIGN_OR_RETURN(
        const sim::Signal signal,
        ReadSignal(spec_.disturbances(cell_.disturbance), plant_.states(), cell_.steps));
    return sim::Covariance(signal, plant_.states(), cell_.steps);
  }

  absl::Status Fill(v1::Ellipsoid& ellipsoid) const {
    if (plant_.equations && !(ellipsoid.has_radius() && ellipsoid.has_noise_bound())) {
      return Invalid("noise_bound: on a plant with equations, give this and radius yourself");
    }
    if (!ellipsoid.has_b()) {
      LOOPWISE_RETURN_IF_ERROR(NeedState("B"));
      *ellipsoid.mutable_b() = ToProto(plant_.B);
    }
    if (!ellipsoid.has_radius()) {
      ellipsoid.set_radius(2 * LeastSquares(plant_.B, plant_.A).X.norm() + 1);
    }
    if (!ellipsoid.has_noise_bound()) LOOPWISE_RETURN_IF_ERROR(NeedState("noise_bound"));
    if (ellipsoid.has_then()) FillIdentification(*ellipsoid.mutable_then());
    return absl::OkStatus();
  }

  void Fill(v1::Pid& pid) const {
    for (Doubles* values : {pid.mutable_kp(), pid.mutable_ki(), pid.mutable_kd(),
                            pid.mutable_setpoint_weight(), pid.mutable_derivative_filter()}) {
      Spread(*values, plant_.inputs());
    }
  }

  const v1::Spec& spec_;
  const Cell& cell_;
  const sim::Plant& plant_;
  const Cost& cost_;
};

// The largest norm of y′ − Ay − Bu, for readings y of the whole state.
double LargestSurprise(const sim::Plant& plant, const sim::Draw& draw, int lane) {
  using Lane = Eigen::Map<const Vector, 0, Eigen::InnerStride<>>;
  const auto row = [&](const sim::Series& series, int k) {
    return Lane(series[k] + lane, plant.states(), Eigen::InnerStride<>(draw.lanes()));
  };
  double largest = 0;
  Vector surprise;
  for (int k = 0; k + 1 < draw.w.steps(); ++k) {
    surprise = row(draw.w, k);
    if (!draw.noise.empty()) {
      surprise += row(draw.noise, k + 1);
      Multiply(plant.A, Vector(row(draw.noise, k)), surprise, -1, 1);
    }
    largest = std::max(largest, surprise.squaredNorm());
  }
  return std::sqrt(largest);
}

}  // namespace

absl::StatusOr<v1::LoopConfig> Configure(const v1::Spec& spec, const Cell& cell, int contender,
                                         const sim::Scenario& scenario) {
  const v1::Contender& source = spec.controllers(contender);
  const v1::Plant& plant = spec.plants(cell.plant);
  const int p = scenario.plant.outputs();
  const int m = scenario.plant.inputs();
  LOOPWISE_RETURN_IF_ERROR(CheckRange("preview", source.preview(), 0, kMaxPreview));

  v1::LoopConfig config;
  config.set_outputs(p);
  config.set_inputs(m);
  config.set_disturbances(scenario.plant.disturbances());
  config.set_delay(source.has_delay() ? source.delay() : plant.delay());
  *config.mutable_limits() = Spread(plant.limits(), p, m);
  if (!plant.u0().empty()) *config.mutable_u0() = ToProto(scenario.plant.u0);
  LOOPWISE_RETURN_IF_ERROR(AddGuardSettings(plant, config));
  if (KindName(source.controller(), "auto") == "auto") {
    LOOPWISE_RETURN_IF_ERROR(AddPlanningSettings(plant, config));
  }
  *config.mutable_probe() = source.probe();
  Spread(*config.mutable_probe(), m);
  const Vector range = scenario.plant.limits.u_max - scenario.plant.limits.u_min;
  if (source.probe().empty() && range.maxCoeff() > kMaxMagnitude) {
    // A session has no default here. The inputs that have a range keep their usual share of it.
    for (const double span : range)
      config.add_probe(span <= kMaxMagnitude ? kProbeShare * span : 1);
  }

  const v1::Cost& scored = plant.has_cost() ? plant.cost() : spec.cost();
  *config.mutable_cost() = Spread(source.has_cost() ? source.cost() : scored, p, m);
  LOOPWISE_ASSIGN_OR_RETURN(const Cost cost, ReadCost("cost", config.cost(), p, m));
  *config.mutable_controller() = source.controller();
  const absl::Status filled =
      Filler(spec, cell, scenario.plant, cost).Fill(*config.mutable_controller());
  LOOPWISE_RETURN_IF_ERROR(Within(KindName(source.controller(), "") + ".", filled));
  return config;
}

v1::LoopConfig Personalize(v1::LoopConfig config, const sim::Plant& plant, uint64_t seed,
                           const sim::Draw& draw, int lane) {
  config.set_seed(seed);
  if (config.controller().has_ellipsoid() && !config.controller().ellipsoid().has_noise_bound()) {
    config.mutable_controller()->mutable_ellipsoid()->set_noise_bound(
        LargestSurprise(plant, draw, lane));
  }
  return config;
}

sim::EpisodeOptions OptionsOf(const v1::Contender& contender) {
  return {.preview = static_cast<int>(contender.preview()), .tell_costs = !contender.has_cost()};
}

double CutBound(const v1::Ellipsoid& ellipsoid, const sim::Plant& plant) {
  const LeastSquaresSolution cancelling = LeastSquares(plant.B, plant.A);
  const double inner = std::min(ellipsoid.contraction() / SpectralNorm(plant.B),
                                ellipsoid.radius() - cancelling.X.norm());
  if (cancelling.rank < plant.states() || !(inner > 0)) {
    return std::numeric_limits<double>::quiet_NaN();
  }
  const double parameters = plant.states() * plant.inputs();
  return 2 * parameters * parameters * std::log(ellipsoid.radius() / inner);
}

}  // namespace loopwise::jobs
