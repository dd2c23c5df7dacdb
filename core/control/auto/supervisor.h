// Judges whether the controller is doing any good, and withdraws it for a while if not.
#pragma once

#include "core/control/auto/learner.h"
#include "core/control/controller.h"

namespace loopwise::adaptive {

class Supervisor {
 public:
  explicit Supervisor(const Sizes& sizes);

  // Takes a step's row, and its reference in the same terms.
  void Observe(const Learner& learner, const double* sample, const double* reference, Link link,
               bool judged);
  // Why the controller is not to be relied on, or null.
  const char* complaint() const;
  // Whether the fallback is to be sent.
  bool withdrawn() const { return pause_ > 0; }
  // Whether this step ends a withdrawal, so that learning should start again.
  bool retry() const { return retry_; }
  // The factor on the probe.
  double boost() const;
  // Whether any reading has differed from the first.
  bool moved() const { return moved_; }

  void Archive(StateArchive& archive);

 private:
  enum class Fault : uint8_t { kNone, kNoAnswer, kWorse };

  void Withdraw(Fault fault);

  Sizes sizes_;
  bool moved_ = false;
  bool retry_ = false;
  int unanswered_ = 0;  // the steps for which no input has had a clear effect
  int pause_ = 0;
  int failures_ = 0;
  Fault fault_ = Fault::kNone;
};

}  // namespace loopwise::adaptive
