// The background work that keeps sessions recoverable and their memory and disk bounded.
#pragma once

#include <chrono>
#include <cstdint>
#include <thread>

#include "server/sessions/registry.h"

namespace loopwise {

class Maintenance {
 public:
  struct Options {
    std::chrono::duration<double> idle{};       // before a session leaves memory
    std::chrono::duration<double> retention{};  // before an unnamed session is deleted
    int64_t history_bytes = 0;                  // of one session
    int64_t max_disk_bytes = 0;
  };

  // Of the disk limit, checkpoints may take a quarter and histories a quarter. The rest is for
  // deleted data that awaits compaction.
  static constexpr int kDiskShares = 4;

  Maintenance(Registry& registry, Options options);
  // Saves what it can in a second, which spares the next start some replay.
  ~Maintenance();

 private:
  void VisitSessions();
  void Reclaim();

  Registry& registry_;
  const Options options_;
  Clock::time_point last_pass_ = Clock::now();
  int64_t compacted_bytes_ = 0;
  std::jthread visitor_;
  std::jthread reclaimer_;
};

}  // namespace loopwise
