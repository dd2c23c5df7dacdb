// Arithmetic on named values, as a graph of operations, and its evaluation in 1 or kLanes lanes.
//
// A program is a straight line of operations: it has no loop, no jump and no memory but its own
// slots. Each lane is computed alone, so a run gets the same bits in any lane of any batch.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "core/sim/series.h"

namespace loopwise::sim {

// An index into a graph. A node's operands come before it.
using Node = int;

enum class Operation : uint8_t {
  kVariable,
  kConstant,
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kSquareRoot,
  kSine,
  kCosine,
  kExp,
  kSelect,  // the second operand where the first is not 0, and else the third
  kCall,    // a function of the first two operands
};

using Function = double (*)(double, double);

struct Instruction {
  Operation operation = Operation::kVariable;
  std::array<Node, 3> operands{};
  Function function = nullptr;
  double constant = 0;
};

// An operation on constants becomes a constant, and one that is there already is not added again.
class Graph {
 public:
  // Nodes 0 … variables − 1 are the variables.
  explicit Graph(int variables) : variables_(variables), nodes_(variables) {}

  int variables() const { return variables_; }
  int size() const { return static_cast<int>(nodes_.size()); }
  const Instruction& operator[](Node node) const { return nodes_[node]; }

  Node Constant(double value);
  // An operation of one operand takes it twice.
  Node Apply(Operation operation, Node a, Node b);
  Node Call(Function function, Node a, Node b);
  Node Select(Node condition, Node then, Node otherwise);

  // The nodes that compute `results` with each variable i replaced by `values[i]`.
  std::vector<Node> Substitute(std::span<const Node> results, std::span<const Node> values);
  // For each node, whether any of `results` depends on it.
  std::vector<bool> Needed(std::span<const Node> results) const;

 private:
  Node Add(const Instruction& instruction);

  int variables_;
  std::vector<Instruction> nodes_;
  std::map<std::array<uint64_t, 6>, Node> known_;
};

// The part of a graph that some results need.
class Program {
 public:
  Program() = default;
  Program(const Graph& graph, std::span<const Node> results);

  bool empty() const { return results_.empty(); }
  int slots() const { return variables_ + static_cast<int>(constants_.size() + steps_.size()); }

 private:
  friend class Evaluator;

  // The slots hold the variables, the constants, and then each step's value. Operands are slots.
  int variables_ = 0;
  std::vector<double> constants_;
  std::vector<Instruction> steps_;
  std::vector<int> results_;
};

// A program's working memory. Value i of lane l lies at i · lanes + l.
class Evaluator {
 public:
  // The program outlives the evaluator.
  Evaluator(const Program& program, int lanes);

  // Where to write the variables from `first` on. They are 0 at first, and Run leaves them alone.
  double* variables(int first = 0) { return slots_[first]; }
  void Run(double* results);

 private:
  const Program& program_;
  Series slots_;
};

}  // namespace loopwise::sim
