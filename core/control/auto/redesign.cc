#include "core/control/auto/redesign.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace loopwise::adaptive {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

}  // namespace

Redesign::Redesign(const Sizes& sizes, const Record& record, const Model& current,
                   const Weights& weights)
    : sizes_(sizes),
      record_(record),
      current_(current),
      weights_(weights),
      scan_(sizes),
      fit_(sizes),
      design_(sizes),
      model_(sizes),
      law_(sizes),
      floor_(sizes.outputs) {}

void Redesign::Begin(const Task& task) {
  task_ = task;
  allowed_ = spent_ = 0;
  sound_ = false;
  if (task.purpose == Purpose::kReweigh) {
    model_ = current_;
    return BeginDesign();
  }
  stretch_ = {task.first, task.end,
              std::min(current_.structure.Memory() + 8, record_.page() * 3 / 4)};
  int episodes = 1;
  for (int t = task.first + 1; t < task.end; ++t)
    episodes += record_.link(t) == Link::kRest ? 1 : 0;
  if (task.purpose == Purpose::kRefit) {
    stretch_.unrest = std::min<int>(current_.structure.Memory() - current_.structure.delay + 2,
                                    (task.end - task.first) / (12 * episodes));
  }
  proposed_ = tried_ = 0;
  best_ = kInfinity;
  MeasureFloor();
  Propose(current_.structure);
  ProposeNeighbours();
  const bool scan = task.purpose == Purpose::kRefit && task.end > sizes_.min_delay + 8 &&
                    (task.end < 200 || !current_.Responds() || task.round % 3 == 0);
  if (!scan) return BeginFit();
  stage_ = Stage::kScan;
  scan_.Begin(current_.structure.pole, stretch_);
}

// Noise below a tiny share of an output's spread is rounding, which no model should chase.
void Redesign::MeasureFloor() {
  const int rows = task_.end - task_.first;
  for (int i = 0; i < sizes_.outputs; ++i) {
    double sum = 0;
    for (int t = task_.first; t < task_.end; ++t) {
      sum += Square(record_.row(t)[i] - record_.row(task_.first)[i]);
    }
    floor_[i] = 1e-11 * sum / std::max(rows, 1) + 1e-200;
  }
}

void Redesign::Propose(Structure structure) {
  const int rows = task_.end - task_.first;
  structure.order =
      std::clamp(std::min<int>(current_.structure.order + 3, (int)(1 * rows / sizes_.block)), 1,
                 sizes_.max_order);
  structure.pole = std::clamp<int>(structure.pole, 0, kPoles.size() - 1);
  structure.drift = std::clamp<int>(structure.drift, 0, kDrifts.size() - 1);
  structure.delay = std::clamp(structure.delay, sizes_.min_delay, sizes_.max_delay);
  const auto end = candidates_.begin() + proposed_;
  if (proposed_ == kMaxCandidates || std::find(candidates_.begin(), end, structure) != end) return;
  candidates_[proposed_++] = structure;
}

void Redesign::ProposeNeighbours() {
  const Structure now = current_.structure;
  const int rows = task_.end - task_.first;
  if (rows < sizes_.block + 6) return;
  for (const int way : {1, -1}) {
    if (rows > 200 && (task_.round % 2 == 0) != (way > 0)) continue;
    Propose({.pole = now.pole + way, .drift = now.drift, .delay = now.delay});
    Propose({.pole = now.pole, .drift = now.drift + way, .delay = now.delay});
    Propose({.pole = now.pole, .drift = now.drift, .delay = now.delay + way});
  }
  Propose({.pole = now.pole,
           .drift = now.drift,
           .delay = task_.round % 2 == 0 ? 0 : now.delay * 3 / 4});
}

void Redesign::BeginFit() {
  stage_ = Stage::kFit;
  fit_.Begin(candidates_[tried_], stretch_);
}

void Redesign::EndFit() {
  const Structure& structure = candidates_[tried_];
  // Each choice beyond the plainest must earn its place.
  const double score = fit_.Solve(floor_, current_.ridge) +
                       6 * (structure.delay > sizes_.min_delay) + 1 * structure.pole +
                       1 * structure.drift + 0.01 * structure.delay;
  if (score < best_) {
    best_ = score;
    fit_.Extract(model_);
  }
  if (++tried_ < proposed_) return BeginFit();
  if (best_ == kInfinity) return Cancel();
  if (task_.purpose != Purpose::kRefit || task_.end < Record::kPages * record_.page()) {
    return BeginDesign();
  }
  stage_ = Stage::kLeverage;
  fit_.BeginLeverage(model_, stretch_);
}

void Redesign::BeginDesign() {
  stage_ = Stage::kDesign;
  design_.Begin(model_, weights_, task_.amplification, fit_.scratch(), law_);
}

int64_t Redesign::Step() {
  switch (stage_) {
    case Stage::kScan: {
      if (!scan_.done()) return scan_.Advance(record_);
      const Structure now = current_.structure;
      const int delay = scan_.Best();
      Propose({.pole = now.pole, .drift = now.drift, .delay = delay});
      Propose({.pole = now.pole, .drift = now.drift, .delay = delay - 2 - delay / 8});
      BeginFit();
      return 1;
    }
    case Stage::kFit: {
      if (!fit_.done()) return fit_.Advance(record_);
      const int64_t work = fit_.SolveWork();
      EndFit();
      return work;
    }
    case Stage::kLeverage:
      if (!fit_.done()) return fit_.Advance(record_);
      BeginDesign();
      return fit_.SolveWork();
    case Stage::kDesign:
      if (!design_.done()) return design_.Advance();
      sound_ = design_.sound();
      Cancel();
      break;
    case Stage::kIdle:
      break;
  }
  return 0;
}

bool Redesign::Advance(int64_t budget) {
  if (!busy()) return false;
  allowed_ += budget;
  while (busy() && spent_ < allowed_) spent_ += Step();
  return !busy();
}

int Redesign::SparePage() const {
  if (best_ == kInfinity) return 0;
  // A page is needed if it holds most of what is known about several directions of θ.
  const auto& leverage = fit_.leverage();
  const double fair = static_cast<double>(model_.features()) / Record::kPages;
  for (int page = 0; page < Record::kPages - 2; ++page) {
    if (leverage[page] < fair * 1.5) return page;
  }
  return Record::kPages - 2;
}

void Redesign::Archive(StateArchive& archive) {
  bool running = busy();
  archive.Bool("redesigning", running);
  if (archive.reading()) Cancel();
  if (!running) return;
  Task task = task_;
  int64_t allowed = allowed_;
  archive.Integer("purpose", task.purpose, 0, static_cast<int>(Purpose::kReweigh));
  archive.Integer("end", task.end, 0, record_.rows());
  archive.Integer("first", task.first, 0, task.end);
  archive.Integer("round", task.round);
  archive.Real("amplification", task.amplification);
  archive.Integer("allowed", allowed);
  if (!archive.reading() || !archive.ok()) return;
  Begin(task);
  Advance(allowed);
}

}  // namespace loopwise::adaptive
