#include "loopwise/client/job.h"

#include "rpc.h"

namespace loopwise::client {
namespace {

template <typename Request>
Request About(const std::string& job) {
  Request request;
  request.set_job(job);
  return request;
}

bool HasEnded(const v1::Job& job) { return job.state() >= v1::JOB_STATE_DONE; }

}  // namespace

absl::StatusOr<v1::Job> Job::Describe() const {
  const auto response =
      rpc_->Fetch<v1::GetJobResponse>(JobMethod("GetJob"), About<v1::GetJobRequest>(id_));
  if (!response.ok()) return response.status();
  return response->job();
}

absl::StatusOr<v1::Job> Job::Wait(Seconds timeout,
                                  const std::function<void(const v1::Job&)>& progress) const {
  const Deadline deadline = After(timeout);
  const std::string request = About<v1::WatchJobRequest>(id_).SerializeAsString();
  v1::WatchJobResponse news;
  absl::Status status = Retry(deadline, [&] {
    const std::unique_ptr<Call> call = rpc_->Start(JobMethod("WatchJob"));
    if (absl::Status sent = call->Send(request, true, deadline); !sent.ok()) return sent;
    while (!HasEnded(news.job())) {
      if (absl::Status read = call->Receive(deadline); !read.ok()) return read;
      if (call->ended()) return absl::UnavailableError("the server ended the stream");
      if (absl::Status parsed = Parse(call->received(), news); !parsed.ok()) return parsed;
      if (progress) progress(news.job());
    }
    return absl::OkStatus();
  });
  if (!status.ok()) return status;
  return news.job();
}

absl::StatusOr<v1::ResultsResponse> Job::Results(v1::ResultsRequest range) const {
  range.set_job(id_);
  return rpc_->Fetch<v1::ResultsResponse>(JobMethod("Results"), range);
}

absl::StatusOr<v1::TrajectoryResponse> Job::Trajectory(v1::TrajectoryRequest run) const {
  run.set_job(id_);
  return rpc_->Fetch<v1::TrajectoryResponse>(
      JobMethod("Trajectory"), run, [](auto& whole, auto& chunk) {
        chunk.clear_start();
        MoveToEnd(*chunk.mutable_phases(), *whole.mutable_phases());
        whole.MergeFrom(chunk);
      });
}

absl::Status Job::Cancel() const {
  const auto request = About<v1::CancelJobRequest>(id_);
  return rpc_->Fetch<v1::CancelJobResponse>(JobMethod("CancelJob"), request).status();
}

absl::Status Job::Delete() const {
  const auto request = About<v1::DeleteJobRequest>(id_);
  return Deleted(rpc_->Fetch<v1::DeleteJobResponse>(JobMethod("DeleteJob"), request).status());
}

}  // namespace loopwise::client
