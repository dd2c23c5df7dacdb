#include "server/jobs/outline.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "core/status.h"
#include "server/jobs/limits.h"
#include "server/jobs/nonlinear_catalogue.h"
#include "server/jobs/spec_values.h"

namespace loopwise::jobs {
namespace {

using Labels = google::protobuf::RepeatedPtrField<std::string>;

absl::Status CheckLabel(absl::string_view field, const std::string& label) {
  if (label.size() > kMaxLabelBytes) {
    return Invalid(field, ": it has ", label.size(), " bytes, but the limit is ", kMaxLabelBytes);
  }
  if (std::ranges::any_of(label, absl::ascii_iscntrl)) {
    return Invalid(field, ": it holds a control character");
  }
  return absl::OkStatus();
}

absl::Status CheckCount(absl::string_view field, int count, int most) {
  if (count >= 1 && count <= most) return absl::OkStatus();
  return Invalid(field, ": there are ", count, ", but there must be from 1 to ", most);
}

// Names each of `items` that has no name, and lists the names in `labels`.
template <typename Items, typename DefaultName>
absl::Status Label(absl::string_view field, Items& items, int most, DefaultName default_name,
                   Labels& labels) {
  LOOPWISE_RETURN_IF_ERROR(CheckCount(field, items.size(), most));
  for (auto& item : items) {
    if (item.name().empty()) item.set_name(default_name(item));
    const std::string path = absl::StrCat(field, "[", labels.size(), "].name");
    LOOPWISE_RETURN_IF_ERROR(CheckLabel(path, item.name()));
    if (std::count(labels.begin(), labels.end(), item.name()) > 0) {
      return Invalid(path, ": \"", item.name(), "\" is taken; give each a name of its own");
    }
    *labels.Add() = item.name();
  }
  return absl::OkStatus();
}

absl::Status LabelAll(v1::Spec& spec, v1::Layout& layout) {
  if (spec.disturbances().empty()) spec.add_disturbances();
  LOOPWISE_RETURN_IF_ERROR(CheckLabel("name", spec.name()));
  LOOPWISE_RETURN_IF_ERROR(Label(
      "plants", *spec.mutable_plants(), kMaxPlants,
      [](const v1::Plant& plant) {
        return plant.has_catalogue() ? plant.catalogue() : KindName(plant, "");
      },
      *layout.mutable_plants()));
  bool has_setpoint = false;
  for (int i = 0; i < spec.plants_size(); ++i) {
    LOOPWISE_RETURN_IF_ERROR(
        Within(absl::StrCat("plants[", i, "]."), WriteOutEquations(*spec.mutable_plants(i))));
    has_setpoint |= !spec.plants(i).setpoint().empty();
  }
  if (spec.references().empty()) {
    v1::Signal& reference = *spec.add_references();
    if (has_setpoint) reference.mutable_setpoint();
  }
  LOOPWISE_RETURN_IF_ERROR(Label(
      "disturbances", *spec.mutable_disturbances(), kMaxSignals,
      [](const v1::Signal& signal) { return KindName(signal, "none"); },
      *layout.mutable_disturbances()));
  LOOPWISE_RETURN_IF_ERROR(Label(
      "references", *spec.mutable_references(), kMaxSignals,
      [](const v1::Signal& signal) { return KindName(signal, "zero"); },
      *layout.mutable_references()));
  return Label(
      "controllers", *spec.mutable_controllers(), kMaxContenders,
      [](const v1::Contender& contender) { return KindName(contender.controller(), "auto"); },
      *layout.mutable_controllers());
}

absl::Status CopySwept(const v1::Spec& spec, v1::Layout& layout) {
  LOOPWISE_RETURN_IF_ERROR(CheckRange("swept (its length)", spec.swept_size(), 0, kMaxSweptValues));
  for (const v1::SweptValue& swept : spec.swept()) {
    for (const std::string* text :
         {&swept.kind(), &swept.label(), &swept.base(), &swept.option(), &swept.value()}) {
      LOOPWISE_RETURN_IF_ERROR(CheckLabel("swept", *text));
    }
  }
  *layout.mutable_swept() = spec.swept();
  return absl::OkStatus();
}

absl::Status WriteDefaults(v1::Spec& spec) {
  v1::Comparators& comparators = *spec.mutable_comparators();
  if (!comparators.has_clairvoyant()) comparators.set_clairvoyant(true);
  if (!comparators.has_policy_memory()) comparators.set_policy_memory(5);
  v1::CurveOptions& curves = *spec.mutable_curves();
  if (!curves.has_points()) curves.set_points(128);
  if (!curves.has_seeds()) curves.set_seeds(32);
  if (!spec.has_divergence_bound()) spec.set_divergence_bound(1e9);
  LOOPWISE_RETURN_IF_ERROR(
      CheckRange("comparators.policy_memory", comparators.policy_memory(), 1, kMaxPolicyFeatures));
  LOOPWISE_RETURN_IF_ERROR(CheckRange("curves.points", curves.points(), 0, kMaxCurvePoints));
  return CheckRange("divergence_bound", spec.divergence_bound(), 1 / kMaxValue, kMaxMagnitude);
}

template <typename Values>
absl::Status CheckDistinct(absl::string_view field, const Values& values) {
  std::vector<uint64_t> sorted(values.begin(), values.end());
  std::ranges::sort(sorted);
  const auto twice = std::ranges::adjacent_find(sorted);
  return twice == sorted.end() ? absl::OkStatus() : Invalid(field, ": ", *twice, " is there twice");
}

absl::StatusOr<uint64_t> CountSeeds(const v1::Spec& spec) {
  if (!spec.seed_list().empty()) {
    if (spec.has_seeds() || spec.first_seed() != 0) {
      return Invalid("seed_list: it cannot be given with seeds or first_seed");
    }
    LOOPWISE_RETURN_IF_ERROR(CheckRange("seed_list (its length)", spec.seed_list_size(), 1, 1e6));
    LOOPWISE_RETURN_IF_ERROR(CheckDistinct("seed_list", spec.seed_list()));
    return spec.seed_list_size();
  }
  const uint32_t seeds = spec.has_seeds() ? spec.seeds() : 1;
  LOOPWISE_RETURN_IF_ERROR(CheckRange("seeds", seeds, 1, kMaxRuns));
  return seeds;
}

int WarmupOf(const v1::Spec& spec, uint32_t steps) {
  if (!spec.warmup_by_horizon()) return static_cast<int>(spec.warmup());
  return static_cast<int>(std::min<int64_t>(std::lround(std::pow(steps, 2.0 / 3)), steps - 1));
}

absl::Status CheckLengths(const v1::Spec& spec) {
  if (spec.steps().empty()) return Invalid("steps: it is missing");
  LOOPWISE_RETURN_IF_ERROR(CheckCount("steps", spec.steps_size(), kMaxLengths));
  if (spec.warmup_by_horizon() && spec.warmup() != 0) {
    return Invalid("warmup: it cannot be given with warmup_by_horizon");
  }
  for (const uint32_t steps : spec.steps()) {
    LOOPWISE_RETURN_IF_ERROR(CheckRange("steps", steps, 1, kMaxSteps));
    if (spec.warmup() >= steps) {
      return Invalid("warmup: it is ", spec.warmup(), ", but must be less than steps (", steps,
                     "), which includes it");
    }
  }
  return CheckDistinct("steps", spec.steps());
}

// Which of `labels` a contender's list `only` admits.
absl::StatusOr<std::vector<bool>> Admitted(absl::string_view field, const Labels& only,
                                           const Labels& labels) {
  if (only.size() > labels.size()) return Invalid(field, ": it lists more than the spec has");
  std::vector<bool> admitted(labels.size(), only.empty());
  for (const std::string& label : only) {
    LOOPWISE_RETURN_IF_ERROR(CheckLabel(field, label));
    const auto found = std::find(labels.begin(), labels.end(), label);
    if (found == labels.end()) return Invalid(field, ": the spec has none named \"", label, "\"");
    admitted[found - labels.begin()] = true;
  }
  return admitted;
}

struct Scope {
  std::vector<bool> plants, disturbances, references;
};

absl::StatusOr<std::vector<Scope>> ReadScopes(const v1::Spec& spec, const v1::Layout& layout) {
  std::vector<Scope> scopes;
  for (const v1::Contender& contender : spec.controllers()) {
    const std::string path = absl::StrCat("controllers[", scopes.size(), "].");
    Scope& scope = scopes.emplace_back();
    LOOPWISE_ASSIGN_OR_RETURN(scope.plants,
                              Admitted(path + "plants", contender.plants(), layout.plants()));
    LOOPWISE_ASSIGN_OR_RETURN(
        scope.disturbances,
        Admitted(path + "disturbances", contender.disturbances(), layout.disturbances()));
    LOOPWISE_ASSIGN_OR_RETURN(
        scope.references,
        Admitted(path + "references", contender.references(), layout.references()));
  }
  return scopes;
}

absl::Status NumberRuns(Plan& plan) {
  const v1::Spec& spec = plan.spec;
  const int signals = spec.disturbances_size() * spec.references_size();
  const int combinations = spec.plants_size() * signals;
  if (combinations * spec.steps_size() > kMaxCells) {
    return Invalid("plants: with the disturbances, references and steps they make ",
                   combinations * spec.steps_size(), " combinations, but the limit is ", kMaxCells);
  }
  LOOPWISE_ASSIGN_OR_RETURN(const std::vector<Scope> scopes, ReadScopes(spec, plan.layout));
  for (int index = 0; index < combinations; ++index) {
    Cell cell{.plant = index / signals,
              .disturbance = index % signals / spec.references_size(),
              .reference = index % spec.references_size()};
    for (int i = 0; i < std::ssize(scopes); ++i) {
      if (scopes[i].plants[cell.plant] && scopes[i].disturbances[cell.disturbance] &&
          scopes[i].references[cell.reference]) {
        cell.contenders.push_back(i);
      }
    }
    if (cell.contenders.empty()) continue;
    const uint64_t runs = plan.seeds * cell.contenders.size();
    for (const uint32_t steps : spec.steps()) {
      cell.steps = static_cast<int>(steps);
      cell.warmup = WarmupOf(spec, steps);
      cell.first_run = plan.layout.runs();
      plan.cells.push_back(cell);
      plan.layout.set_runs(plan.layout.runs() + runs);
      plan.layout.set_steps(plan.layout.steps() + runs * steps);
    }
  }
  if (plan.layout.runs() <= kMaxRuns) return absl::OkStatus();
  return Invalid("seeds: the spec has ", plan.layout.runs(), " runs, but the limit is ", kMaxRuns);
}

}  // namespace

absl::StatusOr<Plan> Outline(v1::Spec spec) {
  if (spec.ByteSizeLong() > kMaxSpecBytes) {
    return Invalid("spec: it has ", spec.ByteSizeLong(), " bytes, but the limit is ",
                   kMaxSpecBytes);
  }
  Plan plan{.spec = std::move(spec)};
  LOOPWISE_RETURN_IF_ERROR(LabelAll(plan.spec, plan.layout));
  LOOPWISE_RETURN_IF_ERROR(CopySwept(plan.spec, plan.layout));
  LOOPWISE_RETURN_IF_ERROR(WriteDefaults(plan.spec));
  LOOPWISE_RETURN_IF_ERROR(CheckLengths(plan.spec));
  LOOPWISE_ASSIGN_OR_RETURN(plan.seeds, CountSeeds(plan.spec));
  LOOPWISE_RETURN_IF_ERROR(NumberRuns(plan));
  return plan;
}

}  // namespace loopwise::jobs
