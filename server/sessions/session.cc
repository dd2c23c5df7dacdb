#include "server/sessions/session.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "absl/time/clock.h"
#include "core/check.h"
#include "core/status.h"
#include "server/store/step_record.h"
#include "server/text.h"

namespace loopwise {
namespace {

using std::chrono_literals::operator""us;

// A longer step goes to a worker thread, so that it does not hold up other sessions.
constexpr Clock::duration kQuickStep = 400us;
// A history's size is reckoned from the recent peak of its records' sizes, which fades this slowly.
constexpr int64_t kRecordFadeSteps = 1024;
constexpr uint64_t kMaxStep = uint64_t{1} << 62;

constexpr uint32_t kUnsavedFlag = 1U << v1::FLAG_UNSAVED;
constexpr uint32_t kOutOfBoundsFlag = 1U << v1::FLAG_OUT_OF_BOUNDS;
constexpr uint32_t kGapFlag = 1U << v1::FLAG_GAP;

}  // namespace

absl::Status NoSuchSession(std::string_view key) {
  return absl::NotFoundError(absl::StrCat(
      "session: there is no session '", Shortened({key.data(), key.size()}, kMaxNameBytes),
      "'; it was deleted, has passed its retention, or is on another server"));
}

Session::Session(Host host, SessionId id, stored::Header header)
    : host_(host),
      id_(id),
      identity_(header),
      header_(std::move(header)),
      checkpoint_(header_.checkpoint()),
      writer_(header_.writer()),
      revision_(header_.revision()),
      next_step_(header_.next_step()),
      first_step_(header_.first_step()),
      active_ms_(header_.active_ms()),
      phase_(header_.phase()),
      record_bytes_(static_cast<int64_t>(header_.record_bytes())),
      checkpoint_bytes_(static_cast<int64_t>(checkpoint_.bytes())),
      last_used_(Clock::now()) {}

std::string IdText(SessionId id) { return absl::StrCat(absl::Hex(id, absl::kZeroPad16)); }

std::string Session::id_text() const { return IdText(id_); }

absl::Status Session::Step(v1::StepRequest& request, Send send) {
  const std::lock_guard lock(mutex_);
  LOOPWISE_RETURN_IF_ERROR(Load());
  return StepLoaded(request, send);
}

bool Session::StepIfQuick(v1::StepRequest& request, Send send, absl::Status& status) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || live_ == nullptr || live_->usual_step > kQuickStep) return false;
  if (live_->members->MayTrip(request)) return false;  // a trip waits for the disk
  status = StepLoaded(request, send);
  return true;
}

absl::Status Session::StepLoaded(v1::StepRequest& request, Send send) {
  Expect(live_ != nullptr && !deleted_, "only a session in memory steps");
  const Clock::time_point start = Clock::now();
  const uint64_t step = request.step();
  const uint64_t expected = next_step_;
  const uint64_t writer = request.writer();
  // After a power loss the client is ahead of the journal, which may have lost its claim too.
  const bool gap = may_have_lost_steps_ && step > expected && step < kMaxStep;
  if (writer != writer_ && !gap) {
    return absl::AbortedError(
        "writer: another writer has claimed this session; attach again to take it back");
  }
  request.clear_session();
  request.clear_writer();
  if (step + 1 == expected && !live_->last_record.empty()) return Repeat(request, send);
  if (step != expected && !gap) {
    return absl::FailedPreconditionError(
        absl::StrCat("step: got step ", step, ", but expected step ", expected));
  }
  LOOPWISE_RETURN_IF_ERROR(live_->members->Check(request));
  if (std::exchange(writer_, writer) != writer) ++faults_;
  may_have_lost_steps_ = false;

  v1::StepResponse& response = live_->response;
  live_->members->Act(request, (gap ? kGapFlag : 0) | (unsaved() ? kUnsavedFlag : 0), response);
  if (gap) {
    response.set_message(absl::StrCat("the server lost steps ", expected, " to ", step - 1,
                                      ", and goes on as a new episode"));
  }
  if ((FlagMask(response) & kOutOfBoundsFlag) != 0 && !KeepTrips().ok()) {
    ++faults_;
    AddFlags(kUnsavedFlag, response);
  }
  const int64_t time_us = absl::GetCurrentTimeNanos() / 1000;
  std::string& record = live_->last_record;
  StepRecord::Begin(time_us, request, record);
  const size_t response_at = record.size();
  response.AppendToString(&record);
  if (!host_.store.journal().Append(id_, step, record).ok()) {
    ++faults_;
    AddFlags(kUnsavedFlag, response);
    if (response.message().empty()) {
      response.set_message("this step is not saved: the server's disk is full, failing or behind");
    }
    record.resize(response_at);
    response.AppendToString(&record);
  }
  Publish(response, step, time_us);
  const Clock::duration acting = Clock::now() - start;
  Count(acting);  // first, so that whoever has the answer finds it in the metrics
  Answer(std::string_view(record).substr(response_at), start, send);

  Learn(acting);
  return absl::OkStatus();
}

void Session::Publish(const v1::StepResponse& response, uint64_t step, int64_t time_us) {
  active_ms_.store(time_us / 1000, std::memory_order_relaxed);
  phase_.store(response.phase(), std::memory_order_relaxed);
  flags_.store(FlagMask(response), std::memory_order_relaxed);
  if (response.message() != message_) {
    const std::lock_guard lock(message_mutex_);
    message_ = response.message();
  }
  // Last, so that a watcher who sees this step's number sees the rest of it.
  next_step_.store(step + 1, std::memory_order_release);
}

absl::Status Session::Repeat(const v1::StepRequest& request, Send send) {
  const auto last = StepRecord::Split(live_->last_record);
  if (!last || last->request != request.SerializeAsString()) {
    return absl::FailedPreconditionError(
        absl::StrCat("step: step ", request.step(), " was taken with other values; expected step ",
                     next_step_.load()));
  }
  ++host_.counters.repeated_steps;
  Answer(last->response, Clock::now(), send);
  return absl::OkStatus();
}

// The record goes without that flag. There it would tell recovery that steps before it are missing.
void Session::Answer(std::string_view response, Clock::time_point now, Send send) {
  if (!host_.store.journal().IsBehind(now)) return send(response);
  v1::StepResponse flagged;
  flagged.ParseFromArray(response.data(), static_cast<int>(response.size()));
  if ((FlagMask(flagged) & kUnsavedFlag) != 0) return send(response);
  AddFlags(kUnsavedFlag, flagged);
  if (flagged.message().empty()) {
    flagged.set_message(
        "the server's disk is over a second behind; a power cut would lose this step");
  }
  ++host_.counters.flagged_steps[v1::FLAG_UNSAVED];
  send(flagged.SerializeAsString());
}

void Session::Learn(Clock::duration acting) {
  const Clock::time_point sent = Clock::now();
  live_->members->Learn();
  const Clock::time_point end = Clock::now();
  last_used_.store(end, std::memory_order_relaxed);
  const Clock::duration work = acting + (end - sent);
  live_->replay_time += work;
  // The cap keeps one preemption from marking the session as slow.
  live_->usual_step += (std::min(work, 4 * kQuickStep) - live_->usual_step) / 16;

  const auto size = static_cast<int64_t>(live_->last_record.size());
  const int64_t peak = record_bytes_.load(std::memory_order_relaxed);
  const int64_t faded = peak * (kRecordFadeSteps - 1) / kRecordFadeSteps;
  record_bytes_.store(std::max(size, faded), std::memory_order_relaxed);
}

void Session::Count(Clock::duration acting) {
  Counters& counters = host_.counters;
  const int64_t nanoseconds = std::chrono::nanoseconds(acting).count();
  const int bucket = std::bit_width(static_cast<uint64_t>(nanoseconds / 1000));
  ++counters.step_times[std::min(bucket, Counters::kTimeBuckets - 1)];
  counters.step_nanoseconds += nanoseconds;
  for (const int flag : live_->response.flags()) ++counters.flagged_steps[flag];
}

absl::StatusOr<v1::Session> Session::Claim(uint64_t writer) {
  {
    const std::lock_guard saving(save_mutex_);
    const std::lock_guard lock(mutex_);
    LOOPWISE_RETURN_IF_ERROR(Load());
    writer_ = writer;
    may_have_lost_steps_ = false;
    header_.set_writer(writer);
    // A header is written only beside a checkpoint.
    if (checkpoint_.bytes() == 0 || !host_.store.PutHeader(id_, header_).ok()) ++faults_;
  }
  return Describe();
}

absl::StatusOr<v1::ModelResponse> Session::Model(uint32_t member) {
  const std::lock_guard lock(mutex_);
  LOOPWISE_RETURN_IF_ERROR(Load());
  LOOPWISE_ASSIGN_OR_RETURN(v1::ModelResponse model, live_->members->Describe(member));
  const v1::LoopConfig& amended = live_->amendments;
  *model.mutable_cost() = (amended.has_cost() ? amended : live_->members->config()).cost();
  return model;
}

absl::StatusOr<v1::PlanResponse> Session::Plan(uint32_t member) {
  const std::lock_guard lock(mutex_);
  LOOPWISE_RETURN_IF_ERROR(Load());
  LOOPWISE_ASSIGN_OR_RETURN(v1::PlanResponse plan, live_->members->Plan(member));
  plan.set_step(next_step_);
  return plan;
}

absl::StatusOr<std::optional<Session::Copy>> Session::Snapshot() {
  const std::lock_guard lock(mutex_);
  LOOPWISE_RETURN_IF_ERROR(Load());
  // The client sets the pace, so even a small one counts against the memory limit.
  auto memory = host_.memory.ReserveCopy(live_->members->size().copy_bytes, {});
  if (!memory.ok()) return std::nullopt;
  return Copy{*std::move(memory), Capture()};
}

absl::StatusOr<v1::Session> Session::Describe() {
  const std::lock_guard lock(mutex_);
  if (deleted_) return NoSuchSession(id_text());
  if (live_ == nullptr && !host_.store.safety_log().After(id_, revision_).empty()) {
    LOOPWISE_RETURN_IF_ERROR(Load());  // its checkpoint has older limits
  }
  v1::Session session = Summary();
  if (live_ != nullptr) {
    *session.mutable_config() = live_->members->config();
    Amend(live_->amendments, *session.mutable_config());
  } else {
    LOOPWISE_ASSIGN_OR_RETURN(Copy stored, ReadCheckpoint());
    session.mutable_config()->Swap(stored.checkpoint.mutable_config());
    Amend(stored.checkpoint.amendments(), *session.mutable_config());
  }
  return session;
}

v1::Session Session::Summary() const {
  v1::Session session;
  session.set_id(id_text());
  session.set_name(name());
  session.set_members(identity_.members());
  session.set_next_step(next_step_);
  session.set_phase(static_cast<v1::Phase>(phase_.load()));
  session.set_created_ms(created_ms());
  session.set_active_ms(active_ms_);
  for (uint32_t flags = flags_; flags != 0; flags &= flags - 1) {
    session.add_flags(static_cast<v1::Flag>(std::countr_zero(flags)));
  }
  {
    const std::lock_guard lock(message_mutex_);
    session.set_message(message_);
  }
  v1::LoopConfig& config = *session.mutable_config();
  config.set_outputs(identity_.outputs());
  config.set_inputs(identity_.inputs());
  config.set_disturbances(identity_.disturbances());
  if (identity_.has_labels()) *config.mutable_labels() = identity_.labels();
  if (const auto* kind = v1::Controller::descriptor()->FindFieldByNumber(identity_.kind())) {
    v1::Controller::GetReflection()->MutableMessage(config.mutable_controller(), kind);
  }
  return session;
}

}  // namespace loopwise
