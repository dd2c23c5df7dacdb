// The part of Session that keeps updates and trips through a full disk or a power cut. Each goes to
// the safety log before any action shows its effect, and is applied again if a checkpoint lacks it.
#include <utility>
#include <vector>

#include "core/status.h"
#include "server/log.h"
#include "server/sessions/session.h"

namespace loopwise {
namespace {

template <typename Change>
void AmendWith(const Change& change, v1::LoopConfig& config) {
  if (change.has_cost()) *config.mutable_cost() = change.cost();
  std::vector<const google::protobuf::FieldDescriptor*> given;
  v1::Limits::GetReflection()->ListFields(change.limits(), &given);
  for (const auto* field : given) {
    v1::Limits::GetReflection()->ClearField(config.mutable_limits(), field);
  }
  config.mutable_limits()->MergeFrom(change.limits());
  if (!change.y_low().empty()) *config.mutable_y_low() = change.y_low();
  if (!change.y_high().empty()) *config.mutable_y_high() = change.y_high();
  if (!change.band_cost().empty()) *config.mutable_band_cost() = change.band_cost();
  if (!change.price().empty()) *config.mutable_price() = change.price();
}

}  // namespace

void Amend(const v1::LoopConfig& amendments, v1::LoopConfig& config) {
  AmendWith(amendments, config);
}

absl::Status Session::Update(const v1::UpdateRequest& request) {
  constexpr char kRefused[] = "the update cannot be saved, so nothing has changed: ";
  const std::lock_guard saving(save_mutex_);
  std::unique_lock lock(mutex_);
  LOOPWISE_RETURN_IF_ERROR(Load());
  // A cost can be too large for the safety log, so it needs a checkpoint.
  if (request.has_cost() && !host_.store.healthy()) {
    return absl::InternalError(absl::StrCat(
        kRefused,
        "the server's disk is full or failing; limits can still be changed without a cost"));
  }
  LOOPWISE_RETURN_IF_ERROR(live_->members->Update(request, [&] {
    stored::SafetyEntry entry;
    *entry.mutable_update() = request;
    entry.mutable_update()->clear_session();
    entry.mutable_update()->clear_cost();
    return Within(kRefused, AddToSafetyLog(std::move(entry)));
  }));
  AmendWith(request, live_->amendments);
  if (request.resume()) live_->trips.clear();
  // The journal holds only steps, so the change must be in a checkpoint before the next one.
  ++faults_;
  absl::Status saved = Save(lock, /*meanwhile=*/false, kCopyPatience);
  lock.unlock();
  if (!request.has_cost()) return absl::OkStatus();
  if (saved.ok()) saved = host_.store.Sync();
  if (saved.ok()) return saved;
  return absl::InternalError(
      absl::StrCat("cost: it is in force, but is not saved yet: ", saved.message()));
}

absl::Status Session::AddToSafetyLog(stored::SafetyEntry entry) {
  entry.set_session(id_);
  // A write that fails may reach the disk all the same, so its number is not used again.
  entry.set_revision(++revision_);
  return host_.store.safety_log().Add(std::move(entry));
}

absl::Status Session::KeepTrips() {
  stored::SafetyEntry entry;
  entry.set_trips(live_->members->Trips());
  if (entry.trips() == live_->trips) return absl::OkStatus();
  // After a failure it is left to the next checkpoint, rather than hold up every step.
  live_->trips = entry.trips();
  return AddToSafetyLog(std::move(entry));
}

void Session::ApplySafetyLog(Live& live) {
  for (const stored::SafetyEntry& entry : host_.store.safety_log().After(id_, revision_)) {
    revision_ = entry.revision();
    if (entry.has_trips()) {
      // Replay has usually met the reading that caused it.
      if (live.members->Trip(entry.trips())) ++faults_;
      continue;
    }
    ++faults_;
    const absl::Status applied = live.members->Update(entry.update(), absl::OkStatus);
    if (applied.ok()) {
      AmendWith(entry.update(), live.amendments);
    } else {
      Log(LogLevel::kError, "session ", id_text(), " ", name(),
          " has tripped, as it can no longer take an update that it had taken: ",
          applied.message());
      live.members->Trip(std::string(identity_.members() / 8 + 1, '\xff'));
    }
  }
  live.trips = live.members->Trips();
}

}  // namespace loopwise
