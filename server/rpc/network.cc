#include "server/rpc/network.h"

#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <sched.h>

#include <algorithm>
#include <thread>
#include <vector>

#include "core/status.h"
#include "server/rpc/call.h"
#include "server/rpc/pacer.h"

namespace loopwise {
namespace {

constexpr int kMaxMessageBytes = 64 << 20;
constexpr size_t kMaxBufferBytes = size_t{1} << 30;  // over all connections
constexpr int kWaitingAccepts = 16;                  // per queue

int UsableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

std::shared_ptr<grpc::ServerCredentials> Credentials(const Security& security) {
  if (security.certificate.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options(
      security.client_ca.empty() ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                                 : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = security.client_ca;
  options.pem_key_cert_pairs.push_back({security.key, security.certificate});
  return grpc::SslServerCredentials(options);
}

void Tune(grpc::ServerBuilder& builder) {
  builder.SetMaxMessageSize(kMaxMessageBytes);
  builder.SetResourceQuota(grpc::ResourceQuota().Resize(kMaxBufferBytes));
  // gRPC inflates a message before it checks the size.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  for (const auto& [name, value] : std::initializer_list<std::pair<const char*, int>>{
           {GRPC_ARG_ALLOW_REUSEPORT, 0},  // or a second server would share the port
           {GRPC_ARG_ENABLE_CHANNELZ, 0},
           {GRPC_ARG_MINIMAL_STACK, 1},  // keeps the size limit; clients keep their own deadlines
           // A fixed window spares each step a ping, and bounds what an unread stream holds.
           {GRPC_ARG_HTTP2_BDP_PROBE, 0},
           {GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 256 << 10},
           // A silent plant keeps its connection, whatever its own keepalive; a dead one is found.
           {GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1},
           {GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0},
           {GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0},
           {GRPC_ARG_KEEPALIVE_TIME_MS, 300'000},
           {GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 120'000}}) {
    builder.AddChannelArgument(name, value);
  }
}

void RunQueue(grpc::ServerCompletionQueue& queue, std::chrono::microseconds poll,
              const std::function<bool()>& cores_are_busy) {
  Pacer pacer(poll);
  const gpr_timespec at_once = gpr_inf_past(GPR_CLOCK_MONOTONIC);
  const gpr_timespec never = gpr_inf_future(GPR_CLOCK_MONOTONIC);
  void* tag = nullptr;
  bool ok = false;
  while (true) {
    const auto next =
        queue.AsyncNext(&tag, &ok, pacer.ShouldPoll() && !cores_are_busy() ? at_once : never);
    if (next == grpc::CompletionQueue::SHUTDOWN) return;
    if (next == grpc::CompletionQueue::TIMEOUT) sched_yield();  // the client may need this core
    if (next == grpc::CompletionQueue::GOT_EVENT) static_cast<Event*>(tag)->Complete(ok);
  }
}

}  // namespace

struct Network::Parts {
  Frontend frontend;
  std::vector<std::unique_ptr<grpc::ServerCompletionQueue>> queues;
  std::unique_ptr<grpc::Server> server;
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
                                   .step_workers = WorkerPool(2 * cores + 6),
                                   .other_workers = WorkerPool(2 * cores + 6)}});
  Parts& parts = *network->parts_;
  grpc::ServerBuilder builder;
  Tune(builder);
  builder.AddListeningPort(options.listen.ToString(), Credentials(options.security),
                           &network->address_.port);
  builder.RegisterAsyncGenericService(&parts.frontend.service);
  parts.queues.resize(options.threads > 0 ? options.threads : std::max(cores / 4, 1));
  for (auto& queue : parts.queues) queue = builder.AddCompletionQueue();
  parts.server = builder.BuildAndStart();
  if (parts.server == nullptr) {
    return absl::UnavailableError(
        absl::StrCat("--listen: cannot listen on ", options.listen.ToString(),
                     "; it is in use by another server, or is not an address of this machine"));
  }
  // On one core, polling would only keep the client from running.
  const auto poll = cores > 1 ? options.poll : std::chrono::microseconds(0);
  for (auto& queue : parts.queues) {
    for (int i = 0; i < kWaitingAccepts; ++i) ServeNextCall(parts.frontend, *queue);
    parts.threads.emplace_back(RunQueue, std::ref(*queue), poll, options.cores_are_busy);
  }
  return network;
}

Network::~Network() {
  // Connections that are already closing get a moment to do so without an error.
  const auto deadline = std::chrono::system_clock::now() + std::chrono::milliseconds(200);
  if (parts_->server != nullptr) parts_->server->Shutdown(deadline);
  while (parts_->frontend.coroutines > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  for (auto& queue : parts_->queues) queue->Shutdown();
  parts_->threads.clear();
}

}  // namespace loopwise
