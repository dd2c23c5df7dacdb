// SessionService, but for its steps.
#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "core/status.h"
#include "server/rpc/handlers.h"
#include "server/sessions/history.h"
#include "server/sessions/registry.h"
#include "server/sessions/snapshot.h"

namespace loopwise {
namespace {

constexpr size_t kChunkBytes = 1 << 20;
constexpr int kSessionsPerChunk = 1000;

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
  return [sessions =
              std::move(sessions)](v1::ListResponse& chunk) mutable -> absl::StatusOr<Pulled> {
    for (; !sessions.empty() && chunk.sessions_size() < kSessionsPerChunk; sessions.pop_back()) {
      *chunk.add_sessions() = sessions.back()->Summary();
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

absl::StatusOr<Source<v1::SnapshotResponse>> Snapshot(MemoryBudget& memory, Session& session) {
  // The client sets the pace, so the bytes count against the memory limit meanwhile.
  LOOPWISE_ASSIGN_OR_RETURN(auto reservation,
                            memory.Reserve({.bytes = session.checkpoint_bytes()}));
  LOOPWISE_ASSIGN_OR_RETURN(const auto checkpoint, session.Snapshot());
  return [reservation = std::move(reservation), bytes = EncodeSnapshot(checkpoint),
          sent = size_t{0}](v1::SnapshotResponse& chunk) mutable -> absl::StatusOr<Pulled> {
    chunk.set_chunk(bytes.substr(sent, kChunkBytes));
    sent += chunk.chunk().size();
    return sent < bytes.size() ? Pulled::kMore : Pulled::kLast;
  };
}

class RestoreReceiver {
 public:
  explicit RestoreReceiver(Registry& registry) : registry_(registry) {}

  absl::Status Take(v1::RestoreRequest& request) {
    if (snapshot_.size() + request.chunk().size() > kMaxSessionBytes) {
      return absl::ResourceExhaustedError(absl::StrCat("snapshot: it is larger than the limit of ",
                                                       kMaxSessionBytes >> 20, " MiB"));
    }
    while (reservations_.size() < (snapshot_.size() + request.chunk().size()) / kChunkBytes) {
      LOOPWISE_ASSIGN_OR_RETURN(reservations_.emplace_back(),
                                registry_.memory().Reserve({.bytes = kChunkBytes}));
    }
    snapshot_ += request.chunk();
    request.clear_chunk();
    if (!std::exchange(started_, true)) first_ = request;
    return absl::OkStatus();
  }

  absl::StatusOr<v1::RestoreResponse> Finish() {
    return Holding<v1::RestoreResponse>(registry_.Restore(first_, snapshot_));
  }

 private:
  Registry& registry_;
  bool started_ = false;
  v1::RestoreRequest first_;
  std::string snapshot_;
  std::vector<MemoryBudget::Reservation> reservations_;
};

}  // namespace

void RegisterSessions(Router& router, Registry& registry) {
  router.Unary<v1::OpenRequest, v1::OpenResponse>(Path("Open"), [&](v1::OpenRequest& request) {
    return Holding<v1::OpenResponse>(registry.Open(request));
  });
  router.Unary<v1::ClaimRequest, v1::ClaimResponse>(
      Path("Claim"), OnSession(registry, [](Session& session, v1::ClaimRequest& request) {
        return Holding<v1::ClaimResponse>(session.Claim(request.writer()));
      }));
  router.Unary<v1::UpdateRequest, v1::UpdateResponse>(
      Path("Update"), OnSession(registry, [](Session& session, v1::UpdateRequest& request) {
        return EmptyIf<v1::UpdateResponse>(session.Update(request));
      }));
  router.Unary<v1::GetRequest, v1::GetResponse>(
      Path("Get"), OnSession(registry, [](Session& session, v1::GetRequest&) {
        return Holding<v1::GetResponse>(session.Describe());
      }));
  router.Unary<v1::ModelRequest, v1::ModelResponse>(
      Path("Model"), OnSession(registry, [](Session& session, v1::ModelRequest& request) {
        return session.Model(request.member());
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
  router.Download<v1::SnapshotRequest, v1::SnapshotResponse>(
      Path("Snapshot"), OnSession(registry, [&](Session& session, v1::SnapshotRequest&) {
        return Snapshot(registry.memory(), session);
      }));
  router.Upload<v1::RestoreRequest, v1::RestoreResponse>(
      Path("Restore"), [&] { return std::make_shared<RestoreReceiver>(registry); });
}

}  // namespace loopwise
