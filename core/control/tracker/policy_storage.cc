// The part of MemoryPolicy that saves and restores it.
#include <algorithm>

#include "core/control/tracker/policy.h"

namespace loopwise {

// The model and the law are durable. The replay and the step size are exact: without them, the
// next step is one after a break, and the step size adapts afresh.
void MemoryPolicy::Archive(StateArchive& archive) {
  if (archive.format() == 1) return ReadFormat1(archive);
  const TrackerLayout& l = frame_.layout;
  const MutableValues weights = AsMutableValues(work_).first(l.n);
  archive.Durable("policy", 1, [&] {
    ArchiveModel(archive);
    ArchiveLaw(archive, weights);
  });
  const bool exact = archive.Exact("policy", 1, [&] {
    ArchiveProgress(archive);
    archive.Scattered("records", l.record_count, l.record_size,
                      [&](int age) { return Record(age); });
    archive.Reals("descent", MutableValues(frame_.data + l.drift, l.state_size - l.drift));
    if (FullReplay* const full = Full()) full->Archive(l, archive);
  });
  if (exact) return;
  SettleOne(frame_);
  Reweigh(weights);
  frame_.depth = fresh_ ? l.rollout : TrackerFrame::kBreak;
}

// Reading it starts the policy, from Y = 0 and no history.
void MemoryPolicy::ArchiveModel(StateArchive& archive) {
  int span = span_;
  archive.Integer("span", span, 1, full_ ? TrackerDesign::kLongestSettling : longest_rollout_);
  archive.Reals("A", model_.A);
  archive.Reals("B", model_.B);
  archive.Reals("K", model_.K);
  archive.Reals("origin", model_.origin);
  if (archive.reading()) {
    Arrange(std::max(span, 1));
    Forget();
    started_ = true;
  }
  archive.Bool("fresh", fresh_);
}

// In the user's units, with Ω the `weights` once for ŵ and once for r, the row of age t is
// zₜ = Ω[ŵ; r − origin], and [M⁽ᵗ⁾ P⁽ᵗ⁾] = (Y⁽ᵗ⁾ + Σⱼ pendingⱼ·zⱼ₊ₜᵀ)Ω. The factors are stored
// apart, since their product would round, and the exact tier would have to repeat Y.
void MemoryPolicy::ArchiveLaw(StateArchive& archive, MutableValues weights) {
  const TrackerLayout& l = frame_.layout;
  std::copy_n(frame_.data + l.feature_weight, l.n, weights.begin());
  archive.Reals("weights", weights);
  archive.Scattered("z", l.z_count, 2 * l.n, [&](int age) { return frame_.z[age]; });
  archive.Scattered("Y", l.memory * l.m, 2 * l.n,
                    [&](int row) { return frame_.data + l.policy + row * l.z_stride; });
  archive.Scattered("pending", l.windows, l.m, [&](int age) { return Record(age) + l.pending; });
}

void MemoryPolicy::ArchiveProgress(StateArchive& archive) {
  archive.Integer("depth", frame_.depth, TrackerFrame::kBreak, frame_.layout.rollout);
  archive.Real("mean_slope", mean_slope_);
  archive.Real("mean_square", mean_square_);
}

// It held the frame's state whole, with its padding.
void MemoryPolicy::ReadFormat1(StateArchive& archive) {
  const TrackerLayout& l = frame_.layout;
  ArchiveModel(archive);
  ArchiveProgress(archive);
  for (int age = 0; age < l.z_count; ++age) {
    archive.Reals("z", MutableValues(frame_.z[age], l.z_stride));
  }
  for (int age = 0; age < l.record_count; ++age) {
    archive.Reals("record", MutableValues(Record(age), l.record_size));
  }
  archive.Reals("policy", MutableValues(frame_.data + l.policy, l.state_size - l.policy));
  if (FullReplay* const full = Full()) full->Archive(l, archive);
}

}  // namespace loopwise
