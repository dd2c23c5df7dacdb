#include "server/sessions/maintenance.h"

#include <malloc.h>

#include <algorithm>
#include <vector>

#include "absl/time/clock.h"
#include "server/ticker.h"

namespace loopwise {
namespace {

using std::chrono_literals::operator""ms;

// The most that any one history may keep, so that all together fit `budget`. The longest give way.
int64_t FairShare(std::vector<int64_t>& sizes, int64_t budget) {
  std::ranges::sort(sizes);
  for (int64_t left = std::ssize(sizes); const int64_t size : sizes) {
    if (size > budget / left) return budget / left;
    budget -= size;
    --left;
  }
  return INT64_MAX;
}

}  // namespace

Maintenance::Maintenance(Registry& registry, Options options)
    : registry_(registry),
      options_(options),
      visitor_(StartTicker(500ms, [this] { VisitSessions(); })),
      reclaimer_(StartTicker(1000ms, [this] { Reclaim(); })) {}

Maintenance::~Maintenance() {
  visitor_ = {};
  const Clock::time_point deadline = Clock::now() + 1000ms;
  auto sessions = registry_.All();
  std::ranges::partition(sessions, &Session::unsaved);
  for (const auto& session : sessions) {
    if (Clock::now() > deadline && !session->unsaved()) break;
    session->Unload();
  }
}

void Maintenance::VisitSessions() {
  const Clock::time_point now = Clock::now();
  const auto expiry_ms =
      static_cast<double>(absl::ToUnixMillis(absl::Now())) - 1000 * options_.retention.count();
  const auto sessions = registry_.All();
  std::vector<int64_t> histories;
  int64_t history_bytes = 0;
  int64_t checkpoint_bytes = 0;
  bool freed = false;
  for (const auto& session : sessions) {
    const Clock::time_point used = session->last_used();
    if (session->loaded()) {
      if (used > last_pass_ || session->unsaved()) session->SaveIfDue();
      if (now - used > options_.idle) freed |= session->Unload();
    } else if (session->name().empty() && session->streams == 0 &&
               static_cast<double>(session->active_ms()) < expiry_ms &&
               now - used > options_.idle) {  // after a long outage, its plant has time to return
      if (registry_.Delete(*session).ok()) continue;
    }
    history_bytes += histories.emplace_back(session->history_bytes());
    checkpoint_bytes += session->checkpoint_bytes();
  }
  last_pass_ = now;
  Store& store = registry_.store();
  store.safety_log().DropCheckpointed([&] { return store.Sync(); });
  registry_.set_checkpoint_bytes(checkpoint_bytes);
  int64_t share = options_.history_bytes;
  if (const int64_t budget = options_.max_disk_bytes / kDiskShares; history_bytes > budget) {
    share = std::min(share, FairShare(histories, budget));
  }
  for (const auto& session : sessions) session->TrimHistory(share);
  if (freed) malloc_trim(0);
}

// Ordinary compaction reclaims space only in time. This forces it when the limit nears.
void Maintenance::Reclaim() {
  Store& store = registry_.store();
  const int64_t share = options_.max_disk_bytes / kDiskShares;
  if (store.TableBytes() < std::max(2 * share, compacted_bytes_ + share / 2)) return;
  store.Compact();
  compacted_bytes_ = std::min(store.TableBytes(), 3 * share);
}

}  // namespace loopwise
