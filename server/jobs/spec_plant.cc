#include "server/jobs/spec_plant.h"

#include "core/math/dense.h"
#include "core/sim/catalogue.h"
#include "core/status.h"
#include "server/factory/factory.h"
#include "server/jobs/limits.h"
#include "server/jobs/nonlinear_catalogue.h"
#include "server/jobs/spec_equations.h"
#include "server/jobs/spec_planning.h"
#include "server/jobs/spec_values.h"
#include "server/text.h"

namespace loopwise::jobs {
namespace {

absl::StatusOr<sim::Dynamics> ReadLinear(const v1::LinearPlant& linear) {
  sim::Dynamics dynamics;
  LOOPWISE_ASSIGN_OR_RETURN(dynamics.A, ReadMatrix("linear.A", linear.a()));
  LOOPWISE_ASSIGN_OR_RETURN(dynamics.B, ReadMatrix("linear.B", linear.b()));
  const Eigen::Index n = dynamics.A.rows();
  LOOPWISE_RETURN_IF_ERROR(CheckShape("linear.A", dynamics.A, n, n));
  LOOPWISE_RETURN_IF_ERROR(CheckShape("linear.B", dynamics.B, n, dynamics.B.cols()));
  LOOPWISE_RETURN_IF_ERROR(CheckRange("linear.A (its rows)", n, 1, kMaxPlantSize));
  LOOPWISE_RETURN_IF_ERROR(
      CheckRange("linear.B (its columns)", dynamics.B.cols(), 1, kMaxPlantSize));
  if (!linear.has_sample_time()) return dynamics;
  LOOPWISE_RETURN_IF_ERROR(
      CheckRange("linear.sample_time", linear.sample_time(), 1 / kMaxValue, kMaxValue));
  dynamics = sim::Discretize(dynamics, linear.sample_time());
  if (!(dynamics.A.norm() + dynamics.B.norm() <= kMaxValue)) {
    return Invalid("linear.sample_time: it is so long that the state grows more than ", kMaxValue,
                   " times in one step");
  }
  return dynamics;
}

absl::StatusOr<sim::Dynamics> ReadRandom(const v1::RandomPlant& random, uint64_t seed) {
  const uint32_t inputs = random.has_inputs() ? random.inputs() : random.states();
  const double radius = random.has_spectral_radius() ? random.spectral_radius() : 0.95;
  LOOPWISE_RETURN_IF_ERROR(CheckRange("random.states", random.states(), 1, kMaxPlantSize));
  LOOPWISE_RETURN_IF_ERROR(CheckRange("random.inputs", inputs, 1, kMaxPlantSize));
  LOOPWISE_RETURN_IF_ERROR(CheckRange("random.spectral_radius", radius, 0, 1000));
  return sim::RandomDynamics(random.states(), inputs, radius,
                             random.has_seed() ? random.seed() : seed);
}

absl::StatusOr<sim::Dynamics> ReadDynamics(const v1::Plant& plant, uint64_t seed) {
  switch (plant.kind_case()) {
    case v1::Plant::kCatalogue: {
      auto found = sim::FromCatalogue(Shortened(plant.catalogue(), kMaxLabelBytes));
      if (found.ok()) return found;
      return Invalid(found.status().message(), ", ", NonlinearCatalogueNames());
    }
    case v1::Plant::kLinear:
      return ReadLinear(plant.linear());
    case v1::Plant::kRandom:
      return ReadRandom(plant.random(), seed);
    case v1::Plant::kNonlinear:
    case v1::Plant::KIND_NOT_SET:
      break;
  }
  return Invalid("catalogue: a plant needs this, or linear, or random, or nonlinear");
}

absl::StatusOr<sim::Plant> ReadMatrices(const v1::Plant& plant, uint64_t seed) {
  sim::Plant result;
  LOOPWISE_ASSIGN_OR_RETURN(static_cast<sim::Dynamics&>(result), ReadDynamics(plant, seed));
  for (const auto& [field, count] : {std::pair{"parameters", plant.parameters_size()},
                                     {"disturbances", plant.disturbances_size()},
                                     {"u0", plant.u0_size()}}) {
    if (count > 0) return Invalid(field, ": only a plant with equations takes this");
  }
  const int n = result.states();
  result.C = Matrix::Identity(n, n);
  if (plant.c().ByteSizeLong() > 0) {
    LOOPWISE_ASSIGN_OR_RETURN(result.C, ReadMatrix("C", plant.c()));
    LOOPWISE_RETURN_IF_ERROR(CheckShape("C", result.C, result.C.rows(), n));
    LOOPWISE_RETURN_IF_ERROR(CheckRange("C (its rows)", result.outputs(), 1, kMaxPlantSize));
  }
  return result;
}

// Its matrices are zeros, until its u0 is known.
absl::StatusOr<sim::Plant> ReadNonlinear(const v1::Plant& plant) {
  if (plant.has_c()) return Invalid("C: a plant with equations has outputs in its place");
  sim::Plant result;
  LOOPWISE_ASSIGN_OR_RETURN(result.equations, ReadEquations(plant));
  const sim::Variables& sizes = result.equations->variables;
  result.A.setZero(sizes.states, sizes.states);
  result.B.setZero(sizes.states, sizes.inputs);
  result.C.setZero(result.equations->output_count, sizes.states);
  return result;
}

void Linearize(sim::Plant& plant) {
  std::optional<sim::Linearization> linear = sim::LinearizeAtOrigin(*plant.equations, plant.u0);
  plant.has_matrices = linear.has_value();
  if (!linear) return;
  plant.A = std::move(linear->A);
  plant.B = std::move(linear->B);
  plant.C = std::move(linear->C);
}

absl::Status ReadSensorNoise(const v1::Plant& plant, sim::Plant& result) {
  const int p = result.outputs();
  if (!plant.has_sensor_covariance()) {
    LOOPWISE_ASSIGN_OR_RETURN(result.sensor_noise,
                              ReadChannels("sensor_noise", plant.sensor_noise(), p, 0, 0));
    return absl::OkStatus();
  }
  if (!plant.sensor_noise().empty()) {
    return Invalid("sensor_covariance: give either this or sensor_noise, not both");
  }
  LOOPWISE_ASSIGN_OR_RETURN(
      result.sensor_factor,
      ReadCovarianceFactor("sensor_covariance", plant.sensor_covariance(), p));
  result.sensor_noise = result.sensor_factor.rowwise().norm();
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<sim::Plant> ReadPlant(const v1::Plant& plant, uint64_t seed) {
  LOOPWISE_ASSIGN_OR_RETURN(
      sim::Plant result, plant.has_nonlinear() ? ReadNonlinear(plant) : ReadMatrices(plant, seed));
  const int n = result.states();
  const int p = result.outputs();
  LOOPWISE_ASSIGN_OR_RETURN(result.x0, ReadChannels("x0", plant.x0(), n, 0, -kMaxValue));
  LOOPWISE_ASSIGN_OR_RETURN(result.setpoint,
                            ReadChannels("setpoint", plant.setpoint(), p, 0, -kMaxValue));
  LOOPWISE_RETURN_IF_ERROR(ReadSensorNoise(plant, result));
  LOOPWISE_RETURN_IF_ERROR(CheckRange("delay", plant.delay(), 0, kMaxDelay));
  result.delay = static_cast<int>(plant.delay());

  v1::LoopConfig config;
  config.set_outputs(p);
  config.set_inputs(result.inputs());
  *config.mutable_limits() = Spread(plant.limits(), p, result.inputs());
  LOOPWISE_RETURN_IF_ERROR(Within("limits.", ToProblem(config).status()));
  LOOPWISE_RETURN_IF_ERROR(AddGuardSettings(plant, config));
  LOOPWISE_RETURN_IF_ERROR(AddPlanningSettings(plant, config));
  LOOPWISE_ASSIGN_OR_RETURN(Problem problem, ToProblem(config));
  result.limits = problem.limits;
  result.u0 = problem.u0;
  if (!plant.u0().empty()) {
    LOOPWISE_ASSIGN_OR_RETURN(result.u0,
                              ReadChannels("u0", plant.u0(), result.inputs(), 0, -kMaxValue));
    if ((result.u0.array() < result.limits.u_min.array() ||
         result.u0.array() > result.limits.u_max.array())
            .any()) {
      return Invalid("u0: it lies outside u_min and u_max");
    }
  }
  if (result.equations) Linearize(result);
  problem.u0 = result.u0;
  if (IsPlanned(plant)) result.planned = std::make_shared<const Problem>(std::move(problem));
  return result;
}

v1::Plant WriteOut(v1::Plant original, const sim::Plant& plant) {
  *original.mutable_x0() = ToProto(plant.x0);
  if (plant.equations) return original;
  v1::LinearPlant& linear = *original.mutable_linear();
  linear.clear_sample_time();
  *linear.mutable_a() = ToProto(plant.A);
  *linear.mutable_b() = ToProto(plant.B);
  *original.mutable_c() = ToProto(plant.C);
  return original;
}

}  // namespace loopwise::jobs
