#include "server/jobs/trajectory_streams.h"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <optional>
#include <utility>

#include "core/status.h"
#include "server/jobs/limits.h"
#include "server/jobs/trajectory.h"

namespace loopwise::jobs {

// Passes one chunk at a time from the background thread to the reader.
class TrajectoryStreams::Channel {
 public:
  void Produce(const Plan& plan, const v1::TrajectoryRequest& request) {
    const absl::Status status = Replay(plan, request, stop_, [this](v1::TrajectoryResponse& chunk) {
      std::unique_lock lock(mutex_);
      while (chunk_ && !abandoned_) changed_.wait_for(lock, kPatience);
      chunk_ = std::move(chunk);
      changed_.notify_all();
    });
    const std::lock_guard lock(mutex_);
    ending_ = status;
    done_ = true;
    changed_.notify_all();
  }

  absl::StatusOr<Pulled> Take(v1::TrajectoryResponse& response) {
    std::unique_lock lock(mutex_);
    if (!changed_.wait_for(lock, kPatience, [this] { return chunk_ || done_; }))
      return Pulled::kLater;
    if (abandoned_) return absl::UnavailableError("the server is shutting down");
    LOOPWISE_RETURN_IF_ERROR(ending_);
    if (!chunk_) return Pulled::kNothing;
    response = *std::exchange(chunk_, std::nullopt);
    changed_.notify_all();
    return Pulled::kMore;
  }

  // Any thread may call it, so it takes no lock.
  void Abandon() {
    abandoned_ = true;
    stop_ = true;
  }
  bool done() const { return done_; }

 private:
  static constexpr std::chrono::milliseconds kPatience{50};

  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<v1::TrajectoryResponse> chunk_;
  absl::Status ending_;
  std::atomic<bool> done_ = false;
  std::atomic<bool> abandoned_ = false;
  sim::StopFlag stop_ = false;
};

TrajectoryStreams::~TrajectoryStreams() {
  for (Running& running : running_) {
    running.thread.Hurry();
    running.channel->Abandon();
  }
}

absl::StatusOr<Source<v1::TrajectoryResponse>> TrajectoryStreams::Open(
    Plan plan, v1::TrajectoryRequest request) {
  LOOPWISE_RETURN_IF_ERROR(CheckTrajectory(plan, request));
  const size_t bytes = plan.CellOf(request.run()).lane_bytes + plan.spec.ByteSizeLong();
  std::list<Running> done;  // joined after the lock is released
  const std::lock_guard lock(mutex_);
  size_t in_use = 0;
  for (auto next = running_.begin(); next != running_.end();) {
    const auto running = next++;
    if (running->channel->done()) {
      done.splice(done.end(), running_, running);
    } else {
      in_use += running->bytes;
    }
  }
  if (running_.size() >= kMaxTrajectories || in_use + bytes > kMaxWorkingBytes) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the server is sending ", running_.size(),
                     " other trajectories, and has no room for more"));
  }
  const auto channel = std::make_shared<Channel>();
  running_.push_back({channel, bytes,
                      BackgroundThread("loopwise-replay", [channel, plan = std::move(plan),
                                                           request = std::move(request)] {
                        channel->Produce(plan, request);
                      })});
  const std::shared_ptr<Channel> reader(channel.get(), [channel](Channel*) { channel->Abandon(); });
  return [reader](v1::TrajectoryResponse& response) { return reader->Take(response); };
}

}  // namespace loopwise::jobs
