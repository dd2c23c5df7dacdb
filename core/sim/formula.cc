#include "core/sim/formula.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/sim/interpreter.h"

namespace loopwise::sim {
namespace {

bool HasOperands(const Instruction& node) { return node.operation > Operation::kConstant; }

}  // namespace

Node Graph::Constant(double value) {
  return Add({.operation = Operation::kConstant, .constant = value});
}

Node Graph::Apply(Operation operation, Node a, Node b) { return Add({operation, {a, b, b}}); }

Node Graph::Call(Function function, Node a, Node b) {
  return Add({Operation::kCall, {a, b, b}, function});
}

Node Graph::Select(Node condition, Node then, Node otherwise) {
  return Add({Operation::kSelect, {condition, then, otherwise}});
}

Node Graph::Add(const Instruction& instruction) {
  const auto [a, b, c] = instruction.operands;
  const auto fixed = [&](Node node) { return nodes_[node].operation == Operation::kConstant; };
  if (HasOperands(instruction) && std::ranges::all_of(instruction.operands, fixed)) {
    const std::array values{nodes_[a].constant, nodes_[b].constant, nodes_[c].constant};
    double value = 0;
    const Instruction on_values{instruction.operation, {0, 1, 2}, instruction.function};
    Interpret({&on_values, 1}, 1, values.data(), &value);
    return Constant(value);
  }
  const auto [found, is_new] =
      known_.try_emplace({static_cast<uint64_t>(instruction.operation), static_cast<uint64_t>(a),
                          static_cast<uint64_t>(b), static_cast<uint64_t>(c),
                          reinterpret_cast<uintptr_t>(instruction.function),
                          std::bit_cast<uint64_t>(instruction.constant)},
                         size());
  if (is_new) nodes_.push_back(instruction);
  return found->second;
}

std::vector<Node> Graph::Substitute(std::span<const Node> results, std::span<const Node> values) {
  const std::vector<bool> needed = Needed(results);
  std::vector<Node> image(values.begin(), values.end());
  image.resize(needed.size());
  for (Node node = variables_; node < std::ssize(needed); ++node) {
    if (!needed[node]) continue;
    Instruction copy = nodes_[node];
    if (HasOperands(copy)) {
      for (Node& operand : copy.operands) operand = image[operand];
    }
    image[node] = Add(copy);
  }
  std::vector<Node> substituted(results.begin(), results.end());
  for (Node& result : substituted) result = image[result];
  return substituted;
}

std::vector<bool> Graph::Needed(std::span<const Node> results) const {
  std::vector<bool> needed(nodes_.size());
  for (const Node result : results) needed[result] = true;
  for (Node node = size(); node-- > 0;) {
    if (!needed[node] || !HasOperands(nodes_[node])) continue;
    for (const Node operand : nodes_[node].operands) needed[operand] = true;
  }
  return needed;
}

Program::Program(const Graph& graph, std::span<const Node> results)
    : variables_(graph.variables()) {
  const std::vector<bool> needed = graph.Needed(results);
  std::vector<int> slot(graph.size());
  for (Node node = 0; node < graph.size(); ++node) {
    if (node < variables_) slot[node] = node;
    if (!needed[node] || graph[node].operation != Operation::kConstant) continue;
    slot[node] = slots();
    constants_.push_back(graph[node].constant);
  }
  for (Node node = 0; node < graph.size(); ++node) {
    if (!needed[node] || !HasOperands(graph[node])) continue;
    slot[node] = slots();
    for (int& operand : steps_.emplace_back(graph[node]).operands) operand = slot[operand];
  }
  for (const Node result : results) results_.push_back(slot[result]);
}

Evaluator::Evaluator(const Program& program, int lanes)
    : program_(program), slots_(program.slots(), 1, lanes) {
  slots_.SetZero();
  int slot = program.variables_;
  for (const double constant : program.constants_) std::fill_n(slots_[slot++], lanes, constant);
}

void Evaluator::Run(double* results) {
  const int lanes = slots_.lanes();
  const int first_step = program_.variables_ + static_cast<int>(program_.constants_.size());
  Interpret(program_.steps_, lanes, slots_[0], slots_[first_step]);
  for (const int slot : program_.results_) {
    // With a constant count, the copy is a few instructions rather than a call.
    if (lanes == 1) {
      *results = *slots_[slot];
    } else {
      std::memcpy(results, slots_[slot], sizeof(double) * kLanes);
    }
    results += lanes;
  }
}

}  // namespace loopwise::sim
