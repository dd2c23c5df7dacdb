#include "server/rpc/health.h"

#include <chrono>
#include <utility>

#include "server/rpc/handlers.h"
#include "server/rpc/health.pb.h"

namespace loopwise {
namespace {

using grpc::health::v1::HealthCheckRequest;
using grpc::health::v1::HealthCheckResponse;

// gRPC checks a message's size only once it has buffered all of it, and health is open to anyone.
// A real request is a few bytes that come with the call's headers, so one that is still coming
// after this many rounds is cut off. Each round also waits for the network thread, so that a busy
// server does not blame its client.
constexpr int kRounds = 10;
constexpr std::chrono::milliseconds kRound{5};
constexpr size_t kMaxRequestBytes = 1024;

absl::Status TooLarge() {
  return absl::ResourceExhaustedError("the health request is too large, or too slow to arrive");
}

}  // namespace

Task ServeHealth(std::unique_ptr<CountedCall> call) {
  Event tick;
  call->Read().Start();
  for (int round = 0; round <= kRounds && !call->done.completed(); ++round) {
    grpc::Alarm alarm;
    if (round > 0) {
      CompleteAfter(kRound, alarm, tick);
      co_await tick;
    }
    co_await call->Post(tick);
  }
  if (!call->done.completed()) call->Cancel(TooLarge());
  const bool read = co_await call->done;

  HealthCheckRequest request;
  absl::Status status = absl::InvalidArgumentError("the call has no request");
  if (read && call->has_request()) {
    status = call->request_bytes() > kMaxRequestBytes ? TooLarge() : call->TakeRequest(request);
  }
  const bool watch = call->method() == kHealthWatch;
  const bool known = request.service().empty() || HasService(request.service());
  if (status.ok() && !known && !watch) {
    status = absl::NotFoundError("service: this server has no such service");
  }
  if (status.ok()) {
    HealthCheckResponse response;
    response.set_status(known ? HealthCheckResponse::SERVING
                              : HealthCheckResponse::SERVICE_UNKNOWN);
    call->Write(response.SerializeAsString());
    if (!watch) call->Finish(status);
    co_await call->Start();
    // The status never changes while the server runs, so a watch only waits for its own end.
    co_await call->Ended();
  } else {
    Close(std::move(call), status);
  }
}

}  // namespace loopwise
