#include "core/control/auto/search.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "core/control/auto/reports.h"

namespace loopwise::adaptive {
namespace {

enum Question : uint8_t { kPole, kLoad, kLocality, kFarPair, kDelay, kOwnDelay, kQuestions };

int PoleIndex(double pole) {
  return static_cast<int>(std::ranges::lower_bound(kPoles.begin(), kPoles.end() - 1, pole) -
                          kPoles.begin());
}

// Nothing shows what happens between two reports, so the filters must be too slow to say.
int LeastPole(const Structure& structure) { return PoleIndex(1 - 1.0 / structure.period); }

int LeastDelay(const Sizes& sizes, int drive) { return drive < sizes.inputs ? sizes.delay : 0; }

// The delay at which one filtered value of the drives from `first` to `end` explains most of what
// the readings' own past does not.
int LikeliestDelay(const Record& record, const RowFacts& facts, Structure structure, int first,
                   int end) {
  const Sizes& sizes = record.sizes();
  const int ny = sizes.outputs;
  const int least = LeastDelay(sizes, first);
  const int delays = std::min(kHiddenDelay + 1, (record.rows() - least) * 3 / 4);
  if (delays < 2) return least;
  structure.order = 2;
  structure.delays = Structure::Plain(sizes, sizes.delay).delays;
  const Regression regression(record, Regressors(record, structure), structure, facts);
  const int lag = ny + structure.direct(sizes);
  Vector gain = Vector::Zero(delays);
  Vector padded = Vector::Zero(record.rows() + delays - 1);
  for (int i = 0; i < std::min(ny, kScannedChannels); ++i) {
    // The output's own last two values, then its step; made orthonormal in that order.
    Matrix own =
        regression.rows({ny + i, lag + (lag > ny ? 0 : sizes.block()) + i, i}, Eigen::indexing::all)
            .transpose();
    for (int k = 0; k < 3; ++k) {
      for (int l = 0; l < k; ++l) own.col(k) -= own.col(l).dot(own.col(k)) * own.col(l);
      own.col(k).normalize();
    }
    for (int j = first; j < std::min(end, first + kScannedChannels); ++j) {
      padded.tail(record.rows()) = regression.rows.row(lag + ny + j);
      for (int d = 0; d < delays; ++d) {
        const auto late = padded.segment(delays - 1 - d, record.rows());
        const Eigen::Vector3d along(own.col(0).dot(late), own.col(1).dot(late),
                                    own.col(2).dot(late));
        const double fresh = late.squaredNorm() - along.head<2>().squaredNorm();
        if (fresh > 0) gain[d] += along[2] * along[2] / fresh;
      }
    }
  }
  return least + static_cast<int>(std::ranges::max_element(gain) - gain.begin());
}

bool InRange(const Sizes& sizes, const Structure& structure) {
  for (int j = 0; j < sizes.drives(); ++j) {
    const int hidden = structure.delays[j] - LeastDelay(sizes, j);
    if (hidden < 0 || hidden > kHiddenDelay) return false;
  }
  return structure.excess_delay(sizes) <= kHiddenDelay;
}

// The structures that answer `question` otherwise than `best` does.
std::vector<Structure> Rivals(const Record& record, const RowFacts& facts, const Structure& best,
                              int question, int round) {
  const Sizes& sizes = record.sizes();
  std::vector<Structure> rivals;
  const auto vary = [&](int pole, int load, int locality) {
    Structure& rival = rivals.emplace_back(best);
    rival.pole = kPoles[std::clamp<int>(pole, LeastPole(best), kPoles.size() - 1)];
    rival.load = std::clamp<int>(load, 0, kLoads.size() - 1);
    rival.locality = std::clamp(locality, 0, kMostLocality);
  };
  // A lag hides the start of an answer, so the scan's delay may be a step or two long.
  const auto vary_delays = [&](int first, int end, int turn) {
    const auto add = [&](int delay) {
      Structure& rival = rivals.emplace_back(best);
      std::fill(rival.delays.begin() + first, rival.delays.begin() + end, delay);
    };
    add(LikeliestDelay(record, facts, best, first, end) - turn % 3);
    if (best.delays[first] > LeastDelay(sizes, first) + 1) add(LeastDelay(sizes, first));
    Structure& shifted = rivals.emplace_back(best);
    for (int j = first; j < end; ++j) shifted.delays[j] += turn % 2 == 0 ? -1 : 1;
  };
  const int pole = PoleIndex(best.pole);
  const bool may_be_local =
      facts.remoteness.any() && record.rows() > kLocalRowsPerChannel * sizes.block();
  for (const int step : {-1, 1}) {
    if (question == kPole) vary(pole + step, best.load, best.locality);
    if (question == kLoad) vary(pole, best.load + step, best.locality);
    if (question == kLocality && may_be_local) vary(pole, best.load, best.locality + step);
  }
  if (question == kFarPair) {
    // The plainest structure gets another hearing, as the steps away from it were taken on fewer
    // rows.
    vary(0, 0, 0);
    rivals.back().delays = Structure::Plain(sizes, sizes.delay).delays;
    // Both a slow pole and a wandering load can pass for sensor noise, so the best pair may be far.
    vary(round % static_cast<int>(kPoles.size()), round % static_cast<int>(kLoads.size()),
         best.locality);
    vary(pole, best.load < 2 ? 3 + 2 * (round % 2) : 0, best.locality);
  }
  if (question == kDelay) vary_delays(0, sizes.inputs, round);
  if (question == kOwnDelay && sizes.drives() > 1 && record.rows() > kSettledRows) {
    const int first = sizes.inputs == 1 ? 1 : 0;
    const int drive = first + round % (sizes.drives() - first);
    vary_delays(drive, drive + 1, round / (sizes.drives() - first));
  }
  std::erase_if(rivals, [&](const Structure& rival) { return !InRange(sizes, rival); });
  return rivals;
}

// What a structure must gain in score to be preferred to the plainest.
double Handicap(const Model& model) {
  const Sizes& sizes = model.sizes;
  const Structure& structure = model.structure;
  // Only an answer shows a delay. A long one would else serve to leave an input out.
  int unshown = 0;
  for (int j = 0; j < sizes.inputs; ++j)
    unshown += structure.delays[j] > sizes.delay && !model.Proves(j) ? 1 : 0;
  const int common = structure.delay(sizes);
  int delays = common > sizes.delay ? 1 : 0;
  for (int j = 0; j < sizes.drives(); ++j)
    delays += structure.delays[j] > (j < sizes.inputs ? common : 0) ? 1 : 0;
  return kStructureHandicap * (PoleIndex(structure.pole) + structure.load + structure.locality) +
         kDelayHandicap * delays + kUnshownDelayHandicap * unshown;
}

// The filters start from rest, and the plant may not have. This weighs down the rows just after a
// start that `model` misses by far. Returns whether there are any.
bool DiscountStarts(const Record& record, const Regression& regression, const Model& model,
                    Vector& weights) {
  const int ny = model.sizes.outputs;
  bool any = false;
  for (int t = 0, start = 0; t < record.rows() - kWarmUpRows; ++t) {
    if (Restarts(record.link(t))) start = t;
    if (t - start > kWarmUpRows || weights[t] == 0) continue;
    const auto row = regression.rows.col(t);
    const auto miss = row.head(ny) - model.theta.lazyProduct(row.segment(ny, model.theta.cols()));
    const double excess =
        miss.cwiseAbs2().cwiseQuotient(model.variance).mean() / (kWildMiss * kWildMiss);
    if (excess <= 1) continue;
    weights[t] /= excess * excess;
    any = true;
  }
  return any;
}

}  // namespace

std::optional<Posterior> Search(const Record& record, RowFacts facts, Structure start,
                                const Effort& effort) {
  const Sizes& sizes = record.sizes();
  const Scales scales(record, facts.weights);
  const int supported = static_cast<int>(facts.weights.sum()) / sizes.block();
  start.order = std::clamp(std::min(start.order + kOrderStep, supported), 1, sizes.max_order());
  start.pole = std::max(start.pole, kPoles[LeastPole(start)]);
  if (start.period > 1) start.order = std::min(start.order, kSlowSensorOrder);
  Matrix regressors = Regressors(record, start);
  std::optional<Posterior> best;
  for (int round = 0; round <= kDiscountRounds; ++round) {
    const Regression regression(record, regressors, start, facts);
    best = Fit(sizes, regression, scales);
    if (!best || round == kDiscountRounds ||
        !DiscountStarts(record, regression, best->model, facts.weights))
      break;
  }
  if (best && Strays(record, best->model)) best.reset();
  if (best) best->score += Handicap(best->model);

  std::vector<Structure> tried = {start};
  Structure leader = start;  // with the order that its fit started from
  for (int question = 0; question < kQuestions; ++question) {
    // A surprise is most often a load or a nonlinearity, so those questions cannot wait their turn.
    const bool urgent = (effort.surprised && (question == kLoad || question == kLocality)) ||
                        (question == kLoad && start.load == 0 && record.HasJumps());
    // The two questions of delay share a turn.
    if (!effort.thorough && !urgent && std::min<int>(question, kDelay) != effort.round % kOwnDelay)
      continue;
    const int round = effort.thorough ? effort.round : effort.round / kOwnDelay;
    for (const Structure& rival : Rivals(record, facts, leader, question, round)) {
      if (std::ranges::count(tried, rival) > 0) continue;
      if (rival.pole != tried.back().pole || rival.delays != tried.back().delays)
        regressors = Regressors(record, rival);
      tried.push_back(rival);
      std::optional<Posterior> posterior =
          Fit(sizes, Regression(record, regressors, rival, facts), scales);
      if (!posterior) continue;
      posterior->score += Handicap(posterior->model);
      if ((!best || posterior->score < best->score) && !Strays(record, posterior->model))
        std::tie(best, leader) = std::pair(std::move(posterior), rival);
    }
  }
  // An effect that was found by a search over delays has more to prove.
  if (best && best->model.delay() > sizes.delay) {
    best->model.evidence =
        (best->model.evidence.array() - kDelayHandicap / (kProof * kProof)).max(0);
  }
  return best;
}

}  // namespace loopwise::adaptive
