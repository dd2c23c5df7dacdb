// A benchmark job on the server.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "loopwise/client/connection.h"
#include "loopwise/v1/jobs.pb.h"

namespace loopwise::client {

class Rpc;

// Any thread may use it. Destroying the handle leaves the job running.
class Job {
 public:
  const std::string& id() const { return id_; }
  // The labels and columns that the results refer to.
  const v1::Layout& layout() const { return layout_; }

  absl::StatusOr<v1::Job> Describe() const;
  // Returns the job once it is done, cancelled or failed, and follows it across restarts of the
  // server. A timeout ends the wait and not the job.
  absl::StatusOr<v1::Job> Wait(Seconds timeout,
                               const std::function<void(const v1::Job&)>& progress = {}) const;
  // These two fill in their request's `job`, and join the chunks of the answer.
  absl::StatusOr<v1::ResultsResponse> Results(v1::ResultsRequest range = {}) const;
  absl::StatusOr<v1::TrajectoryResponse> Trajectory(v1::TrajectoryRequest run) const;
  absl::Status Cancel() const;
  absl::Status Delete() const;

 private:
  friend class Client;

  Job(std::shared_ptr<const Rpc> rpc, std::string id, v1::Layout layout)
      : rpc_(std::move(rpc)), id_(std::move(id)), layout_(std::move(layout)) {}

  std::shared_ptr<const Rpc> rpc_;
  std::string id_;
  v1::Layout layout_;
};

}  // namespace loopwise::client
