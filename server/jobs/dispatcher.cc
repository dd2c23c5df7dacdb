#include "server/jobs/dispatcher.h"

#include <algorithm>
#include <chrono>
#include <iterator>
#include <map>
#include <utility>

#include "core/status.h"
#include "server/cores.h"

namespace loopwise::jobs {
namespace {

using Clock = std::chrono::steady_clock;

// While a job runs, its results are saved at least this often.
constexpr std::chrono::milliseconds kSaveInterval{25};
constexpr std::chrono::hours kExpiryInterval{1};

}  // namespace

// A worker notifies without the lock. If that is missed, the next save interval makes up for it.
Dispatcher::Dispatcher(JobTable& table, int workers)
    : table_(table),
      workers_(workers > 0 ? workers : UsableCores(),
               [this] {
                 if (!notified_.exchange(true)) wake_.notify_one();
               }),
      thread_([this] { Run(); }) {}

Dispatcher::~Dispatcher() {
  table_.StopAll();
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  wake_.notify_one();
  thread_.join();
  Save();
}

void Dispatcher::Wake() {
  {
    const std::lock_guard lock(mutex_);
    notified_ = true;
  }
  wake_.notify_one();
}

void Dispatcher::Run() {
  for (Clock::time_point next_expiry = Clock::now();;) {
    notified_ = false;
    if (Clock::now() >= next_expiry) {
      table_.Expire();
      next_expiry = Clock::now() + kExpiryInterval;
    }
    Save();
    while (workers_.HasRoom()) {
      const std::optional<JobTable::Started> started = table_.StartNext();
      if (!started) break;
      if (const absl::Status status = Start(*started); !status.ok()) {
        table_.Fail(started->job.id(), status);
      }
    }
    const JobService::Counts counts = table_.counts();
    std::unique_lock lock(mutex_);
    wake_.wait_until(
        lock, counts.queued + counts.running > 0 ? Clock::now() + kSaveInterval : next_expiry,
        [this] { return notified_ || closing_; });
    if (closing_) return;
  }
}

absl::Status Dispatcher::Start(const JobTable::Started& started) {
  const v1::Job& job = started.job;
  if (job.runs_finished() == job.runs()) {
    table_.Record(job.id(), {});
    return absl::OkStatus();
  }
  LOOPWISE_ASSIGN_OR_RETURN(v1::GetJobResponse stored, table_.store().ReadSpec(job.id()));
  LOOPWISE_ASSIGN_OR_RETURN(Plan plan, MakePlan(std::move(*stored.mutable_spec()), *started.stop));
  if (plan.layout.SerializeAsString() != stored.layout().SerializeAsString()) {
    return absl::FailedPreconditionError(
        "it was submitted to a version of the server that reports other columns; submit it again");
  }
  LOOPWISE_ASSIGN_OR_RETURN(std::vector<bool> finished, table_.store().ReadFinished(job));
  workers_.Add(std::make_shared<PendingRuns>(job.id(), std::move(plan), job.start(),
                                             std::move(finished), started.stop));
  return absl::OkStatus();
}

void Dispatcher::Save() {
  std::map<std::string, std::vector<RunRecord>> by_job;
  for (Workers::Finished& finished : workers_.Collect()) {
    if (finished.records.ok()) {
      std::ranges::move(*finished.records, std::back_inserter(by_job[finished.job]));
    } else {
      table_.Fail(finished.job, finished.records.status());
    }
  }
  for (const auto& [job, records] : by_job) table_.Record(job, records);
}

}  // namespace loopwise::jobs
