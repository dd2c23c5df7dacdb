// Benchmark jobs: the handlers of loopwise.v1.JobService, and all that is behind them.
//
// A spec is checked into a Plan (plan.h) and entered in the JobTable (job_table.h). The Dispatcher
// (dispatcher.h) hands each queued job to the Workers (workers.h), which run it in Batches
// (batch.h), and it saves their results in the Store (store.h).
#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace loopwise {

class Router;

class JobService {
 public:
  struct Options {
    std::string directory;    // made at the first submission
    int workers = 0;          // 0 is one for each core that this process may use
    int retention_days = 90;  // counted from a job's end
    int64_t max_disk_bytes = int64_t{16} << 30;
  };

  struct Counts {
    int64_t queued = 0;
    int64_t running = 0;
    int64_t runs_finished = 0;  // since this process began
  };

  // Goes on with any unfinished jobs. A store that cannot be read fails only the calls about jobs.
  explicit JobService(const Options& options);
  // Stops the workers. Unfinished jobs go on at the next start.
  ~JobService();

  // The service outlives the router's calls.
  void Register(Router& router);
  Counts counts() const;

 private:
  class Handlers;

  std::unique_ptr<Handlers> handlers_;
};

}  // namespace loopwise
