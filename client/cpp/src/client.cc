#include "loopwise/client.h"

#include "rpc.h"

namespace loopwise::client {

absl::StatusOr<Client> Client::Connect(const std::string& address) {
  const absl::StatusOr<Connection> connection = FindConnection(address);
  if (!connection.ok()) return connection.status();
  return Connect(*connection);
}

absl::StatusOr<Client> Client::Connect(const Connection& connection) {
  if (absl::Status checked = connection.Check(); !checked.ok()) return checked;
  return Client(std::make_shared<Rpc>(connection));
}

absl::StatusOr<Session> Client::Open(const v1::LoopConfig& config, const std::string& name) const {
  return Create(0, config, name);
}

absl::StatusOr<Session> Client::OpenFleet(uint32_t members, const v1::LoopConfig& config,
                                          const std::string& name) const {
  if (members == 0) return absl::InvalidArgumentError("members: a fleet needs at least one");
  return Create(members, config, name);
}

absl::StatusOr<Session> Client::Create(uint32_t members, const v1::LoopConfig& config,
                                       const std::string& name) const {
  v1::OpenRequest request;
  *request.mutable_config() = config;
  request.set_name(name);
  request.set_members(members);
  request.set_request_id(NewRequestId());
  request.set_writer(NewWriter());
  const auto response = rpc_->Fetch<v1::OpenResponse>(SessionMethod("Open"), request);
  if (!response.ok()) return response.status();
  return Session(rpc_, response->session(), request.writer());
}

absl::StatusOr<Session> Client::Attach(const std::string& id_or_name) const {
  v1::GetRequest request;
  request.set_session(id_or_name);
  const auto response = rpc_->Fetch<v1::GetResponse>(SessionMethod("Get"), request);
  if (!response.ok()) return response.status();
  return Session(rpc_, response->session(), std::nullopt);
}

absl::StatusOr<Session> Client::Restore(std::string_view snapshot, const std::string& name) const {
  constexpr size_t kChunkBytes = 1 << 20;
  const uint64_t writer = NewWriter();
  v1::RestoreRequest request;
  request.set_name(name);
  request.set_request_id(NewRequestId());
  request.set_writer(writer);
  std::vector<std::string> requests;
  do {
    request.mutable_chunk()->assign(snapshot.substr(0, kChunkBytes));
    snapshot.remove_prefix(request.chunk().size());
    requests.push_back(request.SerializeAsString());
    request.Clear();
  } while (!snapshot.empty());
  const auto response =
      rpc_->Upload<v1::RestoreResponse>(SessionMethod("Restore"), requests, After(rpc_->timeout()));
  if (!response.ok()) return response.status();
  return Session(rpc_, response->session(), writer);
}

absl::StatusOr<std::vector<v1::Session>> Client::ListSessions() const {
  const auto all = rpc_->Fetch<v1::ListResponse>(SessionMethod("List"), v1::ListRequest());
  if (!all.ok()) return all.status();
  return std::vector(all->sessions().begin(), all->sessions().end());
}

absl::Status Client::Watch(const v1::WatchRequest& request,
                           absl::FunctionRef<bool(const v1::WatchResponse&)> take) const {
  const std::string bytes = request.SerializeAsString();
  bool wanted = true;
  const absl::Status status = rpc_->Invoke(
      SessionMethod("Watch"), {&bytes, 1}, After(rpc_->timeout()), [] {},
      [&](const std::string& received) {
        v1::WatchResponse response;
        if (absl::Status parsed = Parse(received, response); !parsed.ok()) return parsed;
        wanted = take(response);
        return wanted ? absl::OkStatus() : absl::AbortedError("the caller has had enough");
      });
  return wanted ? status : absl::OkStatus();
}

absl::StatusOr<Job> Client::Submit(const v1::Spec& spec) const {
  v1::SubmitJobRequest request;
  *request.mutable_spec() = spec;
  request.set_request_id(NewRequestId());
  const auto response = rpc_->Fetch<v1::SubmitJobResponse>(JobMethod("SubmitJob"), request);
  if (!response.ok()) return response.status();
  return Job(rpc_, response->job().id(), response->layout());
}

absl::StatusOr<Job> Client::FindJob(const std::string& id) const {
  v1::GetJobRequest request;
  request.set_job(id);
  const auto response = rpc_->Fetch<v1::GetJobResponse>(JobMethod("GetJob"), request);
  if (!response.ok()) return response.status();
  return Job(rpc_, id, response->layout());
}

absl::StatusOr<std::vector<v1::Job>> Client::ListJobs() const {
  const auto all = rpc_->Fetch<v1::ListJobsResponse>(JobMethod("ListJobs"), v1::ListJobsRequest());
  if (!all.ok()) return all.status();
  return std::vector(all->jobs().begin(), all->jobs().end());
}

}  // namespace loopwise::client
