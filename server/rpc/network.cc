#include "server/rpc/network.h"

#include <grpc/compression.h>
#include <grpc/grpc.h>
#include <grpc/grpc_security.h>
#include <sched.h>
#if __has_include(<grpc/credentials.h>)  // later releases of gRPC moved them here
#include <grpc/credentials.h>
#endif

#include <algorithm>
#include <thread>
#include <utility>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "core/deferred.h"
#include "core/status.h"
#include "server/cores.h"
#include "server/rpc/polling_policy.h"
#include "server/rpc/serve.h"
#include "server/sessions/members.h"

namespace loopwise {
namespace {

constexpr size_t kMaxBufferBytes = size_t{1} << 30;  // over all connections
constexpr int kWaitingAccepts = 16;                  // per queue
// Threads start only as they are needed. Those for sessions often wait for the disk, and each
// serves another session, so there may be many. The others mostly compute.
constexpr int kSpareSessionWorkers = 64;
constexpr int kSpareOtherWorkers = 6;

grpc_server_credentials* Credentials(const Security& security) {
  if (security.certificate.empty()) return grpc_insecure_server_credentials_create();
  grpc_ssl_pem_key_cert_pair identity{security.key.c_str(), security.certificate.c_str()};
  const bool mutual = !security.client_ca.empty();
  return grpc_ssl_server_credentials_create_ex(
      mutual ? security.client_ca.c_str() : nullptr, &identity, 1,
      mutual ? GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY
             : GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE,
      nullptr);
}

grpc_server* CreateServer() {
  grpc_resource_quota* const quota = grpc_resource_quota_create("buffers");
  grpc_resource_quota_resize(quota, kMaxBufferBytes);
  std::vector<grpc_arg> arguments = {{GRPC_ARG_POINTER,
                                      const_cast<char*>(GRPC_ARG_RESOURCE_QUOTA),
                                      {.pointer = {quota, grpc_resource_quota_arg_vtable()}}}};
  for (const auto& [name, value] : std::initializer_list<std::pair<const char*, int>>{
           // GRPC_ARG_MINIMAL_STACK would turn this off, and the calls' deadlines too.
           {GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, kMaxMessageBytes},
           // gRPC inflates a message before it checks the size.
           {GRPC_COMPRESSION_CHANNEL_ENABLED_ALGORITHMS_BITSET, 1 << GRPC_COMPRESS_NONE},
           {GRPC_ARG_ALLOW_REUSEPORT, 0},  // or a second server would share the port
           {GRPC_ARG_ENABLE_CHANNELZ, 0},
           // A fixed window spares each step a ping, and bounds what an unread stream holds.
           {GRPC_ARG_HTTP2_BDP_PROBE, 0},
           {GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 256 << 10},
           // A silent plant keeps its connection, whatever its own keepalive; a dead one is found.
           {GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1},
           {GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0},
           {GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0},
           {GRPC_ARG_KEEPALIVE_TIME_MS, 300'000},
           {GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 120'000}}) {
    arguments.push_back({GRPC_ARG_INTEGER, const_cast<char*>(name), {.integer = value}});
  }
  const grpc_channel_args all{arguments.size(), arguments.data()};
  grpc_server* const server = grpc_server_create(&all, nullptr);
  grpc_resource_quota_unref(quota);
  return server;
}

Task RunInBackground(std::function<void()> work) {
  static WorkerPool pool(UsableCores());
  co_await pool;
  work();
}

void RunQueue(grpc_completion_queue* queue, std::chrono::microseconds poll,
              const std::function<bool()>& cores_are_busy) {
  // A redesign then holds up neither its own loop nor the others on this queue.
  executor_of_this_thread = [](std::function<void()> work) { RunInBackground(std::move(work)); };
  PollingPolicy polling(poll);
  const gpr_timespec at_once = gpr_inf_past(GPR_CLOCK_MONOTONIC);
  const gpr_timespec never = gpr_inf_future(GPR_CLOCK_MONOTONIC);
  while (true) {
    const bool polls = polling.ShouldPoll() && !cores_are_busy();
    const grpc_event event = grpc_completion_queue_next(queue, polls ? at_once : never, nullptr);
    if (event.type == GRPC_QUEUE_SHUTDOWN) return;
    if (event.type == GRPC_QUEUE_TIMEOUT) {
      sched_yield();  // the client may need this core
    } else {
      static_cast<Event*>(event.tag)->Complete(event.success != 0);
    }
  }
}

// Cancels the open calls, and waits until every connection is closed.
void Stop(grpc_server* server) {
  grpc_completion_queue* const queue = grpc_completion_queue_create_for_pluck(nullptr);
  const auto stops_by = [&](gpr_timespec deadline) {
    return grpc_completion_queue_pluck(queue, server, deadline, nullptr).type == GRPC_OP_COMPLETE;
  };
  grpc_server_shutdown_and_notify(server, queue, server);
  // Connections that are already closing get a moment to do so without an error.
  if (!stops_by(gpr_time_from_millis(200, GPR_TIMESPAN))) {
    grpc_server_cancel_all_calls(server);
    stops_by(gpr_inf_future(GPR_CLOCK_MONOTONIC));
  }
  grpc_completion_queue_shutdown(queue);
  grpc_completion_queue_destroy(queue);
}

}  // namespace

struct Network::Parts {
  Frontend frontend;
  std::vector<grpc_completion_queue*> queues;
  std::vector<std::jthread> threads;
};

Network::Network() = default;

absl::StatusOr<std::unique_ptr<Network>> Network::Start(const Options& options,
                                                        const Router& router, Registry& registry,
                                                        Counters& counters) {
  LOOPWISE_RETURN_IF_ERROR(options.listen.CheckSocketIsFree());
  const int cores = UsableCores();
  std::unique_ptr<Network> network(new Network);
  network->address_ = options.listen;
  network->parts_.reset(new Parts{{.router = router,
                                   .registry = registry,
                                   .counters = counters,
                                   .token = options.security.token,
                                   .max_calls = options.max_streams,
                                   .step_workers = WorkerPool(cores + kSpareSessionWorkers),
                                   .session_workers = WorkerPool(cores + kSpareSessionWorkers),
                                   .other_workers = WorkerPool(2 * cores + kSpareOtherWorkers)}});
  Parts& parts = *network->parts_;
  // Debian's Abseil would otherwise search for deadlocks at each of gRPC's locks.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  grpc_init();
  grpc_server* const server = parts.frontend.server = CreateServer();
  grpc_server_credentials* const credentials = Credentials(options.security);
  network->address_.port =
      grpc_server_add_http2_port(server, options.listen.ToString().c_str(), credentials);
  grpc_server_credentials_release(credentials);
  if (network->address_.port == 0) {
    return absl::UnavailableError(
        absl::StrCat("--listen: cannot listen on ", options.listen.ToString(),
                     "; it is in use by another server, or is not an address of this machine"));
  }
  parts.queues.resize(options.threads > 0 ? options.threads : std::max(cores / 4, 1));
  for (grpc_completion_queue*& queue : parts.queues) {
    queue = grpc_completion_queue_create_for_next(nullptr);
    grpc_server_register_completion_queue(server, queue, nullptr);
  }
  grpc_server_start(server);
  // On one core, polling would only keep the client from running.
  const auto poll = cores > 1 ? options.poll : std::chrono::microseconds(0);
  for (grpc_completion_queue* const queue : parts.queues) {
    for (int i = 0; i < kWaitingAccepts; ++i) ServeNextCall(parts.frontend, queue);
    parts.threads.emplace_back(RunQueue, queue, poll, options.cores_are_busy);
  }
  return network;
}

Network::~Network() {
  Stop(parts_->frontend.server);
  while (parts_->frontend.coroutines > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  std::ranges::for_each(parts_->queues, grpc_completion_queue_shutdown);
  parts_->threads.clear();
  grpc_server_destroy(parts_->frontend.server);
  std::ranges::for_each(parts_->queues, grpc_completion_queue_destroy);
}

}  // namespace loopwise
