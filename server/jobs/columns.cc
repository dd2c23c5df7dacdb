#include "server/jobs/columns.h"

#include <cmath>

#include "core/math/dense.h"

namespace loopwise::jobs {
namespace {

using Add = absl::FunctionRef<void(absl::string_view, double)>;

struct Names {
  const char* comparator;
  const char* cost;
  const char* regret;
  const char* late_regret;
};

constexpr std::array<Names, kComparators.size()> kNames{
    {{"clairvoyant", "clairvoyant_cost", "regret", "regret_after_warmup"},
     {"linear", "linear_cost", "regret_linear", "regret_linear_after_warmup"},
     {"policy", "policy_cost", "regret_policy", "regret_policy_after_warmup"},
     {"lqr", "lqr_cost", "regret_lqr", "regret_lqr_after_warmup"}}};

// One figure of the run, less that of a comparator.
double Regret(const Measured& run, Comparator comparator, double sim::Score::* figure) {
  const double own = run.outcome.score.*figure;
  const std::optional<sim::Score>& other = run.comparators.scores[comparator];
  if (!run.scenario.LinearThroughout()) return kAbsent;
  if (run.outcome.ending != sim::Ending::kFinished) return own;
  if (!other) return kAbsent;
  const double regret = own - *other.*figure;
  // A controller that matches its comparator is not to differ from it by rounding.
  return std::abs(regret) < 1e-10 * own ? 0 : regret;
}

// Whether the controller has a model of the plant's own state that it was not handed.
bool Identified(const Description& model, const sim::Plant& plant) {
  return !plant.equations && model.A.size() > 0 && plant.ShowsState() &&
         model.A.rows() == plant.states() && model.B.cols() == plant.inputs() &&
         model.C.isIdentity(0) && model.A != plant.A;
}

void AddModelErrors(const Measured& run, Add add) {
  const sim::Plant& plant = run.scenario.plant;
  const bool identified = Identified(run.description, plant);
  const auto add_errors = [&](const char* max, const char* norm, const Matrix& fit,
                              const Matrix& truth) {
    const Matrix error = identified ? Matrix(fit - truth) : Matrix();
    add(max, identified ? error.cwiseAbs().maxCoeff() : kAbsent);
    add(norm, identified ? SpectralNorm(error) : kAbsent);
  };
  add_errors("a_error_max", "a_error_norm", run.description.A, plant.A);
  add_errors("b_error_max", "b_error_norm", run.description.B, plant.B);
}

}  // namespace

absl::string_view NameOf(Comparator comparator) { return kNames[comparator].comparator; }

bool Uses(const v1::Comparators& comparators, Comparator comparator) {
  return std::array{comparators.clairvoyant(), comparators.linear(), comparators.policy(),
                    comparators.lqr()}[comparator];
}

void Tabulate(const v1::Comparators& comparators, OptionalColumns optional, const Measured& run,
              Add add) {
  const sim::Score& score = run.outcome.score;
  add("mean_cost", score.late_cost / (run.scenario.steps - run.scenario.warmup));
  add("total_cost", score.total_cost);
  add("regret",
      comparators.clairvoyant() ? Regret(run, kClairvoyant, &sim::Score::total_cost) : kAbsent);
  add("warmup_cost", score.warmup_cost);
  add("rms_error", score.rms_error);
  add("max_error", score.max_error);
  add("peak_state", run.outcome.peak_state);
  add("diverged_step", run.outcome.ending == sim::Ending::kDiverged ? run.outcome.steps : kAbsent);
  AddModelErrors(run, add);
  for (const Comparator comparator : kComparators) {
    if (!Uses(comparators, comparator)) continue;
    const Names& names = kNames[comparator];
    const std::optional<sim::Score>& other = run.comparators.scores[comparator];
    add(names.cost, other ? other->total_cost : kAbsent);
    if (comparator != kClairvoyant) {
      add(names.regret, Regret(run, comparator, &sim::Score::total_cost));
    }
    add(names.late_regret, Regret(run, comparator, &sim::Score::late_cost));
    if (comparator == kClairvoyant) add("clairvoyant_gap", run.comparators.clairvoyant_gap);
  }
  if (comparators.lqr()) {
    add("loss", score.loss);
    add("loss_regret", Regret(run, kLqr, &sim::Score::loss));
  }
  if (optional.terminations) {
    const bool counts = run.scenario.Terminates() && run.outcome.ending == sim::Ending::kFinished;
    add("terminations", counts ? run.outcome.terminations : kAbsent);
  }
  const double scored_steps = run.scenario.steps - run.scenario.warmup;
  if (optional.band) {
    add("mean_violation", run.scenario.HasBand() ? score.violation / scored_steps : kAbsent);
    add("max_violation", run.scenario.HasBand() ? score.max_violation : kAbsent);
  }
  if (optional.price) {
    add("mean_price", run.scenario.price.parts.empty() ? kAbsent : score.price_cost / scored_steps);
  }
  if (optional.cut_bound) add("cut_bound", run.cut_bound);
}

}  // namespace loopwise::jobs
