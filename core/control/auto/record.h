// The steps that models are fitted to: a bounded run of rows, oldest first.
//
// A row holds a reading and the drives that led to it, in the terms of units.h. When the record is
// full it drops the page of rows that a newer page best stands in for. So a long calm erases
// nothing, and each operating point that was visited keeps its rows.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "core/archive.h"
#include "core/control/auto/sizes.h"
#include "core/math/matrix.h"

namespace loopwise::adaptive {

using Sample = Eigen::Ref<const Vector>;  // a reading, then the drives that led to it

// How a row stands to the one before. The values are stored.
enum class Link : uint8_t {
  kFollows,    // one step later
  kUnlearned,  // likewise, but it only carries the filters along: it was guessed, or is outdated
  kRest,       // an episode starts here
  kCut,        // the rows before it are missing
  kHeld,       // one step later, but the sensor has not reported; only in reports.h's copy
};

inline bool Restarts(Link link) { return link == Link::kRest || link == Link::kCut; }

// A step of the load: its variance over that of the noise, and for how many rows that has held.
struct Jump {
  double variance = 0;
  int rows = 0;
};

class Record {
 public:
  explicit Record(const Sizes& sizes) : Record(sizes, sizes.capacity()) {}
  // A copy with no room to spare.
  Record Snapshot() const;

  const Sizes& sizes() const { return sizes_; }
  int rows() const { return rows_; }
  auto samples() const { return samples_.leftCols(rows_); }
  auto readings() const { return samples().topRows(sizes_.outputs); }
  auto inputs() const { return samples().middleRows(sizes_.outputs, sizes_.inputs); }
  Link link(int t) const { return links_[t]; }
  // The variance by which the load may have jumped at row t, over that of the noise.
  double jump(int t) const { return jumps_[t]; }
  bool HasJumps() const { return jumps_.head(rows_).any(); }
  // 1 for each row that is learned from, and else 0.
  Vector Learned() const;
  // The rows at which episodes start.
  std::vector<int> Starts() const;

  // It allocates nothing, given a call of MakeRoom after each step.
  void Append(const Sample& sample, Link link);
  void MakeRoom();
  // Both of those, for rows that do not come live.
  void Add(const Sample& sample, Link link);
  // Gives the newest row this reading, and lets it be learned from.
  void Amend(const Sample& reading);
  // Gives row t this guess for a reading.
  void Hold(int t, const Sample& guess) {
    samples_.col(t).head(guess.size()) = guess;
    links_[t] = Link::kHeld;
  }
  // Raises the jump of the newest rows.
  void MarkJump(const Jump& jump);
  // The next row will not follow the last.
  void Interrupt() { interrupted_ = true; }
  bool interrupted() const { return interrupted_; }
  // Keeps the last `count` rows, and enough before them to start the filters.
  void KeepLast(int count);
  void DropLast(int count) { rows_ -= std::min(count, rows_); }

  // For a durable section.
  void Archive(StateArchive& archive);
  size_t Bytes() const { return sizeof(double) * (samples_.size() + 2 * jumps_.size()); }

 private:
  Record(const Sizes& sizes, int capacity);
  void Erase(int first, int count);

  Sizes sizes_;
  Matrix samples_;  // a column per row of the record
  Vector jumps_;
  std::vector<Link> links_;
  int rows_ = 0;
  bool interrupted_ = false;
};

}  // namespace loopwise::adaptive
