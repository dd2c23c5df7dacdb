#include "core/control/auto/describe.h"

#include <cmath>
#include <numeric>

#include "absl/strings/str_format.h"
#include "core/control/auto/responses.h"
#include "core/math/product.h"

namespace loopwise::adaptive {
namespace {

// Past this many states, the delay is left out of the matrices, and only stated.
constexpr int kMostDelayStates = 256;

// The observer form. With Θₖ the coefficients of lag k, and s = (y, the drives),
//
//   wₜ = Fᵀwₜ₋₁ + Θsₜ,   yₜ₊₁ = (I + θ_direct)yₜ + gᵀwₜ + load,
//
// and x is y, then w, then for each drive its values on their way, newest first. With the pole at
// 0, nothing depends on w's first block, so a first-order model's state is the reading itself.
void DescribeModel(const Model& model, const Units& units, const std::vector<int>& delays,
                   Description& out) {
  const Sizes& sizes = model.sizes;
  const int ny = sizes.outputs;
  const int direct = model.structure.direct(sizes);
  const int first = direct > 0 ? 0 : 1;  // of w's blocks that are states
  const auto at = [&](int lag) { return ny * (1 + lag - first); };
  const int n = at(model.structure.order) + std::reduce(delays.begin(), delays.end());
  const Laguerre filter(model.structure.pole, model.structure.order);

  // Every quantity is a linear function of (x, u, d, 1).
  const Matrix I = Matrix::Identity(n + sizes.drives() + 1, n + sizes.drives() + 1);
  Matrix next(n, I.cols());
  Matrix sample(sizes.block(), I.cols());
  sample << I.topRows(ny), I.middleRows(n, sizes.drives());
  for (int j = 0, k = at(model.structure.order); j < sizes.drives(); ++j) {
    for (int late = 0; late < delays[j]; ++late, ++k) {
      next.row(k) = sample.row(ny + j);
      sample.row(ny + j) = I.row(k);
    }
  }
  sample.rightCols<1>() << -units.origin, -units.u0, -units.d_origin;
  sample.middleRows(ny, sizes.inputs).array().colwise() /= units.probe.array();
  next.topRows(ny) = I.topRows(ny) + model.load * I.bottomRows<1>();
  if (direct > 0) next.topRows(ny) += Product(model.theta.leftCols(ny), sample.topRows(ny));
  for (int k = 0; k < model.structure.order; ++k) {
    Matrix w = Product(model.theta.middleCols(direct + k * sizes.block(), sizes.block()), sample);
    for (int l = first; l < model.structure.order; ++l)
      w += filter.F(l, k) * I.middleRows(at(l), ny);
    next.topRows(ny) += filter.g[k] * w;
    if (k >= first) next.middleRows(at(k), ny) = w;
  }

  out.A = next.leftCols(n);
  out.B = next.middleCols(n, sizes.inputs);
  if (sizes.disturbances > 0) out.E = next.middleCols(n + sizes.inputs, sizes.disturbances);
  out.offset = next.rightCols<1>();
  out.C = Matrix::Identity(ny, n);
  out.y_offset = Vector::Zero(ny);
}

// The law's state z is the x of increments.h that is expected at the next step, with the reading in
// place of the error, and then the moves that are on their way. With E selecting the error,
//
//   x = z + kick·(y − Eᵀz),   v = Feedback·(x − Er),   z′ = [A B](x, the oldest move).
void DescribeLaw(const Design& design, const Units& units, const Goal& goal, const Vector& u,
                 Description& out) {
  const Model& model = design.model();
  const Increments form(model);
  const Layout& at = form.layout();
  const auto [ny, m] = std::pair(model.sizes.outputs, model.sizes.inputs);
  const int waiting = model.delay() * m;
  const int n = at.states + waiting;

  // Every quantity is a linear function of (z, y, r).
  const Matrix I = Matrix::Identity(n + 2 * ny, n + 2 * ny);
  Matrix path(n + m, I.cols());  // x, then the moves up to this step's
  path.topRows(n) = I.topRows(n);
  path.topRows(at.states) +=
      Product(form.kick(), Matrix(I.middleRows(n, ny) - I.middleRows(at.error, ny)));
  Matrix seen = path.topRows(n);
  seen.middleRows(at.error, ny) -= I.bottomRows(ny);
  path.bottomRows(m) = Product(design.law.Feedback(), seen);
  Matrix action = path.middleRows(at.input, m);
  for (int k = at.states; k < n + m; k += m) action += path.middleRows(k, m);
  action = units.probe.asDiagonal() * action;
  const Matrix system = form.System(model.theta);
  const auto advance = [&](const Matrix& from) {
    Matrix next(n, from.cols());
    next << Product(system, from.topRows(at.states + m)), from.bottomRows(waiting);
    return next;
  };
  const Matrix next = advance(path);

  const Filters& filters = design.estimator.filters();
  Vector present(n + m);
  WriteState(model, design.estimator, filters.reading() + units.origin, goal.u0, present);
  for (int back = 0; back < model.delay(); ++back)
    present.segment(n - (back + 1) * m, m) = filters.move(back).head(m);
  present.tail(m) = u - filters.past(0).head(m);

  out.matrices["law_A"] = next.leftCols(n);
  out.matrices["law_B"] = next.rightCols(2 * ny);
  out.matrices["law_C"] = action.leftCols(n);
  out.matrices["law_D"] = action.rightCols(2 * ny);
  out.matrices["law_state"] = advance(present);
}

const char* WhyNoModel(Experiment experiment) {
  switch (experiment) {
    case Experiment::kInputsStill:
      return "The inputs have not moved, or the rows are too few, so nothing shows what the inputs "
             "do.";
    case Experiment::kFeedbackOnly:
      return "The inputs only answer the readings, as under feedback at one setpoint. That shows "
             "the "
             "controller and not the plant; step the setpoint or the inputs a few times.";
    default:
      return "The readings do not yet answer the inputs' moves by clearly more than their noise; "
             "make the moves larger or longer.";
  }
}

std::string Judge(const Learner& learner) {
  const Model& model = learner.model();
  Eigen::Index weakest = 0;
  const double errors = kProof * std::sqrt(model.evidence.minCoeff(&weakest));
  if (learner.borrowed() && learner.age() < kSettledRows)
    return "This model was given, or is from before a change; the rows have yet to bear it out.";
  if (!model.ProvesAll()) {
    return absl::StrFormat(
        "The effect of input %d (counting from 0) is not yet clear of the noise; move it by "
        "itself, further or for longer.",
        weakest);
  }
  return absl::StrFormat(
      "Over %.0f rows, the effect of each input stands out from the noise by at least %.3g "
      "standard errors.",
      model.rows, errors);
}

}  // namespace

Description Describe(const Learner& learner, const Units& units, const Vector& u, Experiment log) {
  Description out;
  if (!learner.proven()) {
    out.verdict =
        WhyNoModel(learner.design() != nullptr ? learner.design()->identified.experiment : log);
    return out;
  }
  const Model& model = learner.model();
  const std::vector<int>& delays = model.structure.delays;
  const bool shown = std::reduce(delays.begin(), delays.end()) <= kMostDelayStates;
  DescribeModel(model, units, shown ? delays : std::vector<int>(delays.size()), out);
  if (shown) DescribeLaw(*learner.design(), units, learner.goal(), u, out);
  DescribeResponses(model, units, out);
  out.ready = model.ProvesAll() && !(learner.borrowed() && learner.age() < kSettledRows);
  out.verdict = Judge(learner);
  out.fit = (1 - model.variance.array() / model.change.array()).max(0);
  out.matrices["noise"] = model.variance.cwiseSqrt();
  out.matrices["delays"] =
      Eigen::Map<const Eigen::VectorXi>(delays.data(), std::ssize(delays)).cast<double>();
  out.figures = {{"order", model.structure.order},
                 {"delay", model.delay()},
                 {"delay_left_out", shown ? 0 : model.delay()},
                 {"filter_pole", model.structure.pole},
                 {"offset_gain", model.drift()},
                 {"locality", model.structure.locality},
                 {"sensor_period", model.structure.period},
                 {"samples", std::round(model.rows)}};
  return out;
}

}  // namespace loopwise::adaptive
