#include "server/sessions/watcher.h"

#include <utility>

#include "absl/container/flat_hash_set.h"
#include "core/status.h"
#include "server/sessions/history.h"

namespace loopwise {
namespace {

constexpr size_t kChunkBytes = 1 << 20;

}  // namespace

Watcher::Watcher(Registry& registry, const v1::WatchRequest& request)
    : registry_(&registry), starts_now_(!request.has_start()) {
  steps_.set_session(request.session());
  steps_.set_start(request.start());
  if (request.has_member()) steps_.set_member(request.member());
}

absl::Status Watcher::Next(v1::WatchResponse& response) {
  response.set_first(std::exchange(first_, false));
  if (!steps_.session().empty()) return NextOfOne(response);
  NextOfAll(response);
  return absl::OkStatus();
}

void Watcher::NextOfAll(v1::WatchResponse& response) {
  if (unvisited_.empty()) BeginRound(response);
  for (size_t bytes = 0; !unvisited_.empty() && bytes < kChunkBytes; unvisited_.pop_back()) {
    if (const auto session = unvisited_.back().lock()) bytes += AddIfChanged(*session, response);
  }
  response.set_more(!unvisited_.empty());
}

void Watcher::BeginRound(v1::WatchResponse& response) {
  absl::flat_hash_set<SessionId> present;
  for (const auto& session : registry_->All()) {
    present.insert(session->id());
    unvisited_.push_back(session);
  }
  absl::erase_if(next_steps_, [&](const auto& known) {
    if (present.contains(known.first)) return false;
    response.add_deleted(IdText(known.first));
    return true;
  });
}

absl::Status Watcher::NextOfOne(v1::WatchResponse& response) {
  LOOPWISE_ASSIGN_OR_RETURN(const auto session, registry_->Find(steps_.session()));
  steps_.set_session(session->id_text());  // its name may pass to another session
  steps_.set_stop(session->next_step());
  if (std::exchange(starts_now_, false)) steps_.set_start(steps_.stop());
  AddIfChanged(*session, response);
  LOOPWISE_ASSIGN_OR_RETURN(auto reader,
                            HistoryReader::Start(registry_->store(), *session, steps_));
  v1::HistoryResponse chunk;
  LOOPWISE_ASSIGN_OR_RETURN(const bool more, reader.Next(chunk));
  response.set_more(more);
  if (chunk.steps_size() > 0) {
    steps_.set_start(chunk.steps(chunk.steps_size() - 1) + 1);
    *response.mutable_steps() = std::move(chunk);
  }
  return absl::OkStatus();
}

size_t Watcher::AddIfChanged(const Session& session, v1::WatchResponse& response) {
  const auto known = next_steps_.find(session.id());
  if (known != next_steps_.end() && known->second == session.next_step()) return 0;
  const v1::Session& summary = *response.add_sessions() = session.Summary();
  next_steps_[session.id()] = summary.next_step();
  return summary.ByteSizeLong();
}

}  // namespace loopwise
