#include "core/control/auto/responses.h"

#include <algorithm>
#include <cmath>

#include "core/math/dense.h"
#include "core/math/infinity.h"

namespace loopwise::adaptive {
namespace {

// These fix a gain's interval to a tenth, and a response's deviation to a fifth.
constexpr int kGainPairs = 200;
constexpr int kResponsePairs = 16;
// The draws all have the one structure and kind of load that won, so they leave out the doubt in
// that choice. Without this, intervals under an unmeasured load hold the gain only 84% of the time.
constexpr double kStructureDoubt = 1.5;
// A plant with many channels gets fewer steps and draws, so that the reply stays small and quick.
constexpr int kResponseSteps = 512;
constexpr int kMostResponseValues = 1 << 15;
constexpr int kMostDrawnValues = 1 << 18;

// At rest each filter passes its channel unchanged, so 0 = Θy·y + Θu·u. Infinite if that is
// singular.
Matrix SteadyGain(const Model& model, const Matrix& theta) {
  const Sizes& sizes = model.sizes;
  const int direct = model.structure.direct(sizes);
  Matrix sum = Matrix::Zero(sizes.outputs, sizes.block());
  sum.leftCols(direct) = theta.leftCols(direct);
  for (auto k = direct; k < theta.cols(); k += sizes.block())
    sum += theta.middleCols(k, sizes.block());
  return Solve(-sum.leftCols(sizes.outputs), sum.rightCols(sizes.drives()))
      .value_or(Matrix::Constant(sizes.outputs, sizes.drives(), kInfinity));
}

Matrix GainError(const Model& model, const Matrix& gain, int pairs) {
  const std::vector<Matrix> draws = Draw(model, pairs, Random(0));
  Matrix errors(draws.size(), gain.size());
  for (int k = 0; k < errors.rows(); ++k)
    errors.row(k) = (SteadyGain(model, draws[k]) - gain).cwiseAbs().reshaped();
  errors = errors.array().isNaN().select(kInfinity, errors);
  const auto rank = errors.rows() * 95 / 100;
  for (auto column : errors.colwise()) std::ranges::nth_element(column, column.begin() + rank);
  return errors.row(rank).reshaped(gain.rows(), gain.cols()) * (kStructureDoubt / 1.96);
}

// A row per step, and a column per output and drive, output by output.
Matrix StepResponses(const Model& model, const Matrix& theta, const Vector& unit, int steps) {
  const Sizes& sizes = model.sizes;
  Matrix all(steps, sizes.outputs * sizes.drives());
  for (int j = 0; j < sizes.drives(); ++j) {
    all(Eigen::indexing::all, Eigen::seqN(j, sizes.outputs, sizes.drives())) =
        StepResponse(model, theta, j, steps).transpose() / unit[j];
  }
  return all;
}

}  // namespace

void DescribeResponses(const Model& model, const Units& units, Description& out) {
  const Sizes& sizes = model.sizes;
  Vector unit = Vector::Ones(sizes.drives());
  unit.head(sizes.inputs) = units.probe;
  const int pairs =
      std::clamp<int>(kMostDrawnValues / model.theta.size(), kResponsePairs, kGainPairs);
  Matrix gain = SteadyGain(model, model.theta);
  Matrix error = GainError(model, gain, pairs);
  if (!(SpectralRadius(out.A) < 1)) {
    // It never settles. It leaves the way that it starts out.
    const Matrix start =
        StepResponses(model, model.theta, unit, sizes.max_delay() + kLastingSteps).bottomRows<1>();
    gain = (start.array() < 0)
               .select(-kInfinity, Matrix::Constant(1, start.cols(), kInfinity))
               .reshaped(gain.cols(), gain.rows())
               .transpose();
    error.setConstant(kInfinity);
  }
  out.matrices["gain"] = gain * unit.cwiseInverse().asDiagonal();
  out.matrices["gain_std"] = error * unit.cwiseInverse().asDiagonal();

  const int steps = std::clamp<int>(kMostResponseValues / gain.size(), 2, kResponseSteps);
  const Matrix response = StepResponses(model, model.theta, unit, steps);
  Matrix squares = Matrix::Zero(steps, response.cols());
  for (const Matrix& draw : Draw(model, kResponsePairs, Random(0)))
    squares += (StepResponses(model, draw, unit, steps) - response).cwiseAbs2();
  out.matrices["step_response"] = response;
  out.matrices["step_response_std"] =
      kStructureDoubt * (squares / (2 * kResponsePairs)).cwiseSqrt();
}

}  // namespace loopwise::adaptive
