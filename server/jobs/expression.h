// Reads one expression into a graph of operations.
//
// muparser checks the syntax and orders the operations. Its own evaluator is not used in runs, as
// it takes one run at a time. Only arithmetic and the functions listed in expression.cc can enter a
// graph, so an expression can do nothing but compute.
#pragma once

#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/sim/formula.h"

namespace loopwise::jobs {

// The node that a name stands for, or nothing if it is unknown.
using LookUp = absl::FunctionRef<absl::StatusOr<std::optional<sim::Node>>(const std::string&)>;

// An error starts with `field`, and gives the place of the mistake. Those of `look_up` pass
// through.
absl::StatusOr<sim::Node> ReadExpression(absl::string_view field, const std::string& text,
                                         LookUp look_up, sim::Graph& graph);

// Whether `c` may stand in a name.
bool IsNameCharacter(char c);

}  // namespace loopwise::jobs
