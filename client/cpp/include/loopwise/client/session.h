// One control loop on the server, or a fleet of them.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "loopwise/client/connection.h"
#include "loopwise/v1/sessions.pb.h"

namespace loopwise::client {

class Rpc;

// The rest of a StepRequest, which sessions.proto describes.
struct StepOptions {
  std::span<const double> applied;
  std::span<const double> preview;
  bool new_episode = false;
  std::span<const uint32_t> new_episode_members;
  std::optional<Seconds> timeout;  // the default is the connection's
  // Each is the present row, or a row per step from now on, whose last holds.
  std::span<const double> d, y_low, y_high, price;
};

// One thread at a time may step a session; the const methods are for any thread. Destroying the
// handle leaves the session on the server.
class Session {
 public:
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  // Sends the reading `y` and the reference `r`, and returns the action, which is valid until the
  // next step. In a fleet each has a row per member. With a band, `r` may be empty.
  //
  // A broken link is mended within the timeout. After a timeout, just step again with a new
  // reading: the late answer is dropped, and the server is told that its action went unused.
  absl::StatusOr<std::span<const double>> Step(std::span<const double> y, std::span<const double> r,
                                               const StepOptions& options = {});
  // The whole answer to the last step that succeeded: its number, phase and flags.
  const v1::StepResponse& last() const;

  // The session as it stood when this handle was made.
  const v1::Session& info() const { return info_; }
  const std::string& id() const { return info_.id(); }
  // Its names, units and dt, which models, plans and histories carry too.
  const v1::Labels& labels() const { return info_.config().labels(); }

  // Where these take a request, they fill in its `session`.
  absl::StatusOr<v1::Session> Describe() const;
  absl::Status Update(v1::UpdateRequest changes) const;
  // Ends the shadow. The response's warning, if any, says that the loop will probe the plant.
  absl::StatusOr<v1::UpdateResponse> TakeOver() const;
  absl::StatusOr<v1::ModelResponse> Model(uint32_t member = 0) const;
  absl::StatusOr<v1::PlanResponse> Plan(uint32_t member = 0) const;
  absl::StatusOr<v1::HistoryResponse> History(v1::HistoryRequest range = {}) const;
  absl::StatusOr<std::string> Snapshot() const;
  absl::Status Delete() const;

 private:
  friend class Client;
  class Stepper;

  // Without a `writer`, the first step claims the session.
  Session(std::shared_ptr<const Rpc> rpc, v1::Session info, std::optional<uint64_t> writer);

  std::shared_ptr<const Rpc> rpc_;
  v1::Session info_;
  std::unique_ptr<Stepper> stepper_;
};

}  // namespace loopwise::client
