// The values that an input can take: a relay's 0 and 1, or a burner's 0 and 3.5 to 24.
#pragma once

#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace loopwise {

inline constexpr int kMaxPieces = 1024;
inline constexpr int kMaxDwell = 1'000'000;

// A range, or a single value if low == high.
struct Piece {
  double low = 0;
  double high = 0;
  int dwell = 0;  // the fewest steps to stay once it is entered; 0 and 1 both bind nothing
};

// Once resolved they are sorted and apart. With no piece, every value is allowed.
using Pieces = std::vector<Piece>;

// Checks and sorts them. `input` names their input in an error.
absl::Status Resolve(Pieces& pieces, absl::string_view input);

// The index of the piece that is nearest to `u`; of two, the lower. There is at least one piece.
int NearestPiece(const Pieces& pieces, double u);
// The allowed value that is nearest to `u`.
double Nearest(const Pieces& pieces, double u);
// The least allowed value ≥ u, or +∞; and the greatest ≤ u, or −∞.
double AtOrAbove(const Pieces& pieces, double u);
double AtOrBelow(const Pieces& pieces, double u);

}  // namespace loopwise
