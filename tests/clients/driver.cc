// Plays the shared scenarios through the C++ client. tests/e2e/clients/drivers.py describes
// the commands.
#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <optional>
#include <string>

#include "absl/strings/escaping.h"
#include "loopwise/client.h"

namespace loopwise::client {
namespace {

using Reply = absl::StatusOr<std::string>;

template <typename Message>
Message As(const std::string& bytes) {
  Message message;
  message.ParseFromString(bytes);
  return message;
}

template <typename Message>
Reply Encode(const absl::StatusOr<Message>& message) {
  if (!message.ok()) return message.status();
  return message->SerializeAsString();
}

Reply Encode(const absl::Status& status) { return status.ok() ? Reply("") : Reply(status); }

template <typename Value>
std::span<const Value> Span(const google::protobuf::RepeatedField<Value>& field) {
  return {field.data(), field.data() + field.size()};
}

class Driver {
 public:
  explicit Driver(Client client) : client_(std::move(client)) {}

  Reply Obey(const std::string& verb, Seconds timeout, const std::string& bytes) {
    if (verb == "step") return Step(As<v1::StepRequest>(bytes), timeout);
    if (verb == "open") return Open(As<v1::OpenRequest>(bytes));
    if (verb == "attach") return Keep(client_.Attach(As<v1::GetRequest>(bytes).session()));
    if (verb == "restore") return Keep(client_.Restore(As<v1::RestoreRequest>(bytes).chunk()));
    if (verb == "list") return List();
    if (verb == "update") return Encode(session_->Update(As<v1::UpdateRequest>(bytes)));
    if (verb == "take_over") return Encode(session_->TakeOver());
    if (verb == "watch") return FirstChange(As<v1::WatchRequest>(bytes));
    if (verb == "model") return Encode(session_->Model());
    if (verb == "plan") return Encode(session_->Plan());
    if (verb == "history") return Encode(session_->History());
    if (verb == "snapshot") return session_->Snapshot();
    if (verb == "delete") return Encode(session_->Delete());
    if (verb == "submit") return Keep(client_.Submit(As<v1::Spec>(bytes)));
    if (verb == "find") return Keep(client_.FindJob(As<v1::GetJobRequest>(bytes).job()));
    if (verb == "wait") return Encode(job_->Wait(timeout));
    if (verb == "cancel") return Encode(job_->Cancel());
    if (verb == "results") return MeanCosts();
    if (verb == "trajectory") return Encode(job_->Trajectory(As<v1::TrajectoryRequest>(bytes)));
    return absl::UnimplementedError(verb);
  }

 private:
  Reply Keep(absl::StatusOr<Session> session) {
    if (!session.ok()) return session.status();
    return session_.emplace(*std::move(session)).id();
  }

  Reply Keep(absl::StatusOr<Job> job) {
    if (!job.ok()) return job.status();
    return job_.emplace(*std::move(job)).id();
  }

  Reply Open(const v1::OpenRequest& request) {
    if (request.members() == 0) return Keep(client_.Open(request.config(), request.name()));
    return Keep(client_.OpenFleet(request.members(), request.config(), request.name()));
  }

  Reply Step(const v1::StepRequest& request, Seconds timeout) {
    const auto u =
        session_->Step(Span(request.y()), Span(request.r()),
                       {Span(request.applied()), Span(request.preview()), request.new_episode(),
                        Span(request.new_episode_members()), timeout, Span(request.d()),
                        Span(request.y_low()), Span(request.y_high()), Span(request.price())});
    if (!u.ok()) return u.status();
    v1::StepResponse response = session_->last();
    response.mutable_u()->Assign(u->begin(), u->end());
    return response.SerializeAsString();
  }

  Reply List() {
    const auto sessions = client_.ListSessions();
    if (!sessions.ok()) return sessions.status();
    v1::ListResponse all;
    for (const v1::Session& session : *sessions) *all.add_sessions() = session;
    return all.SerializeAsString();
  }

  Reply FirstChange(const v1::WatchRequest& request) {
    std::string first;
    const absl::Status status = client_.Watch(request, [&](const v1::WatchResponse& change) {
      first = change.SerializeAsString();
      return false;
    });
    return status.ok() ? Reply(first) : Reply(status);
  }

  Reply MeanCosts() {
    const auto results = job_->Results();
    if (!results.ok()) return results.status();
    const auto& columns = job_->layout().columns();
    const auto column = std::find(columns.begin(), columns.end(), "mean_cost") - columns.begin();
    v1::ResultsResponse costs;
    *costs.mutable_seeds() = results->seeds();
    for (int run = 0; run < results->runs_size(); ++run) {
      costs.add_values(results->values(run * columns.size() + column));
    }
    return costs.SerializeAsString();
  }

  Client client_;
  std::optional<Session> session_;
  std::optional<Job> job_;
};

}  // namespace
}  // namespace loopwise::client

int main(int /*count*/, char** arguments) {
  using namespace loopwise::client;
  Connection connection = FindConnection(arguments[1]).value();
  connection.timeout = Seconds(std::strtod(arguments[2], nullptr));
  Driver driver(Client::Connect(connection).value());
  std::ios::sync_with_stdio(false);
  std::string verb, text, bytes;
  for (double seconds = 0; std::cin >> verb >> seconds && std::getline(std::cin, text);) {
    absl::Base64Unescape(text, &bytes);
    const Reply reply = driver.Obey(verb, Seconds(seconds), bytes);
    std::cout << reply.status().raw_code() << ' '
              << absl::Base64Escape(reply.ok() ? *reply : reply.status().message()) << '\n'
              << std::flush;
  }
}
