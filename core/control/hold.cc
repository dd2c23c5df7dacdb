#include "core/control/hold.h"

#include <utility>

namespace loopwise {
namespace {

class Hold final : public Controller {
 public:
  explicit Hold(Vector u0) : u0_(std::move(u0)) {}

  Verdict Act(const Observation& /*observation*/, MutableValues u) override {
    AsMutableVector(u) = u0_;
    return {};
  }

  absl::Status Update(const Problem& /*problem*/, const Mode& /*mode*/) override {
    return absl::OkStatus();
  }

  Description Describe() const override { return {.ready = true}; }
  void Archive(StateArchive& /*archive*/) override {}
  size_t Bytes() const override { return sizeof(*this) + sizeof(double) * u0_.size(); }

 private:
  Vector u0_;
};

}  // namespace

std::unique_ptr<Controller> MakeHold(const Problem& problem) {
  return std::make_unique<Hold>(problem.u0);
}

}  // namespace loopwise
