#include "core/control/auto/record.h"

#include <algorithm>

#include "core/check.h"

namespace loopwise::adaptive {

Record::Record(const Sizes& sizes, int capacity)
    : sizes_(sizes), samples_(sizes.block(), capacity), jumps_(capacity), links_(capacity) {}

Record Record::Snapshot() const {
  Record copy(sizes_, rows_);
  copy.samples_ = samples();
  copy.jumps_ = jumps_.head(rows_);
  std::copy_n(links_.begin(), rows_, copy.links_.begin());
  copy.rows_ = rows_;
  return copy;
}

Vector Record::Learned() const {
  return Vector::NullaryExpr(rows_, [&](Eigen::Index t) { return links_[t] == Link::kFollows; });
}

std::vector<int> Record::Starts() const {
  std::vector<int> starts;
  for (int t = 0; t < rows_; ++t) {
    if (links_[t] == Link::kRest) starts.push_back(t);
  }
  return starts;
}

void Record::Append(const Sample& sample, Link link) {
  Expect(rows_ < samples_.cols(), "the record has room for a step");
  samples_.col(rows_) = sample;
  jumps_[rows_] = 0;
  links_[rows_] = (interrupted_ || rows_ == 0) && link != Link::kRest ? Link::kCut : link;
  ++rows_;
  interrupted_ = false;
}

void Record::Add(const Sample& sample, Link link) {
  Append(sample, link);
  MakeRoom();
}

void Record::Amend(const Sample& reading) {
  if (rows_ == 0 || interrupted_ || link(rows_ - 1) != Link::kUnlearned) return;
  samples_.col(rows_ - 1).head(reading.size()) = reading;
  links_[rows_ - 1] = Link::kFollows;
}

void Record::MarkJump(const Jump& jump) {
  auto marked = jumps_.head(rows_).tail(std::min(jump.rows, rows_));
  marked = marked.cwiseMax(jump.variance);
}

void Record::MakeRoom() {
  if (rows_ + kLongestBridge < samples_.cols()) return;
  // A page's outline is the least and the greatest value of each channel, and how roughly it moved.
  const int page = sizes_.page();
  const int pages = rows_ / page;
  const int block = sizes_.block();
  Matrix outlines(3 * block, pages);
  for (int k = 0; k < pages; ++k) {
    const auto rows = samples_.middleCols(k * page, page);
    const auto bends =
        rows.rightCols(page - 2) - 2 * rows.middleCols(1, page - 2) + rows.leftCols(page - 2);
    outlines.col(k) << rows.rowwise().minCoeff(), rows.rowwise().maxCoeff(),
        bends.cwiseAbs().rowwise().maxCoeff();
  }
  const Vector range = outlines.middleRows(block, block).rowwise().maxCoeff() -
                       outlines.topRows(block).rowwise().minCoeff();
  Vector scale(3 * block);
  scale << range, range, outlines.bottomRows(block).rowwise().maxCoeff();
  outlines =
      scale.cwiseMax(std::numeric_limits<double>::min()).cwiseInverse().asDiagonal() * outlines;
  Vector novelty(pages - kNewestPages);
  for (int k = 0; k < novelty.size(); ++k) {
    novelty[k] = (outlines.rightCols(pages - k - 1).colwise() - outlines.col(k))
                     .colwise()
                     .squaredNorm()
                     .minCoeff();
  }
  const auto spare = static_cast<int>(std::ranges::min_element(novelty) - novelty.begin());
  Erase(spare * page, page);
  // The filters cannot know the state that the plant was in at the cut.
  if (link(spare * page) != Link::kCut) return;
  for (int t = 1; t <= kWarmUpRows + sizes_.delay; ++t) {
    if (link(spare * page + t) == Link::kFollows) links_[spare * page + t] = Link::kUnlearned;
  }
}

void Record::Erase(int first, int count) {
  if (count == 0) return;
  rows_ -= count;
  for (int t = first; t < rows_; ++t) {
    samples_.col(t) = samples_.col(t + count);
    jumps_[t] = jumps_[t + count];
    links_[t] = links_[t + count];
  }
  if (first < rows_ && link(first) != Link::kRest) links_[first] = Link::kCut;
}

void Record::KeepLast(int count) {
  count = std::min(count, rows_);
  const int lead = std::min(rows_ - count, sizes_.max_delay() + kWarmUpRows);
  Erase(0, rows_ - count - lead);
  std::replace(links_.begin(), links_.begin() + lead, Link::kFollows, Link::kUnlearned);
}

// A stored row is its sample, its link and its jump.
void Record::Archive(StateArchive& archive) {
  const int block = sizes_.block();
  RowMajorMatrix table(rows_, block + 2);
  for (int t = 0; t < rows_; ++t)
    table.row(t) << samples_.col(t).transpose(), static_cast<double>(links_[t]), jumps_[t];
  bool interrupted = interrupted_;
  archive.Rows("rows", table, table.cols(), kMostCount);
  archive.Bool("interrupted", interrupted);
  if (!archive.reading() || !archive.ok()) return;
  *this = Record(sizes_);
  for (const auto& row : table.rowwise()) {
    if (!row.allFinite() || row.tail<2>().minCoeff() < 0 ||
        row[block] > static_cast<double>(Link::kCut)) {
      return archive.Fail("rows", "a value is not finite, or a link is unknown");
    }
    Add(row.head(block).transpose(), static_cast<Link>(row[block]));
    MarkJump({row[block + 1], 1});
  }
  interrupted_ = interrupted;
}

}  // namespace loopwise::adaptive
