// One session or fleet, for as long as it exists: in memory while it is used, else only on disk.
//
// A step is journaled before it is answered, and checkpoints keep the journal's replay short. If a
// write fails the session goes on, and flags its steps as unsaved until a checkpoint succeeds.
//
// session.cc steps and describes a session, session_storage.cc loads and saves it, and
// session_safety.cc keeps its updates and trips.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "loopwise/v1/sessions.pb.h"
#include "server/counters.h"
#include "server/sessions/members.h"
#include "server/sessions/memory_budget.h"
#include "server/store/store.h"

namespace loopwise {

inline constexpr size_t kMaxNameBytes = 128;
// How long a call waits for the memory to copy a state: enough for most checkpoints to finish.
inline constexpr std::chrono::milliseconds kCopyPatience{2000};

class Session {
 public:
  // What all sessions share.
  struct Host {
    Store& store;
    MemoryBudget& memory;
    Counters& counters;
  };

  // A session's settings and state, and the memory that they are counted against.
  struct Copy {
    MemoryBudget::Reservation memory;
    stored::Checkpoint checkpoint;
  };

  // A new session. `header` holds its name, request id and writer. `start` holds its settings and,
  // if it comes from a snapshot, its state. A named session is on the disk when this returns.
  static absl::StatusOr<std::shared_ptr<Session>> Create(Host host, SessionId id,
                                                         stored::Header header, Copy start,
                                                         bool restored,
                                                         const std::atomic<bool>& abandoned);
  // A session that an earlier run of the server stored.
  static std::shared_ptr<Session> Stored(Host host, SessionId id, stored::Header header);

  // Takes the step, or finds it a repeat, and passes the serialised StepResponse to `send`. It
  // learns only after that. It clears the request's session and writer.
  using Send = absl::FunctionRef<void(std::string_view)>;
  absl::Status Step(v1::StepRequest& request, Send send);
  // The same, unless the step would keep the calling thread waiting or busy: then it does nothing,
  // and returns false.
  bool StepIfQuick(v1::StepRequest& request, Send send, absl::Status& status);

  absl::StatusOr<v1::Session> Claim(uint64_t writer);
  absl::Status Update(const v1::UpdateRequest& request);
  absl::StatusOr<v1::ModelResponse> Model(uint32_t member);
  absl::StatusOr<v1::PlanResponse> Plan(uint32_t member);
  // Nothing while other copies hold the memory that it needs.
  absl::StatusOr<std::optional<Copy>> Snapshot();
  absl::StatusOr<v1::Session> Describe();
  // Its config has only the sizes, the labels and the kind of controller. It never waits.
  v1::Session Summary() const;
  absl::Status Delete();

  // Maintenance. Each is skipped, and returns false, if the session is busy.

  // Writes a checkpoint if the journal's replay would take long, or a write has failed.
  bool SaveIfDue();
  // Saves the session and frees its memory.
  bool Unload();
  // Drops the oldest steps, so that the journal takes about `bytes` at most.
  bool TrimHistory(int64_t bytes);

  SessionId id() const { return id_; }
  std::string id_text() const;
  const std::string& name() const { return identity_.name(); }
  const std::string& request_id() const { return identity_.request_id(); }
  uint64_t next_step() const { return next_step_; }
  int64_t created_ms() const { return identity_.created_ms(); }
  int64_t active_ms() const { return active_ms_; }
  bool loaded() const { return loaded_; }
  bool unsaved() const { return faults_ != mended_faults_; }
  Clock::time_point last_used() const { return last_used_; }
  int64_t checkpoint_bytes() const { return checkpoint_bytes_; }
  int64_t history_bytes() const;

  // The number of streams that last named this session.
  std::atomic<int> streams = 0;

 private:
  // The part that is held only while the session is in memory.
  struct Live {
    MemoryBudget::Reservation reservation;
    std::unique_ptr<Members> members;
    v1::LoopConfig amendments;  // as in stored.Checkpoint
    std::string last_record;    // of the step before next_step_
    std::string trips;          // as the safety log was last told
    v1::StepResponse response;
    Clock::duration usual_step{};
    Clock::duration replay_time{};  // of the steps since the checkpoint
    Clock::duration save_time{};    // of the last checkpoint
  };

  Session(Host host, SessionId id, stored::Header header);

  // These need mutex_.
  absl::Status StepLoaded(v1::StepRequest& request, Send send);
  absl::Status Repeat(const v1::StepRequest& request, Send send);
  // Sends a recorded response, flagged as unsaved if the disk has fallen behind.
  void Answer(std::string_view response, Clock::time_point now, Send send);
  // Makes the step that `response` answers the last one, for Summary.
  void Publish(const v1::StepResponse& response, uint64_t step, int64_t time_us);
  // `acting` is the time that the step took to answer.
  void Learn(Clock::duration acting);
  void Count(Clock::duration acting);
  absl::Status Load();
  absl::StatusOr<Copy> ReadCheckpoint();
  absl::Status Replay(Live& live, uint64_t from);
  stored::Checkpoint Capture();
  absl::Status AddToSafetyLog(stored::SafetyEntry entry);
  absl::Status KeepTrips();
  void ApplySafetyLog(Live& live);

  static absl::StatusOr<std::unique_ptr<Live>> Instantiate(MemoryBudget& memory, Copy source,
                                                           bool with_state,
                                                           const std::atomic<bool>& abandoned);
  // Needs save_mutex_ and `lock`, on mutex_. With `meanwhile`, steps go on while it writes.
  // It waits up to `patience` for memory.
  absl::Status Save(std::unique_lock<std::mutex>& lock, bool meanwhile,
                    std::chrono::milliseconds patience = {});

  const Host host_;
  const SessionId id_;
  const stored::Header identity_;  // for the fields that never change

  std::mutex save_mutex_;  // orders the writes of headers and checkpoints; taken before mutex_
  stored::Header header_;  // as it is on disk; needs save_mutex_

  std::mutex mutex_;
  std::unique_ptr<Live> live_;
  stored::Location checkpoint_;  // of header_, for Load, which cannot take save_mutex_
  uint64_t writer_;
  uint64_t revision_;  // of the last entry of the safety log that has taken effect
  bool deleted_ = false;
  bool may_have_lost_steps_ = false;  // no step has come since the server started

  // Written under both mutexes, and read under either, so that a watcher never waits for a step.
  mutable std::mutex message_mutex_;
  std::string message_;  // of the last step

  // Written under a mutex, and read without one.
  std::atomic<bool> loaded_ = false;
  std::atomic<uint64_t> next_step_;
  std::atomic<uint64_t> first_step_;
  std::atomic<int64_t> active_ms_;
  std::atomic<int> phase_;
  std::atomic<uint32_t> flags_ = 0;  // of the last step
  std::atomic<int64_t> record_bytes_;
  std::atomic<int64_t> checkpoint_bytes_;
  std::atomic<Clock::time_point> last_used_;
  std::atomic<uint64_t> faults_ = 0;         // failed writes
  std::atomic<uint64_t> mended_faults_ = 0;  // those that the last checkpoint made good
};

std::string IdText(SessionId id);
absl::Status NoSuchSession(std::string_view key);
// Replaces each setting that `amendments` gives.
void Amend(const v1::LoopConfig& amendments, v1::LoopConfig& config);

}  // namespace loopwise
