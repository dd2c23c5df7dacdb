// The part of Session that moves it between memory and disk.
#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "core/archive.h"
#include "core/check.h"
#include "core/status.h"
#include "server/log.h"
#include "server/sessions/session.h"
#include "server/sessions/snapshot.h"
#include "server/store/step_record.h"

namespace loopwise {
namespace {

using std::chrono_literals::operator""ms;

// A checkpoint is due once replay would take this long, and kSaveRatio times as long as saving.
constexpr Clock::duration kShortReplay = 5ms;
constexpr int kSaveRatio = 20;
// Until a session has been timed, one this large is taken to be slow.
constexpr int64_t kLargeBytes = 1 << 20;
constexpr size_t kLeastStateBytes = 64;  // any loop's guard saves more
constexpr int64_t kKeyBytes = 8;         // what the store adds to a record

int PhaseOf(const StepRecord& record) {
  v1::StepRequest request;
  v1::StepResponse response;
  return record.Parse(request, response) ? response.phase() : v1::PHASE_UNSPECIFIED;
}

}  // namespace

absl::StatusOr<std::shared_ptr<Session>> Session::Create(Host host, SessionId id,
                                                         stored::Header header, Copy start,
                                                         bool restored,
                                                         const std::atomic<bool>& abandoned) {
  constexpr char kNotKept[] = "name: a named session is kept, but this one cannot be saved: ";
  if (start.checkpoint.next_step() > INT64_MAX) return Invalid("next_step: it is out of range");
  header.set_members(start.checkpoint.members());
  header.set_next_step(start.checkpoint.next_step());
  header.set_first_step(start.checkpoint.next_step());
  LOOPWISE_ASSIGN_OR_RETURN(auto live,
                            Instantiate(host.memory, std::move(start), restored, abandoned));
  const v1::LoopConfig& config = live->members->config();
  header.set_outputs(config.outputs());
  header.set_inputs(config.inputs());
  header.set_disturbances(config.disturbances());
  if (config.has_labels()) *header.mutable_labels() = config.labels();
  header.set_kind(config.controller().kind_case());
  header.set_created_ms(absl::ToUnixMillis(absl::Now()));
  header.set_active_ms(header.created_ms());
  if (const auto last = StepRecord::Split(live->last_record)) header.set_phase(PhaseOf(*last));

  std::shared_ptr<Session> session(new Session(host, id, std::move(header)));
  const std::lock_guard saving(session->save_mutex_);
  std::unique_lock lock(session->mutex_);
  session->live_ = std::move(live);
  session->loaded_ = true;
  ++session->faults_;
  session->live_->trips = session->live_->members->Trips();
  absl::Status saved = session->Save(lock, /*meanwhile=*/false, kCopyPatience);
  // Any other session may run unsaved, and its steps say so.
  if (!session->name().empty()) {
    if (saved.ok()) saved = host.store.Sync();
    LOOPWISE_RETURN_IF_ERROR(Within(kNotKept, saved));
  }
  return session;
}

std::shared_ptr<Session> Session::Stored(Host host, SessionId id, stored::Header header) {
  std::shared_ptr<Session> session(new Session(host, id, std::move(header)));
  session->may_have_lost_steps_ = true;
  const absl::Status read =
      host.store.journal().VisitLast(id, [&](uint64_t step, std::string_view record) {
        const auto last = StepRecord::Split(record);
        if (!last || step < session->next_step_) return false;
        session->next_step_ = step + 1;
        session->active_ms_ = last->time_us / 1000;
        session->phase_ = PhaseOf(*last);
        session->record_bytes_ = static_cast<int64_t>(record.size());
        return false;
      });
  if (!read.ok()) {
    Log(LogLevel::kError, "session ", session->id_text(), " ", session->name(),
        " cannot be read: ", read.message());
  }
  return session;
}

absl::StatusOr<std::unique_ptr<Session::Live>> Session::Instantiate(
    MemoryBudget& memory, Copy source, bool with_state, const std::atomic<bool>& abandoned) {
  stored::Checkpoint& checkpoint = source.checkpoint;
  // Refused before a large fleet is built only to find that out.
  if (with_state && checkpoint.state().size() < kLeastStateBytes * checkpoint.members()) {
    return absl::DataLossError("state: it is too short for that many members");
  }
  auto live = std::make_unique<Live>();
  const auto admit = [&](Members::Size size) -> absl::Status {
    LOOPWISE_ASSIGN_OR_RETURN(
        live->reservation, memory.Reserve({.sessions = 1, .bytes = size.bytes}, size.copy_bytes));
    return absl::OkStatus();
  };
  LOOPWISE_ASSIGN_OR_RETURN(live->members, Members::Build(std::move(*checkpoint.mutable_config()),
                                                          checkpoint.members(), admit, abandoned));
  if (with_state) {
    LOOPWISE_RETURN_IF_ERROR(
        live->members->Restore(checkpoint.state(), checkpoint.state_version()));
    LOOPWISE_RETURN_IF_ERROR(live->members->events().Follow(checkpoint.standing()));
  }
  live->amendments.Swap(checkpoint.mutable_amendments());
  live->last_record = std::move(*checkpoint.mutable_last_record());
  if (live->members->size().bytes > kLargeBytes) live->usual_step = 1ms;
  return live;
}

absl::StatusOr<Session::Copy> Session::ReadCheckpoint() {
  Copy copy;
  MemoryBudget::Reservation unparsed;
  const auto bytes = static_cast<int64_t>(checkpoint_.bytes());
  if (bytes > MemoryBudget::kSmallCopyBytes) {
    LOOPWISE_ASSIGN_OR_RETURN(unparsed, host_.memory.Reserve({.bytes = bytes}, bytes));
    LOOPWISE_ASSIGN_OR_RETURN(copy.memory, host_.memory.ReserveCopy(bytes, kCopyPatience));
  }
  LOOPWISE_ASSIGN_OR_RETURN(copy.checkpoint, host_.store.GetCheckpoint(id_, checkpoint_));
  return copy;
}

absl::Status Session::Load() {
  if (deleted_) return NoSuchSession(id_text());
  last_used_ = Clock::now();
  if (live_ != nullptr) return absl::OkStatus();
  LOOPWISE_ASSIGN_OR_RETURN(Copy stored, ReadCheckpoint());
  const uint64_t from = stored.checkpoint.next_step();
  // It is finished even for a client that has given up, whose next try would only start it again.
  const std::atomic<bool> never_abandoned = false;
  LOOPWISE_ASSIGN_OR_RETURN(auto live, Instantiate(host_.memory, std::move(stored),
                                                   /*with_state=*/true, never_abandoned));
  LOOPWISE_RETURN_IF_ERROR(Replay(*live, from));
  ApplySafetyLog(*live);
  live_ = std::move(live);
  loaded_ = true;
  return absl::OkStatus();
}

absl::Status Session::Replay(Live& live, uint64_t from) {
  const Clock::time_point start = Clock::now();
  uint64_t next = from;
  bool hole = false;
  absl::Status status;
  v1::StepRequest request;
  v1::StepResponse response;
  LOOPWISE_RETURN_IF_ERROR(host_.store.journal().Scan(
      id_, from, kEndOfSteps, [&](uint64_t step, std::string_view bytes) {
        const auto record = StepRecord::Split(bytes);
        if (!record || !record->Parse(request, response)) {
          status = absl::DataLossError(absl::StrCat("the store: step ", step, " is damaged"));
          return false;
        }
        // An unsaved step may follow an update or steps that never reached the disk.
        const uint32_t flags = FlagMask(response);
        hole = (flags >> v1::FLAG_UNSAVED & 1) != 0 ||
               (step != next && (flags >> v1::FLAG_GAP & 1) == 0);
        if (hole) return false;
        status = live.members->Replay(request, response);
        live.last_record = bytes;
        next = step + 1;
        return status.ok();
      }));
  LOOPWISE_RETURN_IF_ERROR(status);
  if (hole && !host_.store.journal().Truncate(id_, next).ok()) ++faults_;
  next_step_ = next;
  if (next != from) live.replay_time = Clock::now() - start;
  return absl::OkStatus();
}

stored::Checkpoint Session::Capture() {
  stored::Checkpoint checkpoint;
  *checkpoint.mutable_config() = live_->members->config();
  *checkpoint.mutable_amendments() = live_->amendments;
  checkpoint.set_members(identity_.members());
  checkpoint.set_next_step(next_step_);
  checkpoint.set_last_record(live_->last_record);
  live_->members->events().Save(*checkpoint.mutable_standing());
  checkpoint.set_state_version(kStateVersion);
  live_->members->Save(*checkpoint.mutable_state());
  return checkpoint;
}

absl::Status Session::Save(std::unique_lock<std::mutex>& lock, bool meanwhile,
                           std::chrono::milliseconds patience) {
  Expect(lock.owns_lock() && lock.mutex() == &mutex_ && live_ != nullptr,
         "a session is saved from memory, under its lock");
  if (!host_.store.healthy()) return absl::InternalError("the server's disk is full or failing");
  MemoryBudget::Reservation memory;
  if (const int64_t bytes = live_->members->size().copy_bytes;
      bytes > MemoryBudget::kSmallCopyBytes) {
    LOOPWISE_ASSIGN_OR_RETURN(memory, host_.memory.ReserveCopy(bytes, patience));
  }
  const Clock::time_point start = Clock::now();
  const uint64_t faults = faults_;
  const Clock::duration replay_time = live_->replay_time;
  stored::Header header = header_;
  header.set_writer(writer_);
  header.set_next_step(next_step_);
  header.set_active_ms(active_ms_);
  header.set_phase(phase_);
  header.set_record_bytes(record_bytes_);
  header.set_revision(revision_);
  stored::Checkpoint checkpoint = Capture();

  if (meanwhile) lock.unlock();
  const absl::Status status =
      host_.store.PutCheckpoint(id_, SerializeCheckpoint(std::move(checkpoint)), header);
  if (meanwhile) lock.lock();

  LOOPWISE_RETURN_IF_ERROR(status);
  Expect(live_ != nullptr, "save_mutex_ keeps a session in memory while it is written");
  header_ = std::move(header);
  checkpoint_ = header_.checkpoint();
  checkpoint_bytes_ = static_cast<int64_t>(checkpoint_.bytes());
  mended_faults_ = faults;
  live_->replay_time -= replay_time;
  live_->save_time = Clock::now() - start;
  return absl::OkStatus();
}

bool Session::SaveIfDue() {
  const std::unique_lock saving(save_mutex_, std::try_to_lock);
  if (!saving) return false;
  // A loop that runs flat out holds the mutex much of the time, so this one must wait its turn.
  std::unique_lock lock(mutex_);
  if (live_ == nullptr) return false;
  const bool due = live_->replay_time > std::max(kShortReplay, kSaveRatio * live_->save_time);
  return (due || unsaved() || header_.revision() != revision_) &&
         Save(lock, /*meanwhile=*/true).ok();
}

bool Session::Unload() {
  const std::unique_lock saving(save_mutex_, std::try_to_lock);
  if (!saving) return false;
  std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || live_ == nullptr || !host_.store.healthy()) return false;
  const bool changed =
      unsaved() || header_.next_step() != next_step_ || header_.revision() != revision_;
  if (changed && !Save(lock, /*meanwhile=*/false).ok()) return false;
  live_.reset();
  loaded_ = false;
  return true;
}

int64_t Session::history_bytes() const {
  const uint64_t first = first_step_;
  const auto steps = static_cast<double>(next_step_ - first);
  return static_cast<int64_t>(
      std::min(steps * static_cast<double>(record_bytes_ + kKeyBytes), 1e13));
}

bool Session::TrimHistory(int64_t bytes) {
  if (history_bytes() <= bytes) return false;
  const std::unique_lock saving(save_mutex_, std::try_to_lock);
  if (!saving) return false;
  std::unique_lock lock(mutex_);
  if (deleted_) return false;
  // Going a tenth further keeps trims rare.
  const auto kept = static_cast<uint64_t>(bytes / 10 * 9 / (record_bytes_ + kKeyBytes));
  uint64_t first = next_step_ - std::min<uint64_t>(kept, next_step_);
  // Steps since the checkpoint are needed for recovery.
  if (first > header_.next_step() && live_ != nullptr) {
    Save(lock, /*meanwhile=*/true).IgnoreError();
  }
  first = std::min(first, header_.next_step());
  lock.unlock();
  if (first <= first_step_ || !host_.store.journal().Trim(id_, first_step_, first).ok())
    return false;
  first_step_ = first;
  header_.set_first_step(first);
  return host_.store.PutHeader(id_, header_).ok();
}

absl::Status Session::Delete() {
  const std::lock_guard saving(save_mutex_);
  const std::lock_guard lock(mutex_);
  if (deleted_) return NoSuchSession(id_text());
  LOOPWISE_RETURN_IF_ERROR(host_.store.Erase(id_));
  deleted_ = true;
  live_.reset();
  loaded_ = false;
  return absl::OkStatus();
}

}  // namespace loopwise
