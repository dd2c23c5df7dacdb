#include "core/control/identification.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "core/math/gemm.h"
#include "core/math/in_place.h"
#include "core/status.h"

namespace loopwise {
namespace {

constexpr int kDefaultSteps = 464;  // the paper's 10,000^(2/3)
constexpr int kDefaultLags = 5;
constexpr int kBatch = 16;       // samples that join the moments in one product
constexpr int kStuckSteps = 12;  // a probed plant whose whole reading stays put is not being read
constexpr int kMaxDoublings = 6;
constexpr uint64_t kProbeStream = 1;
constexpr const char* kUnusable = "the identified model was of no use; probing again";

int FewestSteps(int outputs, int inputs) { return 2 * (outputs + inputs) + 4; }

}  // namespace

absl::StatusOr<IdentificationOptions> ResolveIdentification(const Problem& problem,
                                                            std::optional<int64_t> steps,
                                                            std::optional<int64_t> lags,
                                                            std::optional<uint64_t> horizon) {
  LOOPWISE_RETURN_IF_ERROR(RequireProbe(problem));
  const int fewest_lags = (problem.outputs + problem.inputs - 1) / problem.inputs;
  const int most_lags = kMaxInstruments / problem.inputs - 1;
  if (!lags) lags = std::max(kDefaultLags, fewest_lags);
  if (*lags < fewest_lags || *lags > most_lags) {
    return Invalid("identification.lags: is ", *lags, ", but this plant needs ", fewest_lags,
                   " to ", most_lags);
  }
  const int fewest = FewestSteps(problem.outputs, problem.inputs);
  if (horizon == 0U) return Invalid("identification.horizon: must be at least 1");
  if (!steps && horizon) {
    steps = std::clamp<int64_t>(std::llround(std::pow(static_cast<double>(*horizon), 2.0 / 3)),
                                fewest, kMaxIdentificationSteps);
  }
  if (!steps) steps = std::max(kDefaultSteps, 2 * fewest);
  if (*steps < fewest || *steps > kMaxIdentificationSteps) {
    return Invalid("identification.steps: is ", *steps, ", but this plant needs ", fewest, " to ",
                   kMaxIdentificationSteps);
  }
  return IdentificationOptions{.steps = static_cast<int>(*steps), .lags = static_cast<int>(*lags)};
}

void ChooseOrigin(const Observation& first, Vector& origin) {
  const bool regulates = std::ranges::all_of(first.r, [](double r) { return r == 0; });
  origin = AsVector(regulates ? first.r : first.y);
}

Identification::Identification(const Problem& problem, const IdentificationOptions& options,
                               const Matrix& gain)
    : n_(problem.outputs),
      m_(problem.inputs),
      options_(options),
      u0_(problem.u0),
      probe_(problem.probe),
      random_(problem.seed, kProbeStream),
      rejection_(kUnusable) {
  for (Vector* v : {&origin_, &previous_y_, &shift_, &offset_, &fit_, &deviation_}) v->setZero(n_);
  for (Matrix* M : {&A_, &square_, &spare_}) M->setZero(n_, n_);
  B_.setZero(n_, m_);
  signs_.setZero((options.lags + 1) * m_);
  const int regressed = 2 * n_ + m_ + 1;
  samples_.setZero(regressed + signs_.size(), kBatch);
  moments_.setZero(samples_.rows(), regressed);
  normal_.setZero(n_ + m_, n_ + m_);
  solution_.setZero(n_ + m_, n_);
  product_.setZero(n_ + m_, n_);
  scale_.setZero(n_ + m_);
  Restart(gain);
}

void Identification::Restart(const Matrix& gain) {
  K_ = gain;
  started_ = linked_ = false;
  doublings_ = unchanged_ = 0;
  fault_ = Fault::kNone;
  BeginRound();
}

void Identification::Reject(const char* reason) {
  fault_ = Fault::kRejected;
  rejection_ = reason;
  linked_ = false;
}

void Identification::Lengthen() { doublings_ = std::min(doublings_ + 1, kMaxDoublings); }

void Identification::BeginRound() {
  step_ = recorded_ = 0;
  moments_.setZero();
}

Verdict Identification::Act(const Observation& observation, const Mode& mode, MutableValues u) {
  if (!started_ && !options_.as_published) ChooseOrigin(observation, origin_);
  const bool was_stuck = unchanged_ >= kStuckSteps;
  const bool probes = !mode.frozen && !mode.shadow;
  const bool moved = !started_ || !std::ranges::equal(observation.y, AsValues(previous_y_));
  unchanged_ = moved || !probes ? 0 : std::min(unchanged_ + 1, kStuckSteps);
  const bool stuck = unchanged_ >= kStuckSteps;
  if (!mode.frozen) {
    if (step_++ == 0) shift_ = AsVector(observation.y);
    if (linked_ && observation.continues && !stuck && !was_stuck) Record(observation);
  }
  started_ = true;
  linked_ = !mode.frozen;

  std::copy_backward(signs_.data(), signs_.data() + signs_.size() - m_,
                     signs_.data() + signs_.size());
  for (int i = 0; i < n_; ++i) previous_y_[i] = observation.y[i];
  for (int a = 0; a < m_; ++a) {
    double feedback = 0;
    for (int i = 0; !stuck && i < n_; ++i) feedback += K_(a, i) * (observation.y[i] - origin_[i]);
    signs_[a] = probes ? random_.Sign() : 0;
    u[a] = u0_[a] - feedback + probe_[a] * signs_[a];
  }

  Verdict verdict{
      .phase = Phase::kIdentifying, .flags = probes ? kProbing : 0U, .reason = Complaint()};
  if (verdict.reason != nullptr) verdict.flags |= kCannotControl;
  return verdict;
}

const char* Identification::Complaint() const {
  switch (unchanged_ >= kStuckSteps ? Fault::kStuck : fault_) {
    case Fault::kNone:
      break;
    case Fault::kStuck:
      return "a reading does not move under probing: check the sensor, or raise probe";
    case Fault::kNoResponse:
      return "the readings do not answer the probe: check the actuator, or raise probe";
    case Fault::kUnstable:
      return "gain does not stabilise the identified model; check its sign (u = −Kx)";
    case Fault::kRejected:
      return rejection_;
  }
  return nullptr;
}

void Identification::Record(const Observation& observation) {
  double* const x = samples_.col(recorded_++).data();
  double* const v = x + n_;
  double* const next = v + m_;
  for (int i = 0; i < n_; ++i) {
    x[i] = previous_y_[i] - shift_[i];
    next[i] = observation.y[i] - shift_[i];
  }
  for (int a = 0; a < m_; ++a) {
    double sum = observation.previous_u[a] - u0_[a];
    for (int i = 0; i < n_; ++i) sum += K_(a, i) * x[i];
    v[a] = sum;
  }
  next[n_] = 1;
  std::copy_n(signs_.data(), signs_.size(), next + n_ + 1);
}

void Identification::AddRecorded() {
  Multiply(samples_.leftCols(recorded_),
           samples_.topLeftCorner(moments_.cols(), recorded_).transpose(), moments_, 1, 1);
  recorded_ = 0;
}

bool Identification::Learn() {
  const bool ended = step_ >= options_.steps << doublings_;
  if (recorded_ == kBatch || ended) AddRecorded();
  if (!ended) return false;
  fault_ = Fit();
  if (fault_ == Fault::kNoResponse) Lengthen();
  BeginRound();
  return fault_ == Fault::kNone;
}

Identification::Fault Identification::Fit() {
  const int p = n_ + m_;
  const int one = p + n_;
  const double count = moments_(one, one);
  if (2 * count < FewestSteps(n_, m_)) return unchanged_ > 0 ? Fault::kStuck : Fault::kNoResponse;
  if (options_.as_published) SolveAsPublished();
  // Row `one` keeps the sums, and the rest become moments about the means.
  for (int j = 0; j < one; ++j) {
    const double mean = moments_(one, j) / count;
    for (int i = 0; i < moments_.rows(); ++i) {
      if (i != one) moments_(i, j) -= moments_(i, one) * mean;
    }
  }
  for (int i = 0; i < n_; ++i) {
    if (moments_(i, i) <= 0) return Fault::kStuck;
  }
  if (!options_.as_published) SolveInstrumental();

  // solution_ is [C B]ᵀ.
  square_ = solution_.topRows(n_).transpose();
  B_ = solution_.bottomRows(m_).transpose();
  A_ = square_;
  Multiply(B_, K_, A_, 1, 1);
  offset_ = shift_ + moments_.col(one).segment(p, n_) / count;
  Multiply(solution_.transpose(), moments_.col(one).head(p), offset_, -1 / count, 1);
  Multiply(A_, shift_, offset_, -1, 1);
  Multiply(B_, u0_, offset_, -1, 1);
  if (!PowersVanish(square_, spare_)) return Fault::kUnstable;

  Multiply(moments_.topLeftCorner(p, p), solution_, product_);
  for (int i = 0; i < n_; ++i) {
    const double variation = moments_(p + i, p + i);
    double residual = variation;
    for (int j = 0; j < p; ++j) {
      residual += solution_(j, i) * (product_(j, i) - 2 * moments_(j, p + i));
    }
    residual = std::max(residual, 1e-12 * variation);
    const double change = variation - 2 * moments_(i, p + i) + moments_(i, i);
    fit_[i] = change > residual ? 1 - residual / change : 0;
    deviation_[i] = std::sqrt(residual / std::max(count - p - 1, 1.0));
  }
  return ProbeWasAnswered() ? Fault::kNone : Fault::kNoResponse;
}

void Identification::SolveInstrumental() {
  const int p = n_ + m_;
  const auto with_signs = moments_.bottomRows(signs_.size());
  const auto weight = static_cast<double>(signs_.size());
  normal_ = moments_.topLeftCorner(p, p);
  solution_ = moments_.block(0, p, p, n_);
  Multiply(with_signs.leftCols(p).transpose(), with_signs.leftCols(p), normal_, 1, weight);
  Multiply(with_signs.leftCols(p).transpose(), with_signs.middleCols(p, n_), solution_, 1, weight);
  FactorScaled(normal_, AsMutableValues(scale_));
  SolveScaled(normal_, AsValues(scale_), solution_);
}

// With Qⱼ = E[x′ ηᵀₖ₋ⱼ], G₀ = [Q₀ … Q_λ₋₁] and G₁ = [Q₁ … Q_λ]: B = Q₀ and C = G₁G₀ᵀ(G₀G₀ᵀ)⁻¹.
void Identification::SolveAsPublished() {
  const int one = 2 * n_ + m_;
  const auto G0 = moments_.block(one + 1, n_ + m_, options_.lags * m_, n_);  // both transposed
  const auto G1 = moments_.block(one + 1 + m_, n_ + m_, options_.lags * m_, n_);
  Multiply(G0.transpose(), G0, square_);
  Multiply(G0.transpose(), G1, solution_.topRows(n_));
  FactorScaled(square_, AsMutableValues(scale_));
  SolveScaled(square_, AsValues(scale_), solution_.topRows(n_));
  for (int a = 0; a < m_; ++a) {
    solution_.row(n_ + a) = G0.row(a) / (moments_(one, one) * probe_[a]);
  }
}

// Whether some element of B stands clear of its standard error, allowing for how many there are.
bool Identification::ProbeWasAnswered() {
  normal_ = moments_.topLeftCorner(n_ + m_, n_ + m_);
  FactorScaled(normal_, AsMutableValues(scale_));
  const double threshold = 3.5 + std::sqrt(std::log(n_ * m_));
  for (int a = 0; a < m_; ++a) {
    const double own_share = normal_(n_ + a, n_ + a);  // of the input's movement
    if (own_share < 1e-4) continue;
    for (int i = 0; i < n_; ++i) {
      if (std::abs(B_(i, a)) * own_share > threshold * deviation_[i] * scale_[n_ + a]) return true;
    }
  }
  return false;
}

// For one state it is σ / √(steps·var x), where σ² = (1 − fit)·var Δx and var Δx = 2(1 − C)·var x.
// For several, this takes the worst fit and the mean of C's poles.
double Identification::PoleError() const {
  const double pole = (A_.trace() - B_.cwiseProduct(K_.transpose()).sum()) / n_;
  return std::sqrt(2 * (1 - pole) * (1 - fit_.minCoeff()) / (options_.steps << doublings_));
}

Description Identification::Describe(bool accepted) const {
  Description description{.K = K_};
  description.matrices["origin"] = origin_;
  if (accepted) {
    description.A = A_;
    description.B = B_;
    description.offset = offset_;
    description.fit = fit_;
    description.verdict = "A round of probing has identified the model.";
  } else {
    const char* const complaint = Complaint();
    description.verdict = std::string("There is no model yet, because ") +
                          (complaint != nullptr ? complaint : "the probing has not ended") + ".";
    description.figures["identification_steps_left"] = (options_.steps << doublings_) - step_;
  }
  return description;
}

// The round in progress is exact. Without it, the round begins again.
void Identification::Archive(StateArchive& archive) {
  const auto progress = [&] {
    archive.Integer("doublings", doublings_, 0, kMaxDoublings);
    archive.Integer("unchanged", unchanged_, 0, kStuckSteps);
    archive.Integer("fault", fault_, 0, static_cast<int>(Fault::kRejected));
  };
  const auto feedback = [&] {
    archive.Reals("gain", K_);
    archive.Reals("origin", origin_);
    archive.Reals("previous_y", previous_y_);
  };
  const auto model = [&] {
    archive.Reals("A", A_);
    archive.Reals("B", B_);
    archive.Reals("offset", offset_);
    archive.Reals("fit", fit_);
  };
  const auto place = [&] {
    archive.Bool("linked", linked_);
    archive.Integer("step", step_, 0, options_.steps << kMaxDoublings);
  };
  const auto sums = [&] {
    archive.Integer("recorded", recorded_, 0, kBatch - 1);
    archive.Reals("samples", std::span(samples_.data(), samples_.rows() * recorded_));
    if (step_ > 0) archive.Reals("moments", moments_);
  };
  const auto probes = [&] {
    archive.Reals("signs", signs_);
    archive.Reals("shift", shift_);
  };
  if (archive.format() == 1) {
    random_.Archive(archive);
    archive.Bool("started", started_);
    place();
    progress();
    sums();
    feedback();
    probes();
    return model();
  }
  archive.Durable("identification", 1, [&] {
    archive.Bool("started", started_);
    progress();
    feedback();
    model();
  });
  const bool exact = archive.Exact("identification", 1, [&] {
    random_.Archive(archive);
    place();
    sums();
    probes();
  });
  if (exact) return;
  linked_ = false;
  signs_.setZero();
  BeginRound();
}

size_t Identification::Bytes() const {
  return sizeof(*this) + sizeof(double) * (samples_.size() + moments_.size() + 7 * normal_.size());
}

}  // namespace loopwise
