#include "core/control/actuator_rules.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace loopwise {

bool ActuatorRules::AnyIn(const Problem& problem) {
  return !std::ranges::all_of(problem.allowed, &Pieces::empty) ||
         (problem.du_min.array() > 0).any();
}

ActuatorRules::ActuatorRules(const Problem& problem) {
  for (int j = 0; j < problem.inputs; ++j) {
    const Pieces& pieces = problem.allowed[j];
    const int piece = pieces.empty() ? 0 : NearestPiece(pieces, problem.u0[j]);
    inputs_.push_back({.pieces = pieces, .du_min = problem.du_min[j], .applied_piece = piece});
    states_.push_back({.piece = piece, .sent = problem.u0[j]});
  }
}

// A dwell begins when an action enters a piece, and again when the actuator is seen to. So it holds
// for an actuator that answers late, and for one that something else has switched.
void ActuatorRules::Follow(size_t j, double sent, double applied, int64_t steps) {
  Input& input = inputs_[j];
  InputState& state = states_[j];
  state.sent = sent;
  if (input.pieces.empty()) return;
  const int applied_piece = NearestPiece(input.pieces, applied);
  const bool switched = std::exchange(input.applied_piece, applied_piece) != applied_piece;
  const int piece = switched ? applied_piece : NearestPiece(input.pieces, sent);
  if (switched || piece != state.piece) {
    state.piece = piece;
    state.dwell_left = input.pieces[piece].dwell;
    steps = 1;  // it is not known when, in a gap, the switch came
  }
  state.dwell_left = static_cast<int>(std::max<int64_t>(state.dwell_left - steps, 0));
}

Interval ActuatorRules::Reach(size_t j, Interval box, double previous,
                              const Interval& bounds) const {
  const auto& [pieces, du_min, applied_piece] = inputs_[j];
  if (pieces.empty()) return box;
  // An edge of the box that lies in a gap moves inwards, unless that leaves no move worth making.
  const double from = Nearest(pieces, std::clamp(previous, bounds.low, bounds.high));
  const double top = AtOrBelow(pieces, box.high);
  const double bottom = AtOrAbove(pieces, box.low);
  box.high = top > from && top >= from + du_min ? top : AtOrAbove(pieces, box.high);
  box.low = bottom < from && bottom <= from - du_min ? bottom : AtOrBelow(pieces, box.low);
  return box;
}

Interval ActuatorRules::Dwell(size_t j, const Interval& box, const Interval& bounds) const {
  if (states_[j].dwell_left == 0) return box;
  const Piece& piece = inputs_[j].pieces[states_[j].piece];
  const auto narrow = [&](double edge) {
    return std::clamp(std::clamp(edge, piece.low, piece.high), bounds.low, bounds.high);
  };
  return {narrow(box.low), narrow(box.high)};
}

double ActuatorRules::DropSmallMove(size_t j, double u, const Interval& box) const {
  const double sent = states_[j].sent;
  const bool small = u > sent - inputs_[j].du_min && u < sent + inputs_[j].du_min;
  return small && box.Holds(sent) && Round(j, sent) == sent ? sent : u;
}

double ActuatorRules::Enforce(size_t j, double wanted, double previous, const Limits& limits) {
  const Interval bounds{limits.u_min[j], limits.u_max[j]};
  Follow(j, previous, previous, 1);
  const Interval rate{std::max(previous - limits.du_max[j], bounds.low),
                      std::min(previous + limits.du_max[j], bounds.high)};
  const Interval box = Dwell(j, Reach(j, rate, previous, bounds), bounds);
  return DropSmallMove(j, Round(j, std::clamp(wanted, box.low, box.high)), box);
}

void ActuatorRules::Archive(StateArchive& archive) {
  for (size_t j = 0; j < inputs_.size(); ++j) {
    if (!has_pieces(j)) continue;
    const int64_t last = std::ssize(inputs_[j].pieces) - 1;
    archive.Integer("piece", states_[j].piece, 0, last);
    archive.Integer("applied_piece", inputs_[j].applied_piece, 0, last);
    archive.Integer("dwell_left", states_[j].dwell_left, 0, kMaxDwell);
  }
}

size_t ActuatorRules::Bytes() const {
  size_t bytes = sizeof(*this) + inputs_.size() * (sizeof(Input) + sizeof(InputState));
  // The problem has a copy of the pieces.
  for (const Input& input : inputs_) bytes += 2 * sizeof(Piece) * input.pieces.size();
  return bytes;
}

}  // namespace loopwise
