// Lets one call at a time work on a session. The others wait as suspended coroutines, so a slow
// session holds one worker, however many calls and retries pile up behind it.
#pragma once

#include <coroutine>
#include <cstdint>
#include <list>
#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "core/check.h"
#include "server/rpc/coroutine.h"

namespace loopwise {

// All methods are thread-safe.
class SessionTurns {
 public:
  // The turn passes on when this is destroyed.
  class Turn {
   public:
    Turn(SessionTurns& turns, uint64_t session) : turns_(turns), session_(session) {}
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() { turns_.PassOn(session_); }

   private:
    SessionTurns& turns_;
    const uint64_t session_;
  };

  // Awaiting it gives a Turn, first come first served, and moves the coroutine onto `workers`.
  auto Await(uint64_t session, WorkerPool& workers) {
    struct Awaiter : std::suspend_always {
      SessionTurns& turns;
      uint64_t session;
      WorkerPool& workers;
      void await_suspend(std::coroutine_handle<> coroutine) const {
        turns.Join(session, {coroutine, &workers});
      }
      Turn await_resume() const { return {turns, session}; }
    };
    return Awaiter{{}, *this, session, workers};
  }

  bool IsTaken(uint64_t session) {
    const std::lock_guard lock(mutex_);
    return lines_.contains(session);
  }

 private:
  struct Waiter {
    std::coroutine_handle<> coroutine;
    WorkerPool* workers;
  };

  void Join(uint64_t session, Waiter waiter) {
    std::unique_lock lock(mutex_);
    const auto [line, is_free] = lines_.try_emplace(session);
    if (!is_free) return line->second.push_back(waiter);
    lock.unlock();
    waiter.workers->Add(waiter.coroutine);
  }

  void PassOn(uint64_t session) {
    std::unique_lock lock(mutex_);
    const auto line = lines_.find(session);
    Expect(line != lines_.end(), "only the call whose turn it is passes it on");
    if (line->second.empty()) return lines_.erase(line);
    const Waiter next = line->second.front();
    line->second.pop_front();
    lock.unlock();
    next.workers->Add(next.coroutine);
  }

  std::mutex mutex_;
  absl::flat_hash_map<uint64_t, std::list<Waiter>> lines_;  // a session is here while it is taken
};

}  // namespace loopwise
