// Identifies x′ = Ax + Bu + offset + w by probing a plant that a given gain K stabilises:
//
//   u = u0 − K(x − origin) + probe ∘ η,   each ηᵢ = ±1 at random.
//
// With C = A − BK and v = u + Kx, the plant is x′ = Cx + Bv + …. No disturbance depends on η, so
// for j = 0 … lags, whatever w is,
//
//   E[x′ ηᵀₖ₋ⱼ] = C·E[x ηᵀₖ₋ⱼ] + B·E[v ηᵀₖ₋ⱼ].
//
// The tracking paper's SysId replaces E[v ηᵀₖ₋ⱼ] by I or 0, its value in theory. By default we
// measure all three moments about their means, which makes this an instrumental-variable fit: it is
// exact without noise, and holds under clipping, offsets and resets. Ordinary least squares, at the
// weight of the instruments' own sampling error, settles the directions that the probe hardly
// reaches.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "core/archive.h"
#include "core/control/controller.h"
#include "core/control/problem.h"
#include "core/math/matrix.h"
#include "core/math/random.h"

namespace loopwise {

inline constexpr int kMaxIdentificationSteps = 10'000'000;
inline constexpr int kMaxInstruments = 2048;  // (lags + 1) × inputs

struct IdentificationOptions {
  int steps = 0;              // T₀
  int lags = 0;               // λ
  bool as_published = false;  // the paper's estimator, with the origin at zero
};

// Fills in the defaults, and checks them and that `problem` can be probed.
absl::StatusOr<IdentificationOptions> ResolveIdentification(const Problem& problem,
                                                            std::optional<int64_t> steps = {},
                                                            std::optional<int64_t> lags = {},
                                                            std::optional<uint64_t> horizon = {});

// The state at which the feedback is zero, from a loop's first step: its reading, so that the loop
// starts without a bump in any units. A loop that is asked for r = 0 is in deviations already.
void ChooseOrigin(const Observation& first, Vector& origin);

// Only the constructor and Describe allocate.
class Identification {
 public:
  // `gain` is inputs × outputs.
  Identification(const Problem& problem, const IdentificationOptions& options, const Matrix& gain);

  // Starts over under another gain.
  void Restart(const Matrix& gain);
  // Probes for another round, because the model is of no use to the caller. Verdicts carry
  // kCannotControl and `reason` meanwhile; Archive saves the flag, and a general reason.
  void Reject(const char* reason);
  // Doubles the length of a round, up to a limit.
  void Lengthen();

  // Writes the action. It does not probe in shadow, and neither probes nor learns when frozen.
  Verdict Act(const Observation& observation, const Mode& mode, MutableValues u);
  // Runs once after each Act. True when a round of probing has just ended with a model that the
  // probe bears out and the gain stabilises. Otherwise another round follows, and verdicts say why.
  bool Learn();

  // The latest model.
  const Matrix& A() const { return A_; }
  const Matrix& B() const { return B_; }
  const Vector& offset() const { return offset_; }
  const Matrix& gain() const { return K_; }
  const Vector& origin() const { return origin_; }
  // The standard error of its poles, roughly.
  double PoleError() const;

  // K, the progress so far and a verdict; the model too, if `accepted`.
  Description Describe(bool accepted) const;
  void Archive(StateArchive& archive);
  size_t Bytes() const;

 private:
  enum class Fault : uint8_t { kNone, kStuck, kNoResponse, kUnstable, kRejected };

  // What keeps it from a model, in words, or null.
  const char* Complaint() const;
  void BeginRound();
  void Record(const Observation& observation);
  void AddRecorded();
  Fault Fit();
  void SolveInstrumental();
  void SolveAsPublished();
  bool ProbeWasAnswered();

  int n_, m_;
  IdentificationOptions options_;
  Vector u0_, probe_;
  Matrix K_;
  Random random_;

  bool started_ = false;  // origin_ is chosen
  bool linked_ = false;   // previous_y_ and signs_ are those of the step before
  int step_ = 0;          // of this round
  int doublings_ = 0;     // of the round's length
  int unchanged_ = 0;     // steps since the reading last moved
  Fault fault_ = Fault::kNone;
  const char* rejection_;
  Vector origin_, previous_y_;
  Vector signs_;  // η, newest first

  // A sample is [x; v; x′; 1; η…], with x measured from the round's first reading, `shift_`.
  Vector shift_;
  Matrix samples_;  // a column each, not yet in moments_
  int recorded_ = 0;
  Matrix moments_;  // Σ sample·[x; v; x′; 1]ᵀ

  Matrix A_, B_;
  Vector offset_;
  Vector fit_;  // the share of each state's change that the model predicts

  Matrix normal_, solution_, product_, square_, spare_;  // workspace
  Vector scale_, deviation_;
};

}  // namespace loopwise
