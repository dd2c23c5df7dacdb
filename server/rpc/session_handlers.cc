// SessionService, but for its steps.
#include <algorithm>
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/status.h"
#include "server/rpc/handlers.h"
#include "server/sessions/history.h"
#include "server/sessions/registry.h"
#include "server/sessions/snapshot.h"
#include "server/sessions/watcher.h"

namespace loopwise {
namespace {

constexpr size_t kChunkBytes = 1 << 20;
// Often enough for the eye, and seldom enough that watchers take nothing from the steps.
constexpr std::chrono::milliseconds kWatchPause{500};
constexpr size_t kListChunkBytes = 1 << 16;  // about a thousand sessions without labels

std::string Path(const char* method) {
  return absl::StrCat("/loopwise.v1.SessionService/", method);
}

template <typename Response>
absl::StatusOr<Response> Holding(absl::StatusOr<v1::Session> session) {
  Response response;
  LOOPWISE_ASSIGN_OR_RETURN(*response.mutable_session(), std::move(session));
  return response;
}

template <typename Response>
absl::StatusOr<Response> EmptyIf(const absl::Status& status) {
  LOOPWISE_RETURN_IF_ERROR(status);
  return Response();
}

// A handler that first finds the session that its request names.
template <typename Handle>
auto OnSession(Registry& registry, Handle handle) {
  return [&registry, handle](auto& request) -> decltype(handle(std::declval<Session&>(), request)) {
    LOOPWISE_ASSIGN_OR_RETURN(const auto session, registry.Find(request.session()));
    return handle(*session, request);
  };
}

Source<v1::ListResponse> List(const Registry& registry) {
  auto sessions = registry.All();
  std::ranges::sort(sessions, std::greater(), [](const auto& session) {
    return std::pair(session->created_ms(), session->id());
  });
  return
      [sessions = std::move(sessions)](v1::ListResponse& chunk) mutable -> absl::StatusOr<Pulled> {
        for (size_t bytes = 0; !sessions.empty() && bytes < kListChunkBytes; sessions.pop_back()) {
          bytes += (*chunk.add_sessions() = sessions.back()->Summary()).ByteSizeLong();
        }
        return sessions.empty() ? Pulled::kLast : Pulled::kMore;
      };
}

absl::StatusOr<Source<v1::HistoryResponse>> History(const Store& store, const Session& session,
                                                    const v1::HistoryRequest& request) {
  LOOPWISE_ASSIGN_OR_RETURN(auto reader, HistoryReader::Start(store, session, request));
  return
      [reader = std::move(reader)](v1::HistoryResponse& chunk) mutable -> absl::StatusOr<Pulled> {
        LOOPWISE_ASSIGN_OR_RETURN(const bool more, reader.Next(chunk));
        return more ? Pulled::kMore : Pulled::kLast;
      };
}

// Whether `auto` is to be in charge with neither a proven model nor a law that is known to be safe.
bool WillProbe(Session& session) {
  const absl::StatusOr<v1::Session> described = session.Describe();
  if (!described.ok()) return false;
  const v1::Controller& controller = described->config().controller();
  if (!controller.has_auto_() && controller.kind_case() != v1::Controller::KIND_NOT_SET)
    return false;
  if (controller.auto_().gain().values_size() > 0 || controller.auto_().has_pid()) return false;
  for (uint32_t member = 0; member < std::max(described->members(), 1U); ++member) {
    const absl::StatusOr<v1::ModelResponse> model = session.Model(member);
    if (model.ok() && !model->ready()) return true;
  }
  return false;
}

absl::StatusOr<v1::UpdateResponse> Update(Session& session, const v1::UpdateRequest& request) {
  LOOPWISE_RETURN_IF_ERROR(session.Update(request));
  v1::UpdateResponse response;
  if (request.has_shadow() && !request.shadow() && WillProbe(session)) {
    response.set_warning(
        "the model is not ready, and there is no safe gain or PID, so the loop will probe the "
        "plant");
  }
  return response;
}

Source<v1::WatchResponse> Watch(Registry& registry, const v1::WatchRequest& request) {
  return [watcher = Watcher(registry, request),
          pauses = false](v1::WatchResponse& response) mutable -> absl::StatusOr<Pulled> {
    if (std::exchange(pauses, false)) return Pulled::kLater;
    LOOPWISE_RETURN_IF_ERROR(watcher.Next(response));
    pauses = !response.more();
    return Pulled::kMore;
  };
}

class SnapshotSender {
 public:
  explicit SnapshotSender(std::shared_ptr<Session> session) : session_(std::move(session)) {}

  absl::StatusOr<Pulled> operator()(v1::SnapshotResponse& chunk) {
    if (memory_ == nullptr) {
      LOOPWISE_ASSIGN_OR_RETURN(std::optional<Session::Copy> copy, session_->Snapshot());
      if (!copy) return Pulled::kLater;
      memory_ = std::move(copy->memory);
      snapshot_ = EncodeSnapshot(std::move(copy->checkpoint));
    }
    chunk.set_chunk(snapshot_.substr(sent_, kChunkBytes));
    sent_ += chunk.chunk().size();
    return sent_ < snapshot_.size() ? Pulled::kMore : Pulled::kLast;
  }

 private:
  std::shared_ptr<Session> session_;
  MemoryBudget::Reservation memory_;
  std::string snapshot_;
  size_t sent_ = 0;
};

class RestoreReceiver {
 public:
  RestoreReceiver(Registry& registry, const Abandoned& abandoned)
      : registry_(registry), abandoned_(abandoned) {}

  absl::Status Take(v1::RestoreRequest& request) {
    const size_t size = snapshot_.size() + request.chunk().size();
    if (size > kMaxSessionBytes) {
      return absl::ResourceExhaustedError(absl::StrCat("snapshot: it is larger than the limit of ",
                                                       kMaxSessionBytes >> 20, " MiB"));
    }
    memory_ = nullptr;
    const auto bytes = static_cast<int64_t>(size);
    LOOPWISE_ASSIGN_OR_RETURN(memory_, registry_.memory().Reserve({.bytes = bytes}, bytes));
    AppendToSnapshot(request.chunk(), snapshot_);
    request.clear_chunk();
    if (!std::exchange(started_, true)) first_ = request;
    return absl::OkStatus();
  }

  absl::StatusOr<v1::RestoreResponse> Finish() {
    // The copy lives and dies with the checkpoint, so that the new session can be saved in turn.
    Session::Copy start;
    LOOPWISE_ASSIGN_OR_RETURN(start.memory,
                              registry_.memory().ReserveCopy(std::ssize(snapshot_), kCopyPatience));
    LOOPWISE_ASSIGN_OR_RETURN(start.checkpoint, DecodeSnapshot(std::exchange(snapshot_, {})));
    memory_ = nullptr;
    return Holding<v1::RestoreResponse>(registry_.Restore(first_, std::move(start), abandoned_));
  }

 private:
  Registry& registry_;
  const Abandoned& abandoned_;
  bool started_ = false;
  v1::RestoreRequest first_;
  MemoryBudget::Reservation memory_;
  std::string snapshot_;
};

}  // namespace

void RegisterSessions(Router& router, Registry& registry) {
  router.Unary<v1::OpenRequest, v1::OpenResponse>(
      Path("Open"), [&](v1::OpenRequest& request, const Abandoned& abandoned) {
        return Holding<v1::OpenResponse>(registry.Open(request, abandoned));
      });
  router.Unary<v1::ClaimRequest, v1::ClaimResponse>(
      Path("Claim"), OnSession(registry, [](Session& session, v1::ClaimRequest& request) {
        return Holding<v1::ClaimResponse>(session.Claim(request.writer()));
      }));
  router.Unary<v1::UpdateRequest, v1::UpdateResponse>(
      Path("Update"), OnSession(registry, [](Session& session, v1::UpdateRequest& request) {
        return Update(session, request);
      }));
  router.Unary<v1::GetRequest, v1::GetResponse>(
      Path("Get"), OnSession(registry, [](Session& session, v1::GetRequest&) {
        return Holding<v1::GetResponse>(session.Describe());
      }));
  router.Unary<v1::ModelRequest, v1::ModelResponse>(
      Path("Model"), OnSession(registry, [](Session& session, v1::ModelRequest& request) {
        return session.Model(request.member());
      }));
  router.Unary<v1::PlanRequest, v1::PlanResponse>(
      Path("Plan"), OnSession(registry, [](Session& session, v1::PlanRequest& request) {
        return session.Plan(request.member());
      }));
  router.Unary<v1::DeleteRequest, v1::DeleteResponse>(
      Path("Delete"), OnSession(registry, [&](Session& session, v1::DeleteRequest&) {
        return EmptyIf<v1::DeleteResponse>(registry.Delete(session));
      }));
  router.Download<v1::ListRequest, v1::ListResponse>(
      Path("List"), [&](v1::ListRequest&) { return List(registry); });
  router.Download<v1::HistoryRequest, v1::HistoryResponse>(
      Path("History"), OnSession(registry, [&](Session& session, v1::HistoryRequest& request) {
        return History(registry.store(), session, request);
      }));
  router.Download<v1::WatchRequest, v1::WatchResponse>(
      Path("Watch"), [&](v1::WatchRequest& request) { return Watch(registry, request); });
  router.SetPause(Path("Watch"), kWatchPause);
  router.Download<v1::SnapshotRequest, v1::SnapshotResponse>(
      Path("Snapshot"),
      [&](v1::SnapshotRequest& request) -> absl::StatusOr<Source<v1::SnapshotResponse>> {
        LOOPWISE_ASSIGN_OR_RETURN(auto session, registry.Find(request.session()));
        return SnapshotSender(std::move(session));
      });
  router.Upload<v1::RestoreRequest, v1::RestoreResponse>(
      Path("Restore"), [&](const Abandoned& abandoned) {
        return std::make_shared<RestoreReceiver>(registry, abandoned);
      });
  for (const char* method : {"Claim", "Update", "Get", "Model", "Plan", "Delete", "Snapshot"}) {
    router.TakeSessionTurn(Path(method));
  }
}

}  // namespace loopwise
