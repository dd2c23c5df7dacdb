#include "server/jobs/spec_plant.h"

#include "core/math/dense.h"
#include "core/sim/catalogue.h"
#include "core/status.h"
#include "server/jobs/limits.h"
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
    case v1::Plant::kCatalogue:
      return sim::FromCatalogue(std::string(Shortened(plant.catalogue(), kMaxLabelBytes)));
    case v1::Plant::kLinear:
      return ReadLinear(plant.linear());
    case v1::Plant::kRandom:
      return ReadRandom(plant.random(), seed);
    case v1::Plant::KIND_NOT_SET:
      break;
  }
  return Invalid("catalogue: a plant needs this, or linear, or random");
}

}  // namespace

absl::StatusOr<sim::Plant> ReadPlant(const v1::Plant& plant, uint64_t seed) {
  sim::Plant result;
  LOOPWISE_ASSIGN_OR_RETURN(static_cast<sim::Dynamics&>(result), ReadDynamics(plant, seed));
  const int n = result.states();
  result.C = Matrix::Identity(n, n);
  if (plant.c().ByteSizeLong() > 0) {
    LOOPWISE_ASSIGN_OR_RETURN(result.C, ReadMatrix("C", plant.c()));
    LOOPWISE_RETURN_IF_ERROR(CheckShape("C", result.C, result.C.rows(), n));
    LOOPWISE_RETURN_IF_ERROR(CheckRange("C (its rows)", result.outputs(), 1, kMaxPlantSize));
  }
  const int p = result.outputs();
  LOOPWISE_ASSIGN_OR_RETURN(result.x0, ReadChannels("x0", plant.x0(), n, 0, -kMaxValue));
  LOOPWISE_ASSIGN_OR_RETURN(result.sensor_noise,
                            ReadChannels("sensor_noise", plant.sensor_noise(), p, 0, 0));
  LOOPWISE_RETURN_IF_ERROR(CheckRange("delay", plant.delay(), 0, kMaxDelay));
  result.delay = static_cast<int>(plant.delay());

  Problem problem;
  problem.outputs = p;
  problem.inputs = result.inputs();
  problem.limits = ToLimits(Spread(plant.limits(), p, result.inputs()));
  LOOPWISE_RETURN_IF_ERROR(Within("limits.", Resolve(problem)));
  result.limits = problem.limits;
  result.u0 = problem.u0;
  return result;
}

v1::Plant WriteOut(v1::Plant original, const sim::Plant& plant) {
  v1::LinearPlant& linear = *original.mutable_linear();
  linear.clear_sample_time();
  *linear.mutable_a() = ToProto(plant.A);
  *linear.mutable_b() = ToProto(plant.B);
  *original.mutable_c() = ToProto(plant.C);
  *original.mutable_x0() = ToProto(plant.x0);
  return original;
}

}  // namespace loopwise::jobs
