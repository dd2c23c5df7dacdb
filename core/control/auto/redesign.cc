#include "core/control/auto/redesign.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace loopwise::adaptive {
namespace {

constexpr int kScant = 30;   // rows, under which the scan of delays is a poor guide
constexpr int kShort = 200;  // rows, under which every neighbour is cheap enough to try
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// The rows that each further order needs. Many channels need more than their number.
int Heft(const Sizes& sizes) { return sizes.block + std::max(sizes.block - 4, 0); }

// What a structure must gain in score to beat the plainest. Too long a delay is far worse for the
// loop than too short a one, and an offset that drifts fast hides the plant's slow modes.
double Handicap(const Structure& structure, const Sizes& sizes) {
  const int hidden = structure.delay - sizes.min_delay;
  const double delay = hidden > 0 ? 1.5 + 0.5 * std::min(hidden, 4) + 0.01 * hidden : 0;
  return delay + (structure.drift == 0 ? 1 : 8 * (structure.drift - 1));
}

}  // namespace

Redesign::Redesign(const Sizes& sizes, const Record& record, const Model& current,
                   const Weights& weights)
    : sizes_(sizes),
      record_(record),
      current_(current),
      weights_(weights),
      scan_(sizes),
      fit_(sizes),
      evidence_(sizes),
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
  for (int t = task.first + 1; t < task.end; ++t) {
    episodes += record_.link(t) == Link::kRest ? 1 : 0;
  }
  if (task.purpose == Purpose::kRefit) {
    stretch_.unrest =
        std::min<int>(current_.structure.order + 2, (task.end - task.first) / (12 * episodes));
  }
  MeasureFloor();
  second_try_ = false;
  BeginSearch(current_.samples > 0 ? current_.structure.order + (task.search ? 3 : 0) : 1);
  const bool scan = task.search && task.purpose == Purpose::kRefit &&
                    task.end > sizes_.min_delay + 8 &&
                    (task.end < kShort || !current_.Responds() || task.round % 3 == 0);
  if (!scan) return BeginFit();
  stage_ = Stage::kScan;
  scan_.Begin(current_.structure.pole, stretch_);
}

void Redesign::BeginSearch(int most_order) {
  const int rows = task_.end - task_.first;
  most_order_ = std::clamp(std::min(most_order, rows / Heft(sizes_)), 1, sizes_.max_order);
  proposed_ = tried_ = 0;
  best_ = kInfinity;
  Propose(current_.structure);
  if (task_.search) ProposeNeighbours();
}

// Noise below a hundredth of how an output's steps vary is taken to be the plant's nonlinearity, or
// rounding, which no linear model should chase.
void Redesign::MeasureFloor() {
  std::ranges::fill(floor_, 0.0);
  for (int t = task_.first + 1; t < task_.end; ++t) {
    if (record_.link(t) != Link::kFollows) continue;
    const bool bends = t > 1 && record_.link(t - 1) == Link::kFollows;
    for (int i = 0; i < sizes_.outputs; ++i) {
      const double step = record_.row(t)[i] - record_.row(t - 1)[i];
      const double before = bends ? record_.row(t - 1)[i] - record_.row(t - 2)[i] : step;
      floor_[i] += 1e-4 * Square(step - before) + 1e-8 * Square(step);
    }
  }
  for (double& floor : floor_) floor = floor / std::max(task_.end - task_.first, 1) + 1e-200;
}

void Redesign::Propose(Structure structure) {
  structure.order = most_order_;
  structure.pole = std::clamp<int>(structure.pole, 0, kPoles.size() - 1);
  // Slow filters fit anything in a short record.
  const int rows = task_.end - task_.first;
  while (structure.pole > 0 && rows * (1 - kPoles[structure.pole]) < Heft(sizes_)) {
    --structure.pole;
  }
  structure.drift = std::clamp<int>(structure.drift, 0, kDrifts.size() - 1);
  structure.delay = std::clamp(structure.delay, sizes_.min_delay, sizes_.max_delay);
  const auto end = candidates_.begin() + proposed_;
  if (proposed_ == kMaxCandidates || std::find(candidates_.begin(), end, structure) != end) return;
  candidates_[proposed_++] = structure;
}

void Redesign::ProposeNeighbours() {
  const Structure now = current_.structure;
  const int rows = task_.end - task_.first;
  if (rows < sizes_.block + 4) return;
  for (const int way : {1, -1}) {
    if (rows > kShort && (task_.round % 2 == 0) != (way > 0)) continue;
    Propose({.pole = now.pole + way, .drift = now.drift, .delay = now.delay});
    Propose({.pole = now.pole, .drift = now.drift + way, .delay = now.delay});
    Propose({.pole = now.pole, .drift = now.drift, .delay = now.delay + way});
  }
  // Jumps, out of the corners in which small steps get caught.
  Propose(
      {.pole = task_.round % 2 == 0 ? 0 : now.pole / 2, .drift = now.drift, .delay = now.delay});
  if (rows > 40 && (!current_.Responds() || task_.round % 4 == 0)) {
    Propose({.pole = std::max(now.pole + 2, 4 + task_.round % 4),
             .drift = task_.round / 4 % 2,
             .delay = now.delay});
  }
  Propose({.pole = now.pole - 1 - task_.round % 3,
           .drift = now.drift + 1 + task_.round % 2,
           .delay = now.delay});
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
  const double score = fit_.Solve(floor_, current_.ridge) + Handicap(structure, sizes_);
  if (score < best_) {
    best_ = score;
    fit_.Extract(model_);
  }
  if (++tried_ < proposed_) return BeginFit();
  if (best_ == kInfinity) return Cancel();
  evidence_.Weigh(model_);
  if (task_.purpose != Purpose::kRefit || task_.end < Record::kPages * record_.page()) {
    return BeginDesign();
  }
  stage_ = Stage::kLeverage;
  fit_.BeginLeverage(model_, stretch_);
}

void Redesign::BeginDesign() {
  stage_ = Stage::kDesign;
  design_.Begin(model_, weights_, task_.amplification, task_.lag, fit_.scratch(), law_);
}

// A richer model may be fitting the plant's nonlinearity or a passing load, with modes that the
// inputs can barely reach. Its law then expects far higher costs than the one in use, and would
// throw the inputs about. The more the model in use explains, the less of that is put up with.
bool Redesign::Overreaches() const {
  // Surplus outputs depend on each other, so a richer model of them can be sure and still wrong.
  const bool sure = model_.steady_evidence >= 15 && sizes_.outputs <= sizes_.inputs;
  if (model_.structure.order == 1 || sure) return false;
  bool nearly_exact = current_.Responds() && task_.purpose == Purpose::kRefit;
  for (int i = 0; i < sizes_.outputs; ++i) nearly_exact &= current_.Miss(i) < 500 * floor_[i];
  const bool established = current_.Responds() && current_.samples > 80;
  return law_.amplification > (nearly_exact ? 60 : established ? 2000 : 1e5) * task_.amplification;
}

// A pass that ends with no sound law has a second try, with simpler models.
void Redesign::EndDesign() {
  Cancel();
  sound_ = design_.sound();
  if (task_.purpose == Purpose::kReweigh) return;
  sound_ = sound_ && !Overreaches();
  if (sound_ || second_try_ || model_.structure.order == 1) return;
  second_try_ = true;
  BeginSearch(std::min(current_.structure.order, model_.structure.order - 1));
  BeginFit();
}

int64_t Redesign::Step() {
  switch (stage_) {
    case Stage::kScan: {
      if (!scan_.done()) return scan_.Advance(record_);
      const Structure now = current_.structure;
      const int delay = scan_.Best();
      Propose({.pole = now.pole, .drift = now.drift, .delay = delay});
      Propose({.pole = now.pole, .drift = now.drift, .delay = delay - 2 - delay / 8});
      for (int hidden = 1; hidden <= 3 && task_.end < kScant; ++hidden) {
        Propose({.pole = now.pole, .drift = now.drift, .delay = sizes_.min_delay + hidden});
      }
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
      EndDesign();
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
  const auto last = leverage.begin() + Record::kPages - 1;
  const auto spare =
      std::find_if(leverage.begin(), last, [&](double share) { return share < fair + 0.6; });
  return static_cast<int>((spare != last ? spare : std::min_element(leverage.begin(), last)) -
                          leverage.begin());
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
  archive.Bool("search", task.search);
  archive.Integer("round", task.round);
  archive.Real("amplification", task.amplification);
  archive.Real("lag", task.lag);
  archive.Integer("allowed", allowed);
  if (!archive.reading() || !archive.ok()) return;
  Begin(task);
  Advance(allowed);
}

}  // namespace loopwise::adaptive
