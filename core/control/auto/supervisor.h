// Judges whether the controller is doing any good, and withdraws it for a while if not.
//
// It withdraws when the readings do not answer even the largest probe. It also withdraws when the
// input strains for long while the error stays well above what the first reading would have made
// it, which is the best guess at what holding u0 gives; or without straining, if it is far above.
// The fallback then tests that guess: if the error grows under it, control resumes at once, and
// errors of that size are excused from then on. Otherwise learning starts afresh after a pause,
// which is longer each time. The first pause for doing worse keeps what was learned: a plant that
// drifts may be far away by then, and costly to learn again.
#pragma once

#include <cstdint>

#include "core/control/auto/account.h"
#include "core/control/auto/learner.h"

namespace loopwise::adaptive {

class Supervisor {
 public:
  explicit Supervisor(int outputs);

  void Observe(const Learner& learner, const Account& account);

  // Makes the next step the last of a pause.
  void Retry();
  // Ends a withdrawal, for a plant that has been set up again.
  void Resume();

  // Why the controller is not to be relied on, or null.
  const char* complaint() const;
  // Whether the fallback is to be sent.
  bool withdrawn() const { return pause_ > 0; }
  // Whether this step ends a pause after which learning should start again.
  bool retry() const { return retry_; }
  // Whether the error has been growing for a while, and is well above the noise.
  bool slipping() const { return slipping_ >= kSlip; }
  // The factor on the probe.
  double boost() const;
  // Whether any reading has differed from the first.
  bool moved() const { return moved_; }

  void Archive(StateArchive& archive);

 private:
  static constexpr int kSlip = 8;

  enum class Fault : uint8_t { kNoAnswer, kWorse };

  void Judge(const Learner& learner, const Account& account);
  void Withdraw(Fault fault);

  bool moved_ = false;
  bool retry_ = false;
  bool suspect_ = false;  // it is doing worse, but has not withdrawn yet
  int silence_ = 0;       // the steps for which no input has had a clear effect
  int overdue_ = 0;       // how many of those are beyond what a delay explains
  // Squared errors: the last; averaged over a few steps, and over many; at rest; and excused.
  Buffer last_, recent_, usual_, baseline_, excused_;
  double unrest_ = 0;  // the recent size of the moves
  double blame_ = 0;
  int slipping_ = 0;  // up by one on each step that the error grows, and else down by two
  int pause_ = 0;
  int failures_ = 0;
  int calm_ = 0;  // the steps since the last withdrawal
  Fault fault_ = Fault::kNoAnswer;
};

}  // namespace loopwise::adaptive
