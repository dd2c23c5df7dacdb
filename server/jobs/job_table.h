// Every job that the server knows, and the rules for how a job's state may change. Each change is
// written to the store before it shows. Threads may use it at once.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/jobs/job_service.h"
#include "server/jobs/store.h"

namespace loopwise::jobs {

inline bool Ended(const v1::Job& job) { return job.state() > v1::JOB_STATE_RUNNING; }

class JobTable {
 public:
  // A job to run, and the flag that is set once it should stop.
  struct Started {
    v1::Job job;
    std::shared_ptr<const sim::StopFlag> stop;
  };

  JobTable(JobService::Options options, v1::Build build);

  // Reads the stored jobs, unless that is done or there are none. Calls that fail here try again.
  absl::Status Load();
  // Valid once a job has been found.
  const Store& store() const { return *store_; }
  JobService::Counts counts() const { return {queued_, running_, runs_finished_}; }

  absl::StatusOr<v1::Job> Submit(v1::SubmitJobRequest& request, const Plan& plan);
  absl::StatusOr<v1::Job> Find(const std::string& id);
  // Waits a moment for the job to end, unless a few other threads are waiting already. Returns
  // whether it waited.
  bool WaitBriefly(const std::string& id);
  absl::StatusOr<std::vector<v1::Job>> List();
  absl::StatusOr<v1::Job> Cancel(const std::string& id);
  absl::Status Delete(const std::string& id);

  // The oldest queued job, which is now running.
  std::optional<Started> StartNext();
  // These do nothing to a job that is not running.
  void Record(const std::string& id, std::span<const RunRecord> results);
  void Fail(const std::string& id, const absl::Status& cause);
  // Deletes the jobs that ended longer ago than the retention.
  void Expire();
  // Sets every stop flag, now and from now on. The jobs stay as they are, to go on after a restart.
  void StopAll();

 private:
  struct Entry {
    stored::JobRecord record;
    std::shared_ptr<sim::StopFlag> stop;  // while it runs
  };

  // These need the lock.
  absl::Status Open(bool create);
  absl::StatusOr<Entry*> Lookup(const std::string& id);
  absl::Status CheckLimits(int64_t disk_bytes) const;
  void Insert(stored::JobRecord record);
  absl::Status Remove(Entry& entry);
  void Move(Entry& entry, v1::JobState state);
  absl::Status End(Entry& entry, v1::JobState state, absl::string_view error = "");

  const JobService::Options options_;
  const v1::Build build_;
  std::mutex mutex_;
  std::condition_variable moved_;
  int waiters_ = 0;
  std::unique_ptr<Store> store_;
  std::map<uint64_t, Entry> entries_;  // by sequence
  std::map<std::string, Entry*> by_id_;
  std::map<std::string, Entry*> by_request_;
  int64_t disk_bytes_ = 0;
  bool stopping_ = false;
  std::atomic<int64_t> queued_ = 0;
  std::atomic<int64_t> running_ = 0;
  std::atomic<int64_t> runs_finished_ = 0;
};

}  // namespace loopwise::jobs
