// Every session on the server, by id and by name. All methods are thread-safe.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/random/random.h"
#include "absl/status/statusor.h"
#include "loopwise/v1/sessions.pb.h"
#include "server/counters.h"
#include "server/sessions/memory_budget.h"
#include "server/sessions/session.h"
#include "server/store/store.h"

namespace loopwise {

class Registry {
 public:
  struct Options {
    std::string directory;
    bool durable = true;  // if not, names are refused, since they promise to last
    int64_t max_sessions = 50'000;
    int64_t max_stored_sessions = 500'000;
    int64_t max_memory_bytes = int64_t{4} << 30;
    int64_t max_checkpoint_bytes = int64_t{4} << 30;
  };

  static absl::StatusOr<std::unique_ptr<Registry>> Start(Options options, Counters& counters);

  // These two end early, and leave no session, once `abandoned` is set.
  absl::StatusOr<v1::Session> Open(v1::OpenRequest& request, const std::atomic<bool>& abandoned);
  // `request` gives the name, request id and writer.
  absl::StatusOr<v1::Session> Restore(const v1::RestoreRequest& request, Session::Copy start,
                                      const std::atomic<bool>& abandoned);
  absl::StatusOr<std::shared_ptr<Session>> Find(const std::string& id_or_name) const;
  absl::Status Delete(Session& session);

  std::vector<std::shared_ptr<Session>> All() const;
  Store& store() { return *store_; }
  MemoryBudget& memory() { return memory_; }
  // Maintenance reports what checkpoints take on disk; past the limit no session is created.
  void set_checkpoint_bytes(int64_t bytes) { checkpoint_bytes_ = bytes; }

 private:
  Registry(Options options, std::unique_ptr<Store> store, Counters& counters);

  absl::StatusOr<v1::Session> Create(stored::Header header, Session::Copy start, bool restored,
                                     const std::atomic<bool>& abandoned);
  absl::Status CheckNames(const stored::Header& header) const;
  absl::Status CheckSpace(const std::string& name) const;  // needs mutex_
  void Insert(const std::shared_ptr<Session>& session);    // needs mutex_
  bool UnloadOne();

  const Options options_;
  const std::unique_ptr<Store> store_;
  MemoryBudget memory_;
  const Session::Host host_;
  std::atomic<int64_t> checkpoint_bytes_ = 0;

  mutable std::mutex mutex_;
  using Index = absl::flat_hash_map<std::string, std::shared_ptr<Session>>;
  Index by_id_, by_name_, by_request_;
  // The names and request ids of sessions that are being built. A retry waits for its first try.
  absl::flat_hash_set<std::string> opening_;
  std::condition_variable opened_;
  absl::BitGen random_;

  std::mutex idle_mutex_;
  std::vector<std::shared_ptr<Session>> idle_;  // candidates to unload, least recently used last
};

}  // namespace loopwise
