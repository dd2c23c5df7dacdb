#include "server/jobs/spec_planning.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "core/math/infinity.h"
#include "core/status.h"
#include "server/factory/labels.h"
#include "server/jobs/limits.h"
#include "server/jobs/spec_signal.h"
#include "server/jobs/spec_values.h"
#include "server/text.h"

namespace loopwise::jobs {
namespace {

using Signals = google::protobuf::RepeatedPtrField<v1::Signal>;

// A plant's outputs or inputs, as the entries of one field choose among them.
class Channels {
 public:
  struct Run {
    int first = 0, count = 0;
  };

  static Channels Outputs(const v1::Plant& plant, int count) {
    const v1::NonlinearPlant& equations = plant.nonlinear();
    std::vector<std::string> names;
    for (const auto& each :
         equations.outputs().empty() ? equations.states() : equations.outputs()) {
      names.push_back(each.name());
    }
    return {std::move(names), count};
  }
  static Channels Inputs(const v1::Plant& plant, int count) {
    const auto& names = plant.nonlinear().inputs();
    return {{names.begin(), names.end()}, count};
  }

  int count() const { return static_cast<int>(taken_.size()); }
  const std::vector<std::string>& names() const { return names_; }

  // The channel with this name or index, or all for no name. None may be chosen twice.
  absl::StatusOr<Run> Choose(absl::string_view field, const std::string& name) {
    Run run{.count = name.empty() ? count() : 1};
    const auto found = std::ranges::find(names_, name);
    if (!name.empty() && found != names_.end()) {
      run.first = static_cast<int>(found - names_.begin());
    } else if (!name.empty() &&
               !(absl::SimpleAtoi(name, &run.first) && run.first >= 0 && run.first < count())) {
      return Invalid(field, ": there is no channel \"", Shortened(name, kMaxLabelBytes),
                     "\"; give an index from 0 to ", count() - 1,
                     names_.empty() ? "" : ", or one of ", absl::StrJoin(names_, ", "));
    }
    for (int i = run.first; i < run.first + run.count; ++i) {
      if (taken_[i]) return Invalid(field, ": it gives channel ", i, " twice");
      taken_[i] = true;
    }
    return run;
  }

 private:
  Channels(std::vector<std::string> names, int count) : names_(std::move(names)), taken_(count) {}

  std::vector<std::string> names_;
  std::vector<bool> taken_;
};

// y_low, y_high or price.
struct Scheduled {
  const char* field;
  const Signals& signals;
  Channels channels;
  double absent;
};

std::array<Scheduled, 3> SchedulesOf(const v1::Plant& plant, int outputs, int inputs) {
  return {{{"y_low", plant.y_low(), Channels::Outputs(plant, outputs), -kInfinity},
           {"y_high", plant.y_high(), Channels::Outputs(plant, outputs), kInfinity},
           {"price", plant.price(), Channels::Inputs(plant, inputs), 0}}};
}

absl::Status AddConstants(Scheduled& scheduled, Doubles& values) {
  for (const v1::Signal& signal : scheduled.signals) {
    LOOPWISE_ASSIGN_OR_RETURN(const auto run,
                              scheduled.channels.Choose(scheduled.field, signal.name()));
    if (!signal.has_constant() || signal.horizon_exponent() != 0) continue;
    LOOPWISE_ASSIGN_OR_RETURN(
        const Vector constant,
        ReadChannels(scheduled.field, signal.constant().value(), run.count, 1, -kMaxValue));
    values.Resize(scheduled.channels.count(), scheduled.absent);
    std::ranges::copy(constant, values.begin() + run.first);
  }
  return absl::OkStatus();
}

absl::Status AddAllowed(const v1::Plant& plant, v1::LoopConfig& config) {
  Channels inputs = Channels::Inputs(plant, static_cast<int>(config.inputs()));
  for (const v1::AllowedValues& allowed : plant.allowed()) {
    LOOPWISE_ASSIGN_OR_RETURN(const auto run, inputs.Choose("allowed", allowed.name()));
    LOOPWISE_RETURN_IF_ERROR(
        CheckRange("allowed (its pieces)", allowed.pieces_size(), 1, kMaxPieces));
    while (config.allowed_size() < inputs.count()) config.add_allowed();
    for (int j = run.first; j < run.first + run.count; ++j) {
      *config.mutable_allowed(j)->mutable_pieces() = allowed.pieces();
    }
  }
  return absl::OkStatus();
}

absl::Status AddDwells(const v1::Plant& plant, v1::LoopConfig& config) {
  Channels inputs = Channels::Inputs(plant, static_cast<int>(config.inputs()));
  for (const v1::Dwell& dwell : plant.dwell()) {
    LOOPWISE_ASSIGN_OR_RETURN(const auto run, inputs.Choose("dwell", dwell.name()));
    bool used = false;
    for (int j = run.first; j < std::min(run.first + run.count, config.allowed_size()); ++j) {
      auto& pieces = *config.mutable_allowed(j)->mutable_pieces();
      if (pieces.size() < 2) continue;
      if (dwell.steps_size() != 1 && dwell.steps_size() != pieces.size()) {
        return Invalid("dwell: it has ", dwell.steps_size(),
                       " values, but must have 1, or one for each of ", pieces.size(), " pieces");
      }
      for (int k = 0; k < pieces.size(); ++k)
        pieces[k].set_dwell(dwell.steps(k % dwell.steps_size()));
      used = true;
    }
    if (!used) return Invalid("dwell: it needs `allowed` to give its input two pieces or more");
  }
  return absl::OkStatus();
}

// A plant's time has a unit of its own choosing, so its sample time is no `dt`.
void AddLabels(const v1::Plant& plant, v1::LoopConfig& config) {
  if (!plant.has_nonlinear()) return;
  v1::Labels& labels = *config.mutable_labels();
  const Channels outputs = Channels::Outputs(plant, 0);
  labels.mutable_outputs()->Add(outputs.names().begin(), outputs.names().end());
  *labels.mutable_inputs() = plant.nonlinear().inputs();
  for (const v1::Signal& signal : plant.disturbances()) labels.add_disturbances(signal.name());
  // An output's name is any text, and need not be one that a session takes.
  if (!ResolveLabels(config).ok()) config.clear_labels();
}

}  // namespace

bool IsPlanned(const v1::Plant& plant) {
  return plant.y_low_size() + plant.y_high_size() + plant.price_size() + plant.period_size() +
             plant.allowed_size() + plant.du_min_size() >
         0;
}

absl::Status AddGuardSettings(const v1::Plant& plant, v1::LoopConfig& config) {
  AddLabels(plant, config);
  *config.mutable_du_min() = plant.du_min();
  Spread(*config.mutable_du_min(), static_cast<int>(config.inputs()));
  *config.mutable_period() = plant.period();
  Spread(*config.mutable_period(), static_cast<int>(config.outputs()));
  if (plant.has_patience()) config.set_patience(plant.patience());
  LOOPWISE_RETURN_IF_ERROR(AddAllowed(plant, config));
  return AddDwells(plant, config);
}

absl::Status AddPlanningSettings(const v1::Plant& plant, v1::LoopConfig& config) {
  const int p = static_cast<int>(config.outputs());
  const int m = static_cast<int>(config.inputs());
  *config.mutable_band_cost() = plant.band_cost();
  Spread(*config.mutable_band_cost(), p);
  if (plant.has_direction()) {
    v1::Matrix& direction = *config.mutable_direction() = plant.direction();
    if (std::min(p, m) == 1) {
      Spread(*direction.mutable_values(), p * m);
      direction.set_rows(p);
      direction.set_columns(m);
    } else if (p == m) {
      SpreadWeight(direction, p);
    }
  }
  auto [low, high, price] = SchedulesOf(plant, p, m);
  LOOPWISE_RETURN_IF_ERROR(AddConstants(low, *config.mutable_y_low()));
  LOOPWISE_RETURN_IF_ERROR(AddConstants(high, *config.mutable_y_high()));
  return AddConstants(price, *config.mutable_price());
}

absl::Status ReadSchedules(const v1::Plant& plant, sim::Scenario& scenario) {
  auto sources = SchedulesOf(plant, scenario.plant.outputs(), scenario.plant.inputs());
  const std::array targets{&scenario.y_low, &scenario.y_high, &scenario.price};
  for (size_t k = 0; k < sources.size(); ++k) {
    Scheduled& source = sources[k];
    targets[k]->parts.clear();
    for (const v1::Signal& signal : source.signals) {
      LOOPWISE_ASSIGN_OR_RETURN(const auto run,
                                source.channels.Choose(source.field, signal.name()));
      absl::StatusOr<sim::Signal> read = ReadSignal(signal, run.count, scenario.steps);
      if (!read.ok()) return Within(absl::StrCat(source.field, "."), read.status());
      targets[k]->parts.push_back({run.first, run.count, *std::move(read)});
    }
  }
  return absl::OkStatus();
}

}  // namespace loopwise::jobs
