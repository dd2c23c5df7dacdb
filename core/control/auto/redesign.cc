#include "core/control/auto/redesign.h"

#include <utility>

namespace loopwise::adaptive {
namespace {

// Whether the lasting effect of some input has the sign that the user ruled out.
bool Defies(const Model& model, const Matrix& direction) {
  for (int j = 0; j < direction.cols(); ++j) {
    if (!direction.col(j).any()) continue;
    const Vector effect =
        StepResponse(model, model.theta, j, model.structure.delays[j] + kLastingSteps)
            .rightCols<1>();
    if (direction.col(j).dot(effect.cwiseQuotient(model.variance.cwiseSqrt())) < 0) return true;
  }
  return false;
}

// `solution` is that of `objective` under `tuning`, if it is at hand.
std::optional<Law> LawFor(const Model& model, const Objective& objective, const Goal& goal,
                          const Tuning& tuning, std::optional<HorizonLaw> solution = std::nullopt) {
  const std::optional<Objective> idle =
      goal.demands.tracks ? std::nullopt : std::optional(objective.Idle(goal));
  const Objective& acting = idle ? *idle : objective;
  if (idle || !solution) solution = acting.Solve(tuning);
  return solution ? Law::Make(model, acting, goal, *solution) : std::nullopt;
}

}  // namespace

std::optional<Design> Redesign(const Record& record, const Request& request) {
  std::optional<Identified> identified = Identify(record, request.inquiry);
  if (!identified) return std::nullopt;
  Estimator estimator(identified->model, record);
  return DesignFor(*std::move(identified), std::move(estimator), request);
}

std::optional<Design> DesignFor(Identified identified, Estimator estimator,
                                const Request& request) {
  Model& model = identified.model;
  const bool defies = Defies(model, request.goal.direction);
  if (defies) model.evidence.setZero();
  const Objective objective(model, request.goal);
  Vector x(objective.form().layout().states);
  WriteState(model, estimator, estimator.filters().reading() - request.reference, request.goal.u0,
             x);
  std::optional<Choice> choice =
      ChooseLaw(model, objective, x, request.tuning, request.inquiry.effort);
  if (!choice) return std::nullopt;
  Assessment& assessment = choice->assessment;
  assessment.beats_holding &= !defies;
  if (request.goal.limited && model.rows < kEarlyRows * model.sizes.block()) {
    assessment.dither = assessment.dither.array().max(
        kEarlyDither * (1 - model.evidence.array() / kWantedEvidence));
  }
  std::optional<Law> law =
      LawFor(model, objective, request.goal, assessment.tuning, std::move(choice->law));
  if (!law) return std::nullopt;
  return Design{std::move(identified), std::move(assessment), *std::move(law),
                std::move(estimator)};
}

void Archive(StateArchive& archive, std::optional<Design>& design, const Record& record,
             const Goal& goal) {
  const Sizes& sizes = record.sizes();
  bool present = design.has_value();
  archive.Bool("designed", present);
  if (!present) return design.reset();
  Identified identified = design ? design->identified : Identified{.model = {.sizes = sizes}};
  Assessment assessment = design ? design->assessment : Assessment();
  identified.model.Archive(archive);
  for (Vector* readings : {&identified.centre, &identified.low, &identified.high}) {
    readings->resize(sizes.outputs);
    archive.Reals("readings", *readings);
  }
  archive.Integer("valid_rows", identified.valid_rows, 0, kMostCount);
  archive.Integer("experiment", identified.experiment, 0, static_cast<int>(Experiment::kAnswered));
  assessment.Archive(archive, sizes);
  if (!archive.ok()) return;
  if (archive.reading()) {
    const Model& model = identified.model;
    std::optional<Law> law = LawFor(model, Objective(model, goal), goal, assessment.tuning);
    if (!law) return archive.Fail("model", "no law can be computed for it");
    Estimator estimator(model, record);
    design =
        Design{std::move(identified), std::move(assessment), *std::move(law), std::move(estimator)};
  }
  design->estimator.Archive(archive);
  design->law.Archive(archive);
}

}  // namespace loopwise::adaptive
