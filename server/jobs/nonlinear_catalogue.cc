#include "server/jobs/nonlinear_catalogue.h"

#include <google/protobuf/text_format.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "core/check.h"
#include "core/status.h"
#include "server/jobs/limits.h"
#include "server/text.h"

namespace loopwise::jobs {
namespace {

// A point mass on a rod, balanced by a torque. The angle is from upright. SI units.
constexpr const char* kPendulum = R"plant(
  nonlinear {
    states {name: "angle" expression: "speed"}
    states {name: "speed" expression:
        "gravity / length * sin(angle) - damping * speed + torque / (mass * length^2)"}
    inputs: "torque"
    sample_time: 0.02
    until: "abs(angle) > max_angle"
  }
  parameters {name: "mass" expression: "1"}
  parameters {name: "length" expression: "1"}
  parameters {name: "damping" expression: "0.1"}
  parameters {name: "gravity" expression: "9.81"}
  parameters {name: "max_angle" expression: "1"}
  limits {u_min: -10 u_max: 10}
  x0_spread {uniform {low: -0.1 high: 0.1}}
)plant";

// A uniform pole, hinged on a cart without friction. The angle is from upright. SI units.
constexpr const char* kCartPole = R"plant(
  nonlinear {
    states {name: "position" expression: "velocity"}
    states {name: "velocity" expression: "push - lever * swing * cos(angle)"}
    states {name: "angle" expression: "speed"}
    states {name: "speed" expression: "swing"}
    inputs: "force"
    sample_time: 0.02
    until: "abs(angle) > max_angle || abs(position) > max_position"
  }
  parameters {name: "cart_mass" expression: "1"}
  parameters {name: "pole_mass" expression: "0.1"}
  parameters {name: "half_length" expression: "0.5"}
  parameters {name: "gravity" expression: "9.81"}
  parameters {name: "max_angle" expression: "0.5"}
  parameters {name: "max_position" expression: "2.4"}
  parameters {name: "lever" expression: "pole_mass * half_length / (cart_mass + pole_mass)"}
  parameters {name: "push" expression:
        "force / (cart_mass + pole_mass) + lever * speed^2 * sin(angle)"}
  parameters {name: "swing" expression:
        "(gravity * sin(angle) - push * cos(angle)) / (4 / 3 * half_length - lever * cos(angle)^2)"}
  limits {u_min: -10 u_max: 10}
  x0_spread {uniform {low: -0.05 high: 0.05}}
)plant";

// A stirred tank with a first-order exothermic reaction and a cooling jacket, in mol/L, K and
// minutes. It starts at its cold steady state, and its setpoint is the unstable one.
constexpr const char* kReactor = R"plant(
  nonlinear {
    states {name: "concentration" expression: "dilution * (feed - concentration) - rate"}
    states {name: "temperature" expression:
        "dilution * (feed_temperature - temperature) + heating * rate"
        " + cooling * (coolant - temperature)"}
    inputs: "coolant"
    outputs {name: "temperature"}
    sample_time: 0.02
    substeps: 20  # the reaction is fast once it has ignited
  }
  parameters {name: "dilution" expression: "1"}
  parameters {name: "feed" expression: "1"}
  parameters {name: "feed_temperature" expression: "350"}
  parameters {name: "heating" expression: "209.2"}
  parameters {name: "cooling" expression: "2.092"}
  parameters {name: "rate" expression: "7.2e10 * exp(-8750 / temperature) * concentration"}
  limits {u_min: 250 u_max: 350}
  x0: [0.87725, 324.475]
  u0: 300
  setpoint: 350
)plant";

// A strong base neutralises a strong acid in a stirred tank, in µmol/L, litres and minutes. The
// state is the excess of acid, [H⁺] − [OH⁻], and [H⁺][OH⁻] = 0.01 in these units.
constexpr const char* kPh = R"plant(
  nonlinear {
    states {name: "excess" expression:
        "(acid_flow * (acid - excess) - base_flow * (base + excess)) / volume"}
    inputs: "base_flow"
    outputs {name: "ph" expression:
        "7 - sign(excess) * log10(5 * abs(excess) + sqrt(25 * excess^2 + 1))"}
    sample_time: 0.1
  }
  parameters {name: "acid_flow" expression: "1"}
  parameters {name: "acid" expression: "100"}
  parameters {name: "base" expression: "100"}
  parameters {name: "volume" expression: "10"}
  limits {u_min: 0 u_max: 2}
  x0: 5.263
  u0: 0.9
  setpoint: 7
)plant";

// Each of two pumps feeds a lower tank, and the upper tank that drains into the other one, in cm,
// volts and seconds. Where split1 + split2 < 1, it has a zero in the right half-plane.
constexpr const char* kFourTanks = R"plant(
  nonlinear {
    states {name: "level1" expression: "(split1 * flow1 + out3 - out1) / 28"}
    states {name: "level2" expression: "(split2 * flow2 + out4 - out2) / 32"}
    states {name: "level3" expression: "((1 - split2) * flow2 - out3) / 28"}
    states {name: "level4" expression: "((1 - split1) * flow1 - out4) / 32"}
    inputs: ["pump1", "pump2"]
    outputs {name: "level1"}
    outputs {name: "level2"}
    sample_time: 3
  }
  parameters {name: "split1" expression: "0.7"}
  parameters {name: "split2" expression: "0.6"}
  parameters {name: "flow1" expression: "3.33 * pump1"}
  parameters {name: "flow2" expression: "3.35 * pump2"}
  parameters {name: "out1" expression: "0.071 * sqrt(2 * 981 * max(level1, 0))"}
  parameters {name: "out2" expression: "0.057 * sqrt(2 * 981 * max(level2, 0))"}
  parameters {name: "out3" expression: "0.071 * sqrt(2 * 981 * max(level3, 0))"}
  parameters {name: "out4" expression: "0.057 * sqrt(2 * 981 * max(level4, 0))"}
  limits {u_min: 0 u_max: 10}
  x0: [12.263, 12.783, 1.634, 1.409]
  u0: 3
  setpoint: [14, 12]
)plant";

// The air and the walls of a heated house, in °C, kW and hours. The run starts at midnight, the
// sun (kW/m², below 0 at night) peaks at noon, and the outdoor temperature three hours later.
constexpr const char* kBuilding = R"plant(
  nonlinear {
    states {name: "air" expression:
        "(heat + windows * max(sun, 0) + contact * (wall - air) + leak * (outdoor - air))"
        " / air_capacity"}
    states {name: "wall" expression:
        "(contact * (air - wall) + conduction * (outdoor - wall)) / wall_capacity"}
    inputs: "heat"
    outputs {name: "air"}
    sample_time: 0.25
  }
  parameters {name: "air_capacity" expression: "2"}
  parameters {name: "wall_capacity" expression: "20"}
  parameters {name: "contact" expression: "1"}
  parameters {name: "leak" expression: "0.1"}
  parameters {name: "conduction" expression: "0.15"}
  parameters {name: "windows" expression: "5"}
  disturbances {name: "outdoor" sinusoidal {amplitude: 5 offset: 3 period: 96 phase: -2.356}}
  disturbances {name: "sun" sinusoidal {amplitude: 0.6 offset: -0.2 period: 96 phase: -1.571}}
  limits {u_min: 0 u_max: 10}
  x0: [19, 17]
  u0: 3
  setpoint: 21
)plant";

constexpr std::array<std::pair<const char*, const char*>, 6> kPlants{{{"pendulum", kPendulum},
                                                                      {"cart_pole", kCartPole},
                                                                      {"reactor", kReactor},
                                                                      {"ph", kPh},
                                                                      {"four_tanks", kFourTanks},
                                                                      {"building", kBuilding}}};

// Moves each of `given` into the place of its namesake.
template <typename Items>
absl::Status ReplaceByName(absl::string_view field, Items& given, Items& items) {
  for (auto& item : given) {
    const auto same = [&](const auto& other) { return other.name() == item.name(); };
    const auto found = std::find_if(items.begin(), items.end(), same);
    if (found == items.end()) {
      const auto name = [](std::string* out, const auto& other) { out->append(other.name()); };
      return Invalid(field, ": this plant has no \"", Shortened(item.name(), kMaxLabelBytes),
                     "\"; it has ", items.empty() ? "none" : absl::StrJoin(items, ", ", name));
    }
    *found = std::move(item);
  }
  given.Clear();
  return absl::OkStatus();
}

// Each field that is set in `given` replaces that of `message`.
void Overlay(const google::protobuf::Message& given, google::protobuf::Message& message) {
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  given.GetReflection()->ListFields(given, &fields);
  for (const auto* field : fields) message.GetReflection()->ClearField(&message, field);
  message.MergeFrom(given);
}

}  // namespace

absl::Status WriteOutEquations(v1::Plant& plant) {
  for (const auto& [name, text] : kPlants) {
    if (plant.catalogue() != name) continue;
    v1::Plant whole;
    Expect(google::protobuf::TextFormat::ParseFromString(text, &whole), "the catalogue parses");
    LOOPWISE_RETURN_IF_ERROR(
        ReplaceByName("parameters", *plant.mutable_parameters(), *whole.mutable_parameters()));
    LOOPWISE_RETURN_IF_ERROR(ReplaceByName("disturbances", *plant.mutable_disturbances(),
                                           *whole.mutable_disturbances()));
    if (!plant.x0().empty()) whole.clear_x0_spread();
    Overlay(plant.limits(), *whole.mutable_limits());
    plant.clear_limits();
    plant.clear_catalogue();
    Overlay(plant, whole);
    plant = std::move(whole);
    break;
  }
  return absl::OkStatus();
}

std::string NonlinearCatalogueNames() {
  return absl::StrJoin(kPlants, ", ",
                       [](std::string* out, const auto& entry) { out->append(entry.first); });
}

}  // namespace loopwise::jobs
