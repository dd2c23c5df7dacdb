// The threads that do jobs' runs. They touch neither the store nor the log: one other thread feeds
// them jobs and collects their results, and only it shares a lock with them.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>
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
  // Whether every job has been handed out.
  bool Hungry();
  std::vector<Finished> Collect();

 private:
  // A batch that has begun.
  struct Open {
    std::shared_ptr<PendingRuns> runs;
    PendingRuns::Share share;  // its positions are those that no worker has taken yet
  };

  void Work();
  // A batch with a position left: a new one if memory allows, or else one that has begun.
  std::shared_ptr<Open> Choose();
  // Lets go of `open`. The last worker to do so frees it, outside the lock.
  void Leave(std::shared_ptr<Open>& open, std::unique_lock<std::mutex>& lock);

  const int count_;
  const std::function<void()> notify_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool closing_ = false;
  std::deque<std::shared_ptr<PendingRuns>> jobs_;
  std::shared_ptr<Open> waiting_;  // for memory
  std::list<std::shared_ptr<Open>> open_;
  size_t open_bytes_ = 0;
  std::vector<Finished> finished_;
  size_t finished_bytes_ = 0;
  std::list<BackgroundThread> threads_;  // started by the first Add
};

}  // namespace loopwise::jobs
