#include "server/jobs/expression.h"

#include <muParser.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "core/status.h"
#include "server/jobs/limits.h"
#include "server/text.h"

namespace loopwise::jobs {
namespace {

using sim::Node;
using sim::Operation;

constexpr size_t kQuotedBytes = 24;  // of the text at a mistake

struct NamedFunction {
  const char* name;
  int arguments;
  sim::Function function;  // null if it is an operation of its own
  Operation operation = Operation::kCall;
};

constexpr std::array<NamedFunction, 20> kFunctions{{
    {"abs", 1, [](double x, double) { return std::abs(x); }},
    {"sign", 1, [](double x, double) { return x > 0   ? 1
                                              : x < 0 ? -1
                                                      : x; }},
    {"sqrt", 1, nullptr, Operation::kSquareRoot},
    {"exp", 1, nullptr, Operation::kExp},
    {"log", 1, [](double x, double) { return std::log(x); }},
    {"log10", 1, [](double x, double) { return std::log10(x); }},
    {"sin", 1, nullptr, Operation::kSine},
    {"cos", 1, nullptr, Operation::kCosine},
    {"tan", 1, [](double x, double) { return std::tan(x); }},
    {"asin", 1, [](double x, double) { return std::asin(x); }},
    {"acos", 1, [](double x, double) { return std::acos(x); }},
    {"atan", 1, [](double x, double) { return std::atan(x); }},
    {"atan2", 2, [](double y, double x) { return std::atan2(y, x); }},
    {"sinh", 1, [](double x, double) { return std::sinh(x); }},
    {"cosh", 1, [](double x, double) { return std::cosh(x); }},
    {"tanh", 1, [](double x, double) { return std::tanh(x); }},
    {"floor", 1, [](double x, double) { return std::floor(x); }},
    {"ceil", 1, [](double x, double) { return std::ceil(x); }},
    // A NaN on either side is passed on, as in arithmetic.
    {"min", 2, [](double a, double b) { return std::isnan(b) ? b : std::min(a, b); }},
    {"max", 2, [](double a, double b) { return std::isnan(b) ? b : std::max(a, b); }},
}};

// The parser knows each function by a placeholder, which carries its entry of that table.
void DefineFunctions(mu::Parser& parser) {
  parser.ClearFun();
  parser.ClearConst();
  for (const NamedFunction& entry : kFunctions) {
    void* const tag = const_cast<NamedFunction*>(&entry);
    if (entry.arguments == 1) {
      parser.DefineFunUserData(entry.name, +[](void*, double) { return 0.0; }, tag);
    } else {
      parser.DefineFunUserData(entry.name, +[](void*, double, double) { return 0.0; }, tag);
    }
  }
}

Node Power(sim::Graph& graph, Node base, Node exponent) {
  const double n = graph[exponent].operation == Operation::kConstant ? graph[exponent].constant : 0;
  if (n != 2 && n != 3 && n != 4) {
    return graph.Call([](double a, double b) { return std::pow(a, b); }, base, exponent);
  }
  const Node square = graph.Apply(Operation::kMultiply, base, base);
  return n == 2 ? square : graph.Apply(Operation::kMultiply, square, n == 3 ? base : square);
}

// Nothing if `code` is not an operator on two values.
std::optional<Node> Combine(sim::Graph& graph, mu::ECmdCode code, Node left, Node right) {
  const auto call = [&](sim::Function function) { return graph.Call(function, left, right); };
  switch (code) {
    case mu::cmADD:
      return graph.Apply(Operation::kAdd, left, right);
    case mu::cmSUB:
      return graph.Apply(Operation::kSubtract, left, right);
    case mu::cmMUL:
      return graph.Apply(Operation::kMultiply, left, right);
    case mu::cmDIV:
      return graph.Apply(Operation::kDivide, left, right);
    case mu::cmPOW:
      return Power(graph, left, right);
    case mu::cmLT:
      return call([](double a, double b) -> double { return a < b; });
    case mu::cmLE:
      return call([](double a, double b) -> double { return a <= b; });
    case mu::cmGT:
      return call([](double a, double b) -> double { return a > b; });
    case mu::cmGE:
      return call([](double a, double b) -> double { return a >= b; });
    case mu::cmEQ:
      return call([](double a, double b) -> double { return a == b; });
    case mu::cmNEQ:
      return call([](double a, double b) -> double { return a != b; });
    case mu::cmLAND:
      return call([](double a, double b) -> double { return a != 0 && b != 0; });
    case mu::cmLOR:
      return call([](double a, double b) -> double { return a != 0 || b != 0; });
    default:
      return std::nullopt;
  }
}

// Follows the parser's postfix code with a stack of nodes. Each variable's value is its node.
absl::StatusOr<Node> Translate(const mu::ParserByteCode& code, sim::Graph& graph) {
  std::vector<Node> stack;
  bool complete = true;
  const auto pop = [&] {
    complete = complete && !stack.empty();
    if (!complete) return 0;
    const Node top = stack.back();
    stack.pop_back();
    return top;
  };
  for (const mu::SToken* token = code.GetBase(); token->Cmd != mu::cmEND; ++token) {
    if (token->Cmd == mu::cmIF || token->Cmd == mu::cmELSE) continue;  // both sides are computed
    if (token->Cmd == mu::cmVAL) {
      stack.push_back(graph.Constant(token->Val.data2));
    } else if (token->Cmd == mu::cmVAR) {
      stack.push_back(static_cast<Node>(*token->Val.ptr));
    } else if (token->Cmd == mu::cmENDIF) {
      const Node otherwise = pop();
      const Node then = pop();
      stack.push_back(graph.Select(pop(), then, otherwise));
    } else if (token->Cmd == mu::cmFUNC && token->Fun.cb._pUserData == nullptr) {
      const Node sign = graph.Constant(token->Fun.cb.call_fun<1>(1.0));  // a leading + or −
      stack.push_back(graph.Apply(Operation::kMultiply, sign, pop()));
    } else if (token->Cmd == mu::cmFUNC) {
      const auto& entry = *static_cast<const NamedFunction*>(token->Fun.cb._pUserData);
      const Node last = pop();
      const Node first = entry.arguments == 2 ? pop() : last;
      stack.push_back(entry.function == nullptr ? graph.Apply(entry.operation, last, last)
                                                : graph.Call(entry.function, first, last));
    } else {
      const Node right = pop();
      const std::optional<Node> result = Combine(graph, token->Cmd, pop(), right);
      if (!result) return Invalid("it can only compute, and so cannot assign; to compare, use ==");
      stack.push_back(*result);
    }
  }
  if (complete && stack.size() == 1) return stack.back();
  return Invalid("it must be one value; a comma only separates a function's arguments");
}

// Where `name` first stands as a whole word.
size_t PlaceOf(const std::string& name, const std::string& text) {
  size_t at = text.find(name);
  while (at != std::string::npos &&
         ((at > 0 && IsNameCharacter(text[at - 1])) || IsNameCharacter(text[at + name.size()]))) {
    at = text.find(name, at + 1);
  }
  return at;
}

std::string CauseOf(const mu::ParserError& error) {
  switch (error.GetCode()) {
    case mu::ecUNEXPECTED_EOF:
    case mu::ecEMPTY_EXPRESSION:
      return "a value is missing";
    case mu::ecMISSING_PARENS:
      return "a bracket is not closed";
    case mu::ecUNEXPECTED_PARENS:
      return "this bracket is out of place, or follows a name that is not a function";
    case mu::ecUNEXPECTED_VAL:
    case mu::ecUNEXPECTED_VAR:
    case mu::ecUNEXPECTED_FUN:
      return "an operator is missing";
    case mu::ecTOO_MANY_PARAMS:
    case mu::ecTOO_FEW_PARAMS:
      return absl::StrCat(error.GetToken(), " has the wrong number of arguments");
    case mu::ecUNEXPECTED_ARG:
    case mu::ecUNEXPECTED_ARG_SEP:
      return "a comma only separates a function's arguments";
    case mu::ecMISSING_ELSE_CLAUSE:
    case mu::ecMISPLACED_COLON:
      return "a choice is written as condition ? a : b";
    default:
      return "something is out of place";
  }
}

}  // namespace

bool IsNameCharacter(char c) { return absl::ascii_isalnum(c) || c == '_'; }

absl::StatusOr<Node> ReadExpression(absl::string_view field, const std::string& text,
                                    LookUp look_up, sim::Graph& graph) {
  const auto mistake = [&](size_t at, absl::string_view cause) {
    if (at == std::string::npos) return Invalid(field, ": ", cause);
    if (at >= text.size()) return Invalid(field, ": at its end, ", cause);
    return Invalid(field, ": at character ", at + 1, " (\"",
                   Shortened(absl::string_view(text).substr(at), kQuotedBytes), "\"), ", cause);
  };
  if (text.size() > kMaxExpressionBytes) {
    return Invalid(field, ": it has ", text.size(), " bytes, but the limit is ",
                   kMaxExpressionBytes);
  }
  const auto foreign = std::ranges::find_if(
      text, [](char c) { return c == '"' || !(absl::ascii_isgraph(c) || absl::ascii_isspace(c)); });
  if (foreign != text.end()) {
    return mistake(foreign - text.begin(), "only ASCII names, numbers and operators may stand");
  }
  try {
    mu::Parser parser;
    parser.EnableOptimizer(false);  // it would reorder the arithmetic
    DefineFunctions(parser);
    parser.SetExpr(absl::StrReplaceAll(text, {{"**", "^ "}}));
    std::map<std::string, double> nodes;
    for (const auto& [name, unused] : parser.GetUsedVar()) nodes[name] = 0;
    for (auto& [name, value] : nodes) {
      LOOPWISE_ASSIGN_OR_RETURN(const std::optional<Node> node, look_up(name));
      if (!node) {
        return mistake(PlaceOf(name, text),
                       absl::StrCat(name, " is not a state, input, disturbance or parameter"));
      }
      value = *node;
      parser.DefineVar(name, &value);
    }
    parser.Eval();  // the first evaluation makes the code
    const absl::StatusOr<Node> node = Translate(parser.GetByteCode(), graph);
    return node.ok() ? node : Within(absl::StrCat(field, ": "), node.status());
  } catch (const mu::ParserError& error) {
    return mistake(error.GetPos(), CauseOf(error));
  }
}

}  // namespace loopwise::jobs
