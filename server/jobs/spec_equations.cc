#include "server/jobs/spec_equations.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "core/status.h"
#include "server/jobs/expression.h"
#include "server/jobs/limits.h"
#include "server/jobs/spec_values.h"
#include "server/text.h"

namespace loopwise::jobs {
namespace {

using sim::Node;

constexpr size_t kMaxNameBytes = 64;

class EquationReader {
 public:
  explicit EquationReader(const v1::Plant& plant)
      : plant_(plant),
        source_(plant.nonlinear()),
        variables_{source_.states_size(), source_.inputs_size(), plant.disturbances_size()},
        graph_(variables_.count()) {}

  absl::StatusOr<std::shared_ptr<const sim::Equations>> Read() {
    LOOPWISE_RETURN_IF_ERROR(DeclareAll());
    for (const v1::Equation& parameter : plant_.parameters()) {
      LOOPWISE_RETURN_IF_ERROR(Find(parameter.name()).status());
    }
    std::vector<Node> right_sides;
    for (const v1::Equation& state : source_.states()) {
      LOOPWISE_ASSIGN_OR_RETURN(right_sides.emplace_back(),
                                Parse("states." + state.name(), state.expression()));
    }
    std::vector<Node> outputs;
    for (const v1::Equation& output : source_.outputs()) {
      const std::string field = absl::StrCat("outputs[", outputs.size(), "]");
      const std::string& text = output.expression().empty() ? output.name() : output.expression();
      LOOPWISE_ASSIGN_OR_RETURN(outputs.emplace_back(), ParseWithoutInputs(field, text));
    }
    for (Node x = 0; source_.outputs().empty() && x < variables_.states; ++x) outputs.push_back(x);
    std::optional<Node> until;
    if (!source_.until().empty()) {
      LOOPWISE_ASSIGN_OR_RETURN(until, ParseWithoutInputs("until", source_.until()));
    }
    const int substeps = source_.has_substeps() ? static_cast<int>(source_.substeps()) : 1;
    const int most = kMaxStepOperations / graph_.size();
    LOOPWISE_RETURN_IF_ERROR(CheckRange("substeps", substeps, 1, most));
    return std::make_shared<const sim::Equations>(std::move(graph_), variables_, right_sides,
                                                  outputs, until, source_.sample_time(), substeps);
  }

 private:
  struct Name {
    std::optional<Node> node;
    const v1::Equation* parameter = nullptr;
    bool being_read = false;
  };

  absl::Status Declare(absl::string_view list, const std::string& name, Name meaning) {
    if (name.empty() || name.size() > kMaxNameBytes || absl::ascii_isdigit(name[0]) ||
        !std::ranges::all_of(name, IsNameCharacter)) {
      return Invalid(list, ": \"", Shortened(name, kMaxNameBytes), "\" is not a name: up to ",
                     kMaxNameBytes, " ASCII letters, digits and _, not starting with a digit");
    }
    if (names_.emplace(name, meaning).second) return absl::OkStatus();
    return Invalid(list, ": the name ", name, " is taken");
  }

  absl::Status DeclareAll() {
    Node next = 0;
    for (const v1::Equation& state : source_.states()) {
      LOOPWISE_RETURN_IF_ERROR(Declare("states", state.name(), {next++}));
    }
    for (const std::string& input : source_.inputs()) {
      LOOPWISE_RETURN_IF_ERROR(Declare("inputs", input, {next++}));
    }
    for (const v1::Signal& disturbance : plant_.disturbances()) {
      LOOPWISE_RETURN_IF_ERROR(Declare("disturbances", disturbance.name(), {next++}));
    }
    for (const v1::Equation& parameter : plant_.parameters()) {
      LOOPWISE_RETURN_IF_ERROR(Declare("parameters", parameter.name(), {.parameter = &parameter}));
    }
    // The user's own names outrank these.
    names_.emplace("t", Name{variables_.time()});
    names_.emplace("pi", Name{graph_.Constant(std::numbers::pi)});
    return absl::OkStatus();
  }

  // A parameter is read when it is first wanted, so their order does not matter.
  absl::StatusOr<std::optional<Node>> Find(const std::string& name) {
    const auto found = names_.find(name);
    if (found == names_.end()) return std::optional<Node>();
    Name& meaning = found->second;
    if (meaning.node) return meaning.node;
    const std::string field = "parameters." + name;
    if (std::exchange(meaning.being_read, true)) return Invalid(field, ": it depends on itself");
    LOOPWISE_ASSIGN_OR_RETURN(meaning.node, Parse(field, meaning.parameter->expression()));
    return meaning.node;
  }

  absl::StatusOr<Node> Parse(absl::string_view field, const std::string& text) {
    bytes_ += text.size();
    const auto look_up = [this](const std::string& name) { return Find(name); };
    LOOPWISE_ASSIGN_OR_RETURN(const Node node, ReadExpression(field, text, look_up, graph_));
    if (bytes_ > kMaxEquationBytes) {
      return Invalid(field, ": the plant's equations have over ", kMaxEquationBytes, " bytes");
    }
    if (std::isfinite(graph_[node].constant)) return node;
    return Invalid(field, ": it comes to ", graph_[node].constant);
  }

  absl::StatusOr<Node> ParseWithoutInputs(absl::string_view field, const std::string& text) {
    LOOPWISE_ASSIGN_OR_RETURN(const Node node, Parse(field, text));
    const std::vector<bool> needed = graph_.Needed(std::array{node});
    for (int j = 0; j < variables_.inputs; ++j) {
      if (!needed[variables_.first_input() + j]) continue;
      return Invalid(field, ": it depends on the input ", source_.inputs(j),
                     ", but is worked out before the action is chosen");
    }
    return node;
  }

  const v1::Plant& plant_;
  const v1::NonlinearPlant& source_;
  sim::Variables variables_;
  sim::Graph graph_;
  std::map<std::string, Name> names_;
  size_t bytes_ = 0;
};

}  // namespace

absl::StatusOr<std::shared_ptr<const sim::Equations>> ReadEquations(const v1::Plant& plant) {
  const v1::NonlinearPlant& source = plant.nonlinear();
  const auto count = [](const char* list, int size, int least, int most) {
    return CheckRange(absl::StrCat(list, " (their number)"), size, least, most);
  };
  LOOPWISE_RETURN_IF_ERROR(count("states", source.states_size(), 1, kMaxPlantSize));
  LOOPWISE_RETURN_IF_ERROR(count("inputs", source.inputs_size(), 1, kMaxPlantSize));
  LOOPWISE_RETURN_IF_ERROR(count("outputs", source.outputs_size(), 0, kMaxPlantSize));
  LOOPWISE_RETURN_IF_ERROR(count("disturbances", plant.disturbances_size(), 0, kMaxPlantSize));
  LOOPWISE_RETURN_IF_ERROR(count("parameters", plant.parameters_size(), 0, kMaxParameters));
  if (source.has_sample_time()) {
    LOOPWISE_RETURN_IF_ERROR(
        CheckRange("sample_time", source.sample_time(), 1 / kMaxValue, kMaxValue));
  } else if (source.has_substeps()) {
    return Invalid("substeps: it needs a sample_time; without one the plant is discrete");
  }
  return EquationReader(plant).Read();
}

}  // namespace loopwise::jobs
