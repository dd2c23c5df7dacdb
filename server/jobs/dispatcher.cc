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

// A worker rings without the lock. If that ring is missed, the next save interval makes up for it.
Dispatcher::Dispatcher(Ledger& ledger, int workers)
    : ledger_(ledger),
      workers_(workers > 0 ? workers : UsableCores(),
               [this] {
                 if (!rung_.exchange(true)) bell_.notify_one();
               }),
      thread_([this] { Run(); }) {}

Dispatcher::~Dispatcher() {
  ledger_.StopAll();
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  bell_.notify_one();
  thread_.join();
  Save();
}

void Dispatcher::Wake() {
  {
    const std::lock_guard lock(mutex_);
    rung_ = true;
  }
  bell_.notify_one();
}

void Dispatcher::Run() {
  for (Clock::time_point next_expiry = Clock::now();;) {
    rung_ = false;
    if (Clock::now() >= next_expiry) {
      ledger_.Expire();
      next_expiry = Clock::now() + kExpiryInterval;
    }
    Save();
    while (workers_.Hungry()) {
      const std::optional<Ledger::Started> started = ledger_.StartNext();
      if (!started) break;
      if (const absl::Status status = Start(*started); !status.ok()) {
        ledger_.Fail(started->job.id(), status);
      }
    }
    const JobService::Counts counts = ledger_.counts();
    std::unique_lock lock(mutex_);
    bell_.wait_until(
        lock, counts.queued + counts.running > 0 ? Clock::now() + kSaveInterval : next_expiry,
        [this] { return rung_ || closing_; });
    if (closing_) return;
  }
}

absl::Status Dispatcher::Start(const Ledger::Started& started) {
  const v1::Job& job = started.job;
  if (job.runs_finished() == job.runs()) {
    ledger_.Record(job.id(), {});
    return absl::OkStatus();
  }
  LOOPWISE_ASSIGN_OR_RETURN(v1::GetJobResponse stored, ledger_.store().ReadSpec(job.id()));
  LOOPWISE_ASSIGN_OR_RETURN(Plan plan, MakePlan(std::move(*stored.mutable_spec()), *started.stop));
  if (plan.layout.SerializeAsString() != stored.layout().SerializeAsString()) {
    return absl::FailedPreconditionError(
        "it was submitted to a version of the server that reports other columns; submit it again");
  }
  LOOPWISE_ASSIGN_OR_RETURN(std::vector<bool> finished, ledger_.store().ReadFinished(job));
  workers_.Add(std::make_shared<Assignment>(job.id(), std::move(plan), job.start(),
                                            std::move(finished), started.stop));
  return absl::OkStatus();
}

void Dispatcher::Save() {
  std::map<std::string, std::vector<RunRecord>> by_job;
  for (Workers::Finished& finished : workers_.Collect()) {
    if (finished.records.ok()) {
      std::ranges::move(*finished.records, std::back_inserter(by_job[finished.job]));
    } else {
      ledger_.Fail(finished.job, finished.records.status());
    }
  }
  for (const auto& [job, records] : by_job) ledger_.Record(job, records);
}

}  // namespace loopwise::jobs
