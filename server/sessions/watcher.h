// Finds what has changed since a watcher last looked. It reads each session's summary and journal,
// and takes no lock that a step holds while it works. Steps know nothing of watchers.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "loopwise/v1/sessions.pb.h"
#include "server/sessions/registry.h"

namespace loopwise {

class Watcher {
 public:
  Watcher(Registry& registry, const v1::WatchRequest& request);

  absl::Status Next(v1::WatchResponse& response);

 private:
  void NextOfAll(v1::WatchResponse& response);
  absl::Status NextOfOne(v1::WatchResponse& response);
  // A round visits every session once, over as many responses as that takes.
  void BeginRound(v1::WatchResponse& response);
  // Returns the bytes that it added.
  size_t AddIfChanged(const Session& session, v1::WatchResponse& response);

  Registry* registry_;
  v1::HistoryRequest steps_;  // those of the one session that are yet to be sent
  bool starts_now_;
  bool first_ = true;
  absl::flat_hash_map<SessionId, uint64_t> next_steps_;  // as they were last sent
  std::vector<std::weak_ptr<Session>> unvisited_;        // in this round
};

}  // namespace loopwise
