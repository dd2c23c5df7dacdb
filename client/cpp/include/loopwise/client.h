// The C++ client of a Loopwise server. Errors carry the gRPC status codes of docs/protocol.md.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "loopwise/client/connection.h"
#include "loopwise/client/job.h"
#include "loopwise/client/session.h"

namespace loopwise::client {

// Any thread may use it, and copies share one connection. Sessions and jobs may outlive it.
class Client {
 public:
  // The first call is what opens the connection. FindConnection describes `address`.
  static absl::StatusOr<Client> Connect(const std::string& address = "");
  static absl::StatusOr<Client> Connect(const Connection& connection);

  // A session with a name stays on the server until it is deleted.
  absl::StatusOr<Session> Open(const v1::LoopConfig& config, const std::string& name = "") const;
  // Member i is the loop that `config` describes, with the seed config.seed + i.
  absl::StatusOr<Session> OpenFleet(uint32_t members, const v1::LoopConfig& config,
                                    const std::string& name = "") const;
  // Leaves the session's writer undisturbed until the handle first steps.
  absl::StatusOr<Session> Attach(const std::string& id_or_name) const;
  absl::StatusOr<Session> Restore(std::string_view snapshot, const std::string& name = "") const;
  absl::StatusOr<std::vector<v1::Session>> ListSessions() const;
  // Passes on each response of the Watch call, twice a second, until `take` returns false. If the
  // link breaks, it either starts again with a response marked `first`, or fails.
  absl::Status Watch(const v1::WatchRequest& request,
                     absl::FunctionRef<bool(const v1::WatchResponse&)> take) const;

  absl::StatusOr<Job> Submit(const v1::Spec& spec) const;
  absl::StatusOr<Job> FindJob(const std::string& id) const;
  absl::StatusOr<std::vector<v1::Job>> ListJobs() const;

 private:
  explicit Client(std::shared_ptr<const Rpc> rpc) : rpc_(std::move(rpc)) {}

  absl::StatusOr<Session> Create(uint32_t members, const v1::LoopConfig& config,
                                 const std::string& name) const;

  std::shared_ptr<const Rpc> rpc_;
};

}  // namespace loopwise::client
