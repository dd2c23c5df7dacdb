// The life of one call, from its arrival on a completion queue to its status.
#pragma once

#include <grpc/grpc.h>

#include <atomic>
#include <cstdint>
#include <string>

#include "server/counters.h"
#include "server/rpc/coroutine.h"
#include "server/rpc/router.h"
#include "server/rpc/session_turns.h"

namespace loopwise {

class Registry;

// What all calls share.
struct Frontend {
  const Router& router;
  Registry& registry;
  Counters& counters;
  std::string token;  // empty if none is demanded
  int64_t max_calls;
  // Apart, so that opening sessions or reading history never delays a step or a change of limits.
  WorkerPool step_workers;
  WorkerPool session_workers;  // for the other calls that lock a session
  WorkerPool other_workers;
  SessionTurns turns;
  grpc_server* server = nullptr;
  std::atomic<int64_t> health_checks = 0;
  std::atomic<int64_t> health_watches = 0;
  std::atomic<int64_t> coroutines = 0;  // the queues must outlive them all
};

// Waits for a call on `queue`, sets up the wait for the one after, and serves it.
Task ServeNextCall(Frontend& frontend, grpc_completion_queue* queue);

}  // namespace loopwise
