#include "server/factory/labels.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "core/status.h"

namespace loopwise {
namespace {

using Strings = google::protobuf::RepeatedPtrField<std::string>;

absl::Status CheckText(absl::string_view field, absl::string_view what, const std::string& text) {
  if (text.size() > kMaxLabelBytes) {
    return Invalid(field, ": ", what, " is longer than ", kMaxLabelBytes, " bytes");
  }
  if (std::ranges::any_of(text, absl::ascii_iscntrl)) {
    return Invalid(field, ": ", what, " holds a control character, such as a line break");
  }
  return absl::OkStatus();
}

// Returns the number of channels, and adds their names to `taken`.
absl::StatusOr<uint32_t> CheckNames(absl::string_view field, const Strings& names, uint32_t count,
                                    int most, std::set<std::string>& taken) {
  if (names.empty()) return count;
  if (names.size() > most) {
    return Invalid(field, ": it has ", names.size(), " names, but may have at most ", most);
  }
  if (count != 0 && std::cmp_not_equal(count, names.size())) {
    return Invalid(field, ": it is ", count, ", but has ", names.size(), " names");
  }
  for (const std::string& name : names) {
    if (absl::StripAsciiWhitespace(name).empty()) return Invalid(field, ": a name is empty");
    LOOPWISE_RETURN_IF_ERROR(CheckText(field, "a name", name));
    if (!taken.insert(name).second) return Invalid(field, ": two channels are called '", name, "'");
  }
  return names.size();
}

}  // namespace

absl::StatusOr<std::shared_ptr<const ChannelNames>> ResolveLabels(v1::LoopConfig& config) {
  if (!config.has_labels()) return nullptr;
  const v1::Labels& labels = config.labels();
  std::set<std::string> taken;
  LOOPWISE_ASSIGN_OR_RETURN(
      const uint32_t outputs,
      CheckNames("outputs", labels.outputs(), config.outputs(), kMaxOutputs, taken));
  LOOPWISE_ASSIGN_OR_RETURN(const uint32_t inputs, CheckNames("inputs", labels.inputs(),
                                                              config.inputs(), kMaxInputs, taken));
  LOOPWISE_ASSIGN_OR_RETURN(const uint32_t disturbances,
                            CheckNames("disturbances", labels.disturbances(), config.disturbances(),
                                       kMaxDisturbances, taken));
  for (const auto& [name, unit] : labels.units()) {
    LOOPWISE_RETURN_IF_ERROR(CheckText("units", "a name", name));
    if (!taken.contains(name)) return Invalid("units: no channel is called '", name, "'");
    LOOPWISE_RETURN_IF_ERROR(CheckText("units", absl::StrCat("the unit of ", name), unit));
  }
  if (!std::isfinite(labels.dt()) || labels.dt() < 0) {
    return Invalid("dt: it is ", labels.dt(), ", but must be a positive number of seconds");
  }
  config.set_outputs(outputs);
  config.set_inputs(inputs);
  config.set_disturbances(disturbances);
  const auto list = [](const Strings& names) {
    return std::vector<std::string>(names.begin(), names.end());
  };
  return std::make_shared<const ChannelNames>(
      ChannelNames{list(labels.outputs()), list(labels.inputs())});
}

}  // namespace loopwise
