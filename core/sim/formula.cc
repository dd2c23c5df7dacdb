#include "core/sim/formula.h"

#include <algorithm>
#include <bit>

#include "core/math/matrix.h"
#include "core/sim/elementary.h"

namespace loopwise::sim {
namespace {

// Computes one operation in kWidth lanes, from the slots that its operands name.
template <int kWidth>
[[gnu::always_inline]] inline void Compute(const Instruction& step, const double* slots,
                                           double* result) {
  using Lanes = Eigen::Array<double, kWidth, 1>;
  const auto operand = [&](int i) { return Lanes::Map(slots + step.operands[i] * kWidth); };
  const auto a = operand(0);
  const auto b = operand(1);
  auto out = Lanes::Map(result);
  switch (step.operation) {
    case Operation::kAdd:
      out = a + b;
      break;
    case Operation::kSubtract:
      out = a - b;
      break;
    case Operation::kMultiply:
      out = a * b;
      break;
    case Operation::kDivide:
      out = a / b;
      break;
    case Operation::kSquareRoot:
      out = a.sqrt();
      break;
    case Operation::kSine:
      return Sine(a.data(), kWidth, result);
    case Operation::kCosine:
      return Cosine(a.data(), kWidth, result);
    case Operation::kExp:
      return Exp(a.data(), kWidth, result);
    case Operation::kSelect:
      out = (a != 0).select(b, operand(2));
      break;
    case Operation::kCall:
      for (int lane = 0; lane < kWidth; ++lane) out[lane] = step.function(a[lane], b[lane]);
      break;
    case Operation::kVariable:
    case Operation::kConstant:
      break;
  }
}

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
    Compute<1>({instruction.operation, {0, 1, 2}, instruction.function}, values.data(), &value);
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
  slots_.lanes() == 1 ? RunLanes<1>(results) : RunLanes<kLanes>(results);
}

template <int kWidth>
void Evaluator::RunLanes(double* results) {
  double* const slots = slots_[0];
  double* next = slots + (program_.variables_ + program_.constants_.size()) * kWidth;
  for (const Instruction& step : program_.steps_) {
    Compute<kWidth>(step, slots, next);
    next += kWidth;
  }
  using Lanes = Eigen::Array<double, kWidth, 1>;
  for (const int slot : program_.results_) {
    Lanes::Map(results) = Lanes::Map(slots + slot * kWidth);
    results += kWidth;
  }
}

}  // namespace loopwise::sim
