// Streams trajectories. Each is computed by a background thread, one chunk ahead of its reader.
#pragma once

#include <list>
#include <memory>
#include <mutex>

#include "absl/status/statusor.h"
#include "server/jobs/background.h"
#include "server/jobs/plan.h"
#include "server/rpc/router.h"

namespace loopwise::jobs {

class TrajectoryStreams {
 public:
  TrajectoryStreams() = default;
  TrajectoryStreams(const TrajectoryStreams&) = delete;
  TrajectoryStreams& operator=(const TrajectoryStreams&) = delete;
  ~TrajectoryStreams();

  // Destroying the source ends the work.
  absl::StatusOr<Source<v1::TrajectoryResponse>> Open(Plan plan, v1::TrajectoryRequest request);

 private:
  class Channel;
  struct Running {
    std::shared_ptr<Channel> channel;
    size_t bytes = 0;
    BackgroundThread thread;
  };

  std::mutex mutex_;
  std::list<Running> running_;
};

}  // namespace loopwise::jobs
