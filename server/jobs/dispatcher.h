// The thread between the ledger and the workers: it starts queued jobs and saves their results.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "server/jobs/ledger.h"
#include "server/jobs/workers.h"

namespace loopwise::jobs {

class Dispatcher {
 public:
  // `workers` is a count of threads, or 0 for one on each core that this process may use.
  Dispatcher(Ledger& ledger, int workers);
  // Stops the runs under way, and saves those that have finished.
  ~Dispatcher();

  // Says that a job has been queued.
  void Wake();

 private:
  void Run();
  absl::Status Start(const Ledger::Started& started);
  void Save();

  Ledger& ledger_;
  std::mutex mutex_;
  std::condition_variable bell_;
  std::atomic<bool> rung_ = false;
  bool closing_ = false;
  Workers workers_;
  std::thread thread_;
};

}  // namespace loopwise::jobs
