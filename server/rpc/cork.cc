#include "server/rpc/cork.h"

#include <dlfcn.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>

namespace loopwise {
namespace {

thread_local Cork* cork_of_thread = nullptr;

}  // namespace

Burst GatherBurst(grpc_completion_queue* queue, const grpc_event& first) {
  Burst burst = {first};
  while (burst.size() < kLongestBurst) {
    const grpc_event event =
        grpc_completion_queue_next(queue, gpr_inf_past(GPR_CLOCK_MONOTONIC), nullptr);
    if (event.type != GRPC_OP_COMPLETE) break;
    burst.push_back(event);
  }
  return burst;
}

Cork::Cork() { cork_of_thread = this; }

// Setting TCP_NODELAY sends what waits; see tcp(7). gRPC sets it on every TCP socket anyway, so
// the call is harmless if the socket has closed meanwhile, or is a Unix one, which holds nothing.
Cork::~Cork() {
  cork_of_thread = nullptr;
  const int on = 1;
  for (const auto [socket, held] : written_) {
    if (held) setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  }
}

bool Cork::Holds(int socket) {
  const auto found = std::ranges::find(written_, socket, &Written::socket);
  if (found != written_.end()) return found->held = true;
  written_.push_back({socket, false});
  return false;
}

}  // namespace loopwise

extern "C" ssize_t sendmsg(int socket, const msghdr* message, int flags) {
  static const auto next = reinterpret_cast<decltype(&sendmsg)>(dlsym(RTLD_NEXT, "sendmsg"));
  loopwise::Cork* const cork = loopwise::cork_of_thread;
  return next(socket, message, cork != nullptr && cork->Holds(socket) ? flags | MSG_MORE : flags);
}
