// The threads that do jobs' runs. They touch neither the store nor the log: one other thread feeds
// them jobs and collects their results, and only it shares a lock with them.
//
// Jobs share the workers' time evenly. A worker runs one controller on one batch of seeds, and then
// turns to the job that has had the least time so far.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "server/jobs/background.h"
#include "server/jobs/pending_runs.h"

namespace loopwise::jobs {

class Workers {
 public:
  struct Finished {
    std::string job;
    absl::StatusOr<std::vector<RunRecord>> records;
  };

  // `notify` is called, from a worker, when Collect or Add is due. It must not block.
  Workers(int count, std::function<void()> notify);
  // Stop the jobs first, or this waits for the runs under way.
  ~Workers();

  void Add(std::shared_ptr<PendingRuns> runs);
  // Whether another job may be added.
  bool HasRoom();
  std::vector<Finished> Collect();

 private:
  using Clock = std::chrono::steady_clock;

  struct OpenBatch {
    std::shared_ptr<PendingRuns> runs;  // which the batch must not outlive
    PendingRuns::Share share;           // its positions are those that no worker has taken yet
    int workers = 0;
  };

  struct Job {
    std::shared_ptr<PendingRuns> runs;
    Clock::duration served{};
    PendingRuns::Share next;  // it waits for memory, if it has a batch
    bool handed_out = false;  // no batch is left to begin
    std::list<OpenBatch> open;
  };

  void Work();
  // These need the lock.
  // The job that is next in turn and has work, with a batch that has a position left; or nulls.
  std::pair<Job*, OpenBatch*> Choose();
  // `may_begin` is cleared if the job waits for memory, which later jobs must then leave to it.
  OpenBatch* ChooseBatch(Job& job, bool& may_begin);
  void Run(Job& job, OpenBatch& batch, std::unique_lock<std::mutex>& lock);
  // Frees the batches and jobs that are over, outside the lock, and says whether there were any.
  bool Sweep(std::unique_lock<std::mutex>& lock);

  const int count_;
  const std::function<void()> notify_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool closing_ = false;
  std::list<Job> jobs_;
  size_t open_bytes_ = 0;
  std::vector<Finished> finished_;
  size_t finished_bytes_ = 0;
  std::list<BackgroundThread> threads_;  // started by the first Add
};

}  // namespace loopwise::jobs
