#include "core/control/allowed.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "core/control/problem.h"
#include "core/math/infinity.h"
#include "core/status.h"

namespace loopwise {
namespace {

std::string Text(const Piece& piece) {
  if (piece.low == piece.high || (std::isnan(piece.low) && std::isnan(piece.high))) {
    return absl::StrCat(piece.low);
  }
  return absl::StrCat("(", piece.low, ", ", piece.high, ")");
}

}  // namespace

absl::Status Resolve(Pieces& pieces, absl::string_view input) {
  if (pieces.size() > kMaxPieces) {
    return Invalid("allowed: ", input, " has ", pieces.size(), " pieces, but may have at most ",
                   kMaxPieces);
  }
  for (const Piece& piece : pieces) {
    if (!(std::abs(piece.low) <= kMaxMagnitude && std::abs(piece.high) <= kMaxMagnitude)) {
      return Invalid("allowed: ", input, " has ", Text(piece), ", which is not finite, or absurd");
    }
    if (piece.low > piece.high) {
      return Invalid("allowed: ", input, " has the range ", Text(piece),
                     ", whose ends are crossed");
    }
    if (piece.dwell < 0 || piece.dwell > kMaxDwell) {
      return Invalid("dwell: it is ", piece.dwell, " for ", input, ", but must be from 0 to ",
                     kMaxDwell);
    }
    if (piece.dwell > 1 && pieces.size() == 1) {
      return Invalid("dwell: `allowed` gives ", input, " only one piece, which it can never leave");
    }
  }
  std::ranges::sort(pieces, {}, &Piece::low);
  for (size_t k = 1; k < pieces.size(); ++k) {
    if (pieces[k].low > pieces[k - 1].high) continue;
    return Invalid("allowed: ", input, " has ", Text(pieces[k - 1]), " and ", Text(pieces[k]),
                   ", which overlap");
  }
  return absl::OkStatus();
}

int NearestPiece(const Pieces& pieces, double u) {
  auto above = std::ranges::lower_bound(pieces, u, {}, &Piece::high);
  if (above == pieces.end() || (above != pieces.begin() && u - above[-1].high <= above->low - u)) {
    --above;
  }
  return static_cast<int>(above - pieces.begin());
}

double Nearest(const Pieces& pieces, double u) {
  if (pieces.empty()) return u;
  const Piece& piece = pieces[NearestPiece(pieces, u)];
  return std::clamp(u, piece.low, piece.high);
}

double AtOrAbove(const Pieces& pieces, double u) {
  if (pieces.empty()) return u;
  const auto piece = std::ranges::lower_bound(pieces, u, {}, &Piece::high);
  return piece == pieces.end() ? kInfinity : std::max(u, piece->low);
}

double AtOrBelow(const Pieces& pieces, double u) {
  if (pieces.empty()) return u;
  const auto after = std::ranges::upper_bound(pieces, u, {}, &Piece::low);
  return after == pieces.begin() ? -kInfinity : std::min(u, after[-1].high);
}

}  // namespace loopwise
