#include "core/control/auto/memory.h"

#include <algorithm>
#include <cmath>

namespace loopwise::adaptive {
namespace {

// That release predicted the next reading rather than its step, and kept no covariance.
Model Lift(const Sizes& sizes, const format1::Model& old) {
  Model model{.sizes = sizes, .structure = Structure::Plain(sizes, old.delay)};
  Structure& structure = model.structure;
  structure.order = old.order;
  structure.pole = old.pole;
  const auto* load = std::ranges::min_element(
      kLoads.begin() + 1, kLoads.end(), {},
      [&](const LoadKind& kind) { return std::abs(kind.drift - old.drift); });
  structure.load = static_cast<int>(load - kLoads.begin());
  model.theta = Matrix::Zero(sizes.outputs, structure.features(sizes));
  model.theta.rightCols(old.theta.cols()) = old.theta;
  model.theta.leftCols(sizes.outputs).diagonal().array() -= 1;
  model.root = Matrix::Zero(model.theta.cols(), model.theta.cols());
  model.variance = model.change = old.variance.cwiseMax(1 / kMaxMagnitude);
  model.load = old.offset;
  model.start_spread = Vector::Zero(sizes.outputs);
  model.evidence = Vector::Constant(sizes.inputs, kWantedEvidence);
  model.rows = model.freedom = std::clamp(old.samples, 1, kMostCount);
  return model;
}

}  // namespace

Memory::Memory(const Sizes& sizes)
    : origin(Vector::Zero(sizes.outputs)),
      d_origin(Vector::Zero(sizes.disturbances)),
      record(sizes),
      last(Vector::Zero(sizes.block())),
      action(Vector::Zero(sizes.inputs)) {}

Memory::Memory(const Sizes& sizes, Units units, const format1::AutoState& state) : Memory(sizes) {
  placed = state.last_y.size() > 0;
  started = state.started;
  withdrawn = state.withdrawn;
  // A model that had yet to relieve the guide has to earn that from the rows.
  if (state.model && !state.guided) model = Lift(sizes, *state.model);
  if (!placed) return;
  units.origin = origin = state.model ? state.model->origin : state.last_y;
  const auto sample = [&](const Vector& y, const Vector& u) {
    return (Vector(sizes.block()) << units.Readings(AsValues(y)), units.Inputs(AsValues(u)))
        .finished();
  };
  for (int t = 0; t < state.y.rows(); ++t)
    record.Add(sample(state.y.row(t), state.u.row(t)), static_cast<Link>(state.links[t]));
  if (state.interrupted) record.Interrupt();
  last = sample(state.last_y, state.last_u);
  action = last.tail(sizes.inputs);
}

void Memory::Archive(StateArchive& archive) {
  for (const auto& [name, values] : {std::pair{"origin", &origin},
                                     {"d_origin", &d_origin},
                                     {"last", &last},
                                     {"action", &action}}) {
    archive.Reals(name, *values);
    if (!values->allFinite()) archive.Fail(name, "it is not finite");
  }
  record.Archive(archive);
  bool modelled = model.has_value();
  archive.Bool("modelled", modelled);
  if (modelled && !model) model = Model{.sizes = record.sizes()};
  if (model) model->Archive(archive);
  archive.Bool("tracks", demands.tracks);
  archive.Bits("banded", demands.banded);
  archive.Real("dearest", demands.dearest);
  if (!std::isfinite(demands.dearest)) archive.Fail("dearest", "it is not finite");
  archive.Bool("placed", placed);
  archive.Bool("started", started);
  archive.Bool("withdrawn", withdrawn);
}

}  // namespace loopwise::adaptive
