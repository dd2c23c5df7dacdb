#include "server/jobs/job_service.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "core/math/simd.h"
#include "core/status.h"
#include "server/jobs/dispatcher.h"
#include "server/jobs/job_table.h"
#include "server/jobs/outside_runs.h"
#include "server/jobs/plan.h"
#include "server/jobs/trajectory_streams.h"
#include "server/log.h"
#include "server/rpc/router.h"

namespace loopwise {
namespace {

constexpr int kJobsPerResponse = 1000;

v1::Build ThisBuild() {
  v1::Build build;
  build.set_version(LOOPWISE_VERSION);
  build.set_instruction_level(std::string(InstructionLevel()));
  return build;
}

}  // namespace

class JobService::Handlers {
 public:
  explicit Handlers(const Options& options) : table_(options, ThisBuild()) {
    if (const absl::Status loaded = table_.Load(); !loaded.ok()) {
      Log(LogLevel::kError, "jobs cannot be read: ", loaded.message());
    }
    dispatcher_.emplace(table_, options.workers);
  }

  Counts counts() const { return table_.counts(); }

  absl::StatusOr<v1::CheckSpecResponse> CheckSpec(v1::CheckSpecRequest& request,
                                                  const Abandoned& abandoned) {
    LOOPWISE_ASSIGN_OR_RETURN(jobs::Plan plan,
                              jobs::MakePlan(std::move(*request.mutable_spec()), abandoned));
    v1::CheckSpecResponse response;
    *response.mutable_layout() = std::move(plan.layout);
    *response.mutable_build() = ThisBuild();
    return response;
  }

  absl::StatusOr<v1::SubmitJobResponse> SubmitJob(v1::SubmitJobRequest& request,
                                                  const Abandoned& abandoned) {
    LOOPWISE_ASSIGN_OR_RETURN(jobs::Plan plan, jobs::MakePlan(request.spec(), abandoned));
    v1::SubmitJobResponse response;
    LOOPWISE_ASSIGN_OR_RETURN(*response.mutable_job(), table_.Submit(request, plan));
    *response.mutable_layout() = std::move(plan.layout);
    dispatcher_->Wake();
    return response;
  }

  absl::StatusOr<Source<v1::WatchJobResponse>> WatchJob(v1::WatchJobRequest& request) {
    return [this, &request,
            last = v1::Job()](v1::WatchJobResponse& response) mutable -> absl::StatusOr<Pulled> {
      const bool waited =
          last.state() != v1::JOB_STATE_UNSPECIFIED && table_.WaitBriefly(request.job());
      LOOPWISE_ASSIGN_OR_RETURN(const v1::Job job, Find(request.job()));
      if (job.state() == last.state() && job.runs_finished() == last.runs_finished()) {
        return waited ? Pulled::kWaited : Pulled::kLater;
      }
      *response.mutable_job() = last = job;
      return jobs::Ended(job) ? Pulled::kLast : Pulled::kMore;
    };
  }

  absl::StatusOr<v1::GetJobResponse> GetJob(v1::GetJobRequest& request) {
    LOOPWISE_ASSIGN_OR_RETURN(v1::Job job, Find(request.job()));
    LOOPWISE_ASSIGN_OR_RETURN(v1::GetJobResponse response, table_.store().ReadSpec(job.id()));
    *response.mutable_job() = std::move(job);
    if (!request.with_spec()) response.clear_spec();
    return response;
  }

  absl::StatusOr<v1::CancelJobResponse> CancelJob(v1::CancelJobRequest& request) {
    v1::CancelJobResponse response;
    LOOPWISE_ASSIGN_OR_RETURN(*response.mutable_job(), table_.Cancel(request.job()));
    return response;
  }

  absl::StatusOr<Source<v1::ListJobsResponse>> ListJobs(v1::ListJobsRequest& /*request*/) {
    LOOPWISE_ASSIGN_OR_RETURN(std::vector<v1::Job> all, table_.List());
    WakeIfQueued();
    return [all = std::move(all), next = size_t{0}](v1::ListJobsResponse& response) mutable {
      while (next < all.size() && response.jobs_size() < kJobsPerResponse) {
        *response.add_jobs() = std::move(all[next++]);
      }
      return next < all.size() ? Pulled::kMore : Pulled::kLast;
    };
  }

  absl::StatusOr<v1::DeleteJobResponse> DeleteJob(v1::DeleteJobRequest& request) {
    LOOPWISE_RETURN_IF_ERROR(table_.Delete(request.job()));
    return v1::DeleteJobResponse();
  }

  absl::StatusOr<Source<v1::ResultsResponse>> Results(v1::ResultsRequest& request) {
    LOOPWISE_ASSIGN_OR_RETURN(const v1::Job job, Find(request.job()));
    const uint64_t end = job.start() + job.runs();
    const uint64_t stop = request.has_stop() ? std::min(request.stop(), end) : end;
    return [this, &request, next = request.start(),
            stop](v1::ResultsResponse& response) mutable -> absl::StatusOr<Pulled> {
      if (next >= stop) return Pulled::kNothing;
      LOOPWISE_RETURN_IF_ERROR(
          table_.store().ReadResults(request.job(), next, stop, request.with_curves(), response));
      // A job that was deleted meanwhile must not pass for one with fewer results.
      LOOPWISE_RETURN_IF_ERROR(Find(request.job()).status());
      return response.runs().empty() ? Pulled::kNothing : Pulled::kMore;
    };
  }

  absl::StatusOr<Source<v1::TrajectoryResponse>> Trajectory(v1::TrajectoryRequest& request,
                                                            const Abandoned& abandoned) {
    if (!request.has_spec()) {
      LOOPWISE_ASSIGN_OR_RETURN(const v1::Job job, Find(request.job()));
      LOOPWISE_ASSIGN_OR_RETURN(v1::GetJobResponse stored, table_.store().ReadSpec(job.id()));
      request.mutable_spec()->Swap(stored.mutable_spec());
    }
    LOOPWISE_ASSIGN_OR_RETURN(jobs::Plan plan,
                              jobs::MakePlan(std::move(*request.mutable_spec()), abandoned));
    return trajectories_.Open(std::move(plan), request);
  }

  std::unique_ptr<jobs::OutsideRuns> Simulate(const Abandoned& abandoned) {
    return std::make_unique<jobs::OutsideRuns>(simulations_, abandoned);
  }

 private:
  // The store may have become readable only now, with jobs to go on with.
  void WakeIfQueued() {
    if (table_.counts().queued > 0) dispatcher_->Wake();
  }

  absl::StatusOr<v1::Job> Find(const std::string& id) {
    absl::StatusOr<v1::Job> job = table_.Find(id);
    WakeIfQueued();
    return job;
  }

  jobs::JobTable table_;
  std::optional<jobs::Dispatcher> dispatcher_;
  jobs::TrajectoryStreams trajectories_;
  jobs::SimulationBudget simulations_;
};

JobService::JobService(const Options& options) : handlers_(std::make_unique<Handlers>(options)) {}
JobService::~JobService() = default;

JobService::Counts JobService::counts() const { return handlers_->counts(); }

void JobService::Register(Router& router) {
  const std::string service = "/loopwise.v1.JobService/";
  const auto unary = [&]<typename Request, typename Response, typename... More>(
                         const char* name,
                         absl::StatusOr<Response> (Handlers::*handler)(Request&, More...)) {
    router.Unary<Request, Response>(service + name, std::bind_front(handler, handlers_.get()));
  };
  const auto download = [&]<typename Request, typename Response, typename... More>(
                            const char* name, absl::StatusOr<Source<Response>> (Handlers::*handler)(
                                                  Request&, More...)) {
    router.Download<Request, Response>(service + name, std::bind_front(handler, handlers_.get()));
  };
  unary("CheckSpec", &Handlers::CheckSpec);
  unary("SubmitJob", &Handlers::SubmitJob);
  download("WatchJob", &Handlers::WatchJob);
  unary("GetJob", &Handlers::GetJob);
  unary("CancelJob", &Handlers::CancelJob);
  download("ListJobs", &Handlers::ListJobs);
  unary("DeleteJob", &Handlers::DeleteJob);
  download("Results", &Handlers::Results);
  download("Trajectory", &Handlers::Trajectory);
  router.Conversation<v1::SimulateRequest, v1::SimulateResponse>(
      service + "Simulate", std::bind_front(&Handlers::Simulate, handlers_.get()));
}

}  // namespace loopwise
