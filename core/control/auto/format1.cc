#include "core/control/auto/format1.h"

#include <array>
#include <tuple>
#include <utility>

namespace loopwise::format1 {
namespace {

// These are all facts of the format, and never change.
constexpr std::array kPoles = {0.0, 0.3, 0.55, 0.72, 0.84, 0.92, 0.96, 0.985};
constexpr std::array kDrifts = {0.0, 0.02, 0.08, 0.3, 0.9};
constexpr int kMaxOrder = 12;
constexpr int kMaxHiddenDelay = 64;  // beyond the declared one
constexpr int kMaxRows = 5 * (768 + kMaxDelay);
constexpr double kProven = 3.5;  // an input's effect over its standard error
// Each output had six observers of its offset. The one believed had the least recent error, after
// these factors.
constexpr std::array kHandicaps = {1.0, 1.15, 1.2, 1.25, 1.3, 1.35};

// Reads as far as the end of the model's records. Returns it if it was proven.
std::optional<Model> ReadModel(StateArchive& archive, const Problem& problem, Model model) {
  int pole = 0, drift = 0;
  archive.Integer("order", model.order, 1, kMaxOrder);
  archive.Integer("pole", pole, 0, kPoles.size() - 1);
  archive.Integer("drift", drift, 0, kDrifts.size() - 1);
  archive.Integer("delay", model.delay, 0, problem.delay + kMaxHiddenDelay);
  model.pole = kPoles[pole];
  model.drift = kDrifts[drift];
  model.theta.setZero(problem.outputs, model.order * (problem.outputs + problem.inputs));
  archive.Reals("theta", model.theta);
  model.variance.setZero(problem.outputs);
  archive.SkipTo("variance");
  archive.Reals("variance", model.variance);
  Vector evidence = Vector::Zero(problem.inputs);
  archive.SkipTo("evidence");
  archive.Reals("evidence", evidence);
  archive.SkipTo("samples");
  archive.Integer("samples", model.samples);

  Matrix offsets = Matrix::Zero(kHandicaps.size(), problem.outputs);
  Matrix errors = offsets;
  archive.SkipTo("offsets");
  archive.Reals("offsets", offsets);
  archive.Reals("errors", errors);
  model.offset.resize(problem.outputs);
  for (int i = 0; i < problem.outputs; ++i) {
    Eigen::Index believed = 0;
    errors.col(i).cwiseProduct(AsVector(kHandicaps)).minCoeff(&believed);
    model.offset[i] = offsets(believed, i);
  }

  bool ready = false, borrowed = false;
  archive.Bool("ready", ready);
  archive.Bool("borrowed", borrowed);
  const bool sound = model.theta.allFinite() && model.offset.allFinite() &&
                     model.variance.allFinite() && model.variance.minCoeff() >= 0;
  if (!ready || !sound || !(evidence.array() > kProven).any()) return std::nullopt;
  return model;
}

}  // namespace

AutoState ReadAuto(StateArchive& archive, const Problem& problem, PidLaw* pid) {
  const int outputs = problem.outputs;
  const int inputs = problem.inputs;
  AutoState state;

  Vector origin = Vector::Zero(outputs);
  archive.Reals("origin", origin);
  // An input that its limits pin has no probe.
  const Vector probe = (problem.probe.array() == 0).select(1.0, problem.probe);
  // Rows start with (ȳ, ū).
  const auto readings = [&](const RowMajorMatrix& rows) -> RowMajorMatrix {
    return rows.leftCols(outputs).rowwise() + origin.transpose();
  };
  const auto applied = [&](const RowMajorMatrix& rows) -> RowMajorMatrix {
    return (rows.middleCols(outputs, inputs) * probe.asDiagonal()).rowwise() +
           problem.u0.transpose();
  };

  RowMajorMatrix record(0, outputs + inputs + 1);
  archive.SkipTo("interrupted");
  archive.Bool("interrupted", state.interrupted);
  archive.Rows("record", record, record.cols(), kMaxRows);
  if (record.rows() > 0) std::tie(state.y, state.u) = std::pair(readings(record), applied(record));
  for (const auto& row : record.rowwise()) {
    const double code = row[outputs + inputs];
    const bool known = code >= 0 && code <= static_cast<double>(Link::kCut);
    if (!known) archive.Fail("record", "a row has an unknown link");
    state.links.push_back(known ? static_cast<Link>(code) : Link::kCut);
  }

  state.model = ReadModel(archive, problem, {.origin = origin, .probe = probe});

  RowMajorMatrix last = RowMajorMatrix::Zero(1, outputs + inputs);
  archive.SkipTo("last");
  archive.Reals("last", last);
  int pause = 0;
  archive.SkipTo("pause");
  archive.Integer("pause", pause);
  state.withdrawn = pause > 0;
  if (pid != nullptr) {
    archive.SkipTo("integral");
    pid->Archive(archive);
  }
  Vector logged_u = Vector::Zero(inputs);
  bool logged = false;
  archive.SkipTo("logged_u");
  archive.Reals("logged_u", logged_u);
  archive.Bool("logged", logged);
  archive.Bool("started", state.started);
  archive.Bool("guided", state.guided);
  if (state.started || logged) {
    state.last_y = readings(last).transpose();
    state.last_u = state.started ? Vector(applied(last).transpose()) : logged_u;
  }

  if (!origin.allFinite() || !state.y.allFinite() || !state.u.allFinite() ||
      !state.last_y.allFinite() || !state.last_u.allFinite()) {
    archive.Fail("record", "a reading or an input is not finite");
  }
  return state;
}

}  // namespace loopwise::format1
