// The thread between the job table and the workers: it starts queued jobs and saves their results.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "server/jobs/job_table.h"
#include "server/jobs/workers.h"

namespace loopwise::jobs {

class Dispatcher {
 public:
  // `workers` is a count of threads, or 0 for one on each core that this process may use.
  Dispatcher(JobTable& table, int workers);
  // Stops the runs under way, and saves those that have finished.
  ~Dispatcher();

  // Says that a job has been queued.
  void Wake();

 private:
  void Run();
  absl::Status Start(const JobTable::Started& started);
  void Save();

  JobTable& table_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::atomic<bool> notified_ = false;
  bool closing_ = false;
  Workers workers_;
  std::thread thread_;
};

}  // namespace loopwise::jobs
