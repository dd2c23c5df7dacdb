// The loops of one session: a single one, or a fleet that steps together. It speaks the protocol's
// messages, and knows nothing of step numbers, writers or storage.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <memory_resource>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "loopwise/v1/sessions.pb.h"
#include "server/sessions/events.h"

namespace loopwise {

class Loop;

inline constexpr uint32_t kMaxMembers = 100'000;
inline constexpr uint64_t kMaxFleetValues = 1'000'000;  // members × outputs, and members × inputs
inline constexpr int kMaxMessageBytes = 64 << 20;
inline constexpr size_t kMaxSessionBytes = size_t{1'800} << 20;  // its state must fit one protobuf

class Members {
 public:
  struct Size {
    int64_t bytes = 0;       // in memory
    int64_t copy_bytes = 0;  // of a checkpoint, at most
  };

  // `members` is 0 for a single session. `admit` is told the memory needed before most of it is
  // taken, and may refuse. The work ends early, with an error, once `abandoned` is set.
  static absl::StatusOr<std::unique_ptr<Members>> Build(v1::LoopConfig config, uint32_t members,
                                                        absl::FunctionRef<absl::Status(Size)> admit,
                                                        const std::atomic<bool>& abandoned);
  ~Members();

  // With the defaults resolved, and without logged data.
  const v1::LoopConfig& config() const { return config_; }
  const Size& size() const { return size_; }

  // Refuses a step that has a wrong size, or that Loop::Check refuses.
  absl::Status Check(const v1::StepRequest& request) const;
  // Fills in the action, phase, flags, message and events. Every member gets the `server_flags`.
  void Act(const v1::StepRequest& request, uint32_t server_flags, v1::StepResponse& response);
  void Learn();
  // Takes a recorded step again, and learns from the action that was sent then.
  absl::Status Replay(const v1::StepRequest& request, const v1::StepResponse& recorded);

  // Changes every member or none. `commit` is called once all have taken the change, and its error
  // undoes that.
  absl::Status Update(const v1::UpdateRequest& request, absl::FunctionRef<absl::Status()> commit);
  // Whether one of the readings lies outside y_min…y_max.
  bool MayTrip(const v1::StepRequest& request) const;
  // The members that have tripped, as in stored.SafetyEntry. It is empty if none has.
  std::string Trips() const;
  // Trips those members, and returns whether that changed any.
  bool Trip(std::string_view trips);
  absl::StatusOr<v1::ModelResponse> Describe(uint32_t member);
  // All of it but the step's number.
  absl::StatusOr<v1::PlanResponse> Plan(uint32_t member);

  // Leaves room in `state` for the rest of a checkpoint.
  void Save(std::string& state);
  absl::Status Restore(std::string_view state, int version);
  EventFinder& events() { return events_; }

 private:
  struct Group;

  Members();

  // Builds the members after the first.
  absl::Status BuildOthers(const v1::LoopConfig& config, size_t count,
                           const std::atomic<bool>& abandoned);
  void ActAll(const v1::StepRequest& request, bool gap, bool may_use_lanes, std::span<double> u);
  absl::Status CheckSizes(const v1::StepRequest& request) const;
  // Puts the output's name before each reason that is about one, and joins the guard's reason to
  // the controller's where a step has both.
  void ComposeReasons();
  void NoteSettings();
  // Brings the loops of one group up to date, for reading.
  void Refresh(size_t index);
  // Up to date, for any use one by one.
  const std::vector<std::unique_ptr<Loop>>& loops();

  v1::LoopConfig config_;
  bool fleet_ = false;
  Size size_;
  std::vector<std::unique_ptr<Loop>> loops_;
  EventFinder events_;
  std::pmr::monotonic_buffer_resource lane_memory_;
  std::vector<Group> groups_;
  std::vector<Verdict> verdicts_;
  bool bounded_ = false;                         // some output has a y_min or a y_max
  std::vector<uint8_t> reset_;                   // scratch: which members start an episode
  std::unique_ptr<v1::StepResponse> own_goals_;  // the standing band and price, or null
  // By the output that is named, the first reason, and the second or null.
  std::map<std::tuple<int, const char*, const char*>, std::string> composed_reasons_;
};

// Adds flags, given as a bit mask, to a response and to each of its members.
void AddFlags(uint32_t mask, v1::StepResponse& response);
uint32_t FlagMask(const v1::StepResponse& response);

absl::Status CheckMember(const char* field, uint32_t member, size_t count);

}  // namespace loopwise
