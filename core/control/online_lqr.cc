#include "core/control/online_lqr.h"

#include <Eigen/Jacobi>
#include <cmath>
#include <utility>

#include "core/control/linear_design.h"
#include "core/math/dense.h"
#include "core/math/product.h"
#include "core/math/random.h"
#include "core/math/small_product.h"
#include "core/status.h"

namespace loopwise {
namespace {

// A new law comes when the rows have grown by one part in this many, so there are O(log T) designs.
constexpr int kGrowthParts = 4;
// Rows per parameter before the first fit: as many to average the noise as to fix the parameters.
constexpr int kFirstRowsPerParameter = 2;

class OnlineLqr final : public Controller {
 public:
  OnlineLqr(const Problem& problem, OnlineLqrOptions options)
      : n_(problem.outputs),
        m_(problem.inputs),
        parameters_(n_ + m_ + 1),
        problem_(problem),
        options_(std::move(options)),
        random_(problem.seed),
        factor_(RowMajorMatrix::Zero(parameters_ + 1, parameters_ + n_)),
        next_design_(kFirstRowsPerParameter * parameters_),
        model_{Matrix::Zero(n_, n_), Matrix::Zero(n_, m_), Vector::Zero(n_)},
        known_(Vector::Zero(2 * n_ + 1 + m_)) {
    known_[n_] = 1;
  }

  Verdict Act(const Observation& observation, MutableValues u) override {
    known_.tail(m_) = AsVector(observation.previous_u) - problem_.u0;
    has_row_ = observation.continues && !mode_.frozen;
    if (has_row_) {
      factor_.row(parameters_) << known_.head(n_).transpose(), known_.tail(m_).transpose(), 1,
          AsVector(observation.y).transpose();
    }
    known_.head(n_) = AsVector(observation.y);

    AsMutableVector(u) = problem_.u0;
    if (designed_) {
      AddProduct(law_.feedback, known_.data(), u.data());
      AddProduct(law_.first_feedforward, observation.r.data(), u.data());
    } else {
      AddProduct(options_.gain, observation.y.data(), u.data(), -1);
      AddProduct(options_.gain, observation.r.data(), u.data());
    }
    if (mode_.frozen) return {.phase = Phase::kFrozen};
    const double share = std::pow(static_cast<double>(rows_ + 1), -options_.dither_decay);
    for (int j = 0; j < m_; ++j) u[j] += share * problem_.probe[j] * random_.Sign();
    return {.phase = designed_ ? Phase::kControlling : Phase::kIdentifying, .flags = kProbing};
  }

  void Learn() override {
    if (!std::exchange(has_row_, false)) return;
    for (int i = 0; i < parameters_; ++i) {
      Eigen::JacobiRotation<double> rotation;
      rotation.makeGivens(factor_(i, i), factor_(parameters_, i));
      factor_.rightCols(factor_.cols() - i).applyOnTheLeft(i, parameters_, rotation.adjoint());
    }
    if (++rows_ < next_design_) return;
    next_design_ = rows_ + rows_ / kGrowthParts;
    // A fit that has no law leaves the last law in charge.
    Adopt(Fit(), problem_).IgnoreError();
  }

  absl::Status Update(const Problem& problem, const Mode& mode) override {
    LOOPWISE_RETURN_IF_ERROR(Check(LinearOptions(), problem));
    if (designed_) LOOPWISE_RETURN_IF_ERROR(Adopt(model_, problem));
    problem_ = problem;
    mode_ = mode;
    return absl::OkStatus();
  }

  Description Describe() const override {
    if (!designed_) return {.K = options_.gain};
    return {.A = model_.A,
            .B = model_.B,
            .C = Matrix::Identity(n_, n_),
            .K = law_.K,
            .offset = model_.offset - Product(model_.B, problem_.u0),
            .ready = true};
  }

  // The law follows from the model and the cost, so it needs no exact section.
  void Archive(StateArchive& archive) override {
    archive.Durable("online_lqr", 1, [&] {
      archive.Reals("factor", factor_);
      archive.Integer("rows", rows_);
      archive.Integer("next_design", next_design_);
      archive.Reals("known", known_);
      archive.Bool("designed", designed_);
      archive.Reals("A", model_.A);
      archive.Reals("B", model_.B);
      archive.Reals("offset", model_.offset);
      random_.Archive(archive);
    });
    if (!archive.reading() || !std::exchange(designed_, false) || !archive.ok()) return;
    if (!Adopt(model_, problem_).ok()) archive.Fail("A", "no law can be designed for this model");
  }

  size_t Bytes() const override { return sizeof(*this) + 4 * sizeof(double) * factor_.size(); }

 private:
  LinearModel Fit() const {
    const Matrix R = factor_.topLeftCorner(parameters_, parameters_);
    // Columns of one length make the test of rank independent of units.
    const Eigen::ArrayXd lengths = R.colwise().norm().transpose();
    const Vector scale = (lengths > 0).select(lengths.inverse(), 0);
    const Matrix theta =
        scale.asDiagonal() *
        LeastSquares(R * scale.asDiagonal(), factor_.topRightCorner(parameters_, n_)).X;
    return {theta.topRows(n_).transpose(), theta.middleRows(n_, m_).transpose(),
            theta.bottomRows(1).transpose()};
  }

  absl::Status Adopt(LinearModel model, const Problem& problem) {
    LOOPWISE_ASSIGN_OR_RETURN(law_, DesignLinearLaw(model, problem, {}));
    model_ = std::move(model);
    designed_ = true;
    return absl::OkStatus();
  }

  int n_, m_, parameters_;
  Problem problem_;
  OnlineLqrOptions options_;
  Mode mode_;
  Random random_;
  // The triangular factor of the rows [x, u − u0, 1, x′] so far, and below it the newest row.
  RowMajorMatrix factor_;
  bool has_row_ = false;
  int64_t rows_ = 0;
  int64_t next_design_;
  bool designed_ = false;
  LinearModel model_;
  LinearLaw law_;
  Vector known_;  // what LinearLaw::feedback multiplies: y, 1, zeros, and the last u − u0
};

}  // namespace

absl::StatusOr<std::unique_ptr<Controller>> MakeOnlineLqr(const Problem& problem,
                                                          OnlineLqrOptions options) {
  if (options.gain.size() == 0) options.gain = Matrix::Zero(problem.inputs, problem.outputs);
  LOOPWISE_RETURN_IF_ERROR(CheckMatrix("gain", options.gain, problem.inputs, problem.outputs));
  LOOPWISE_RETURN_IF_ERROR(Check(LinearOptions(), problem));
  LOOPWISE_RETURN_IF_ERROR(RequireProbe(problem));
  if (!(options.dither_decay >= 0 && options.dither_decay <= 1)) {
    return Invalid("dither_decay: it is ", options.dither_decay, ", but must be from 0 to 1");
  }
  if (problem.delay > 0) return Invalid("delay: this controller's model has none; use auto");
  return std::make_unique<OnlineLqr>(problem, std::move(options));
}

}  // namespace loopwise
