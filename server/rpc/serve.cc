#include "server/rpc/serve.h"

#include <grpcpp/alarm.h>
#include <openssl/crypto.h>

#include <chrono>
#include <memory>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "core/status.h"
#include "server/rpc/call.h"
#include "server/rpc/polling_policy.h"
#include "server/sessions/registry.h"

namespace loopwise {
namespace {

using Message = Router::Message;

constexpr std::chrono::milliseconds kAskAgain{50};
constexpr size_t kMuchBytes = 1 << 20;  // too much to parse on the queue's thread
// Health needs no token, so it must not be able to use up the calls of those who have one.
constexpr int64_t kMaxHealthCalls = 256;

// Counts itself for as long as it exists.
class ScopedCount {
 public:
  explicit ScopedCount(std::atomic<int64_t>& count) : count_(count), place_(++count) {}
  ScopedCount(const ScopedCount&) = delete;
  ScopedCount& operator=(const ScopedCount&) = delete;
  ~ScopedCount() { --count_; }

  int64_t place() const { return place_; }

 private:
  std::atomic<int64_t>& count_;
  const int64_t place_;
};

bool HasToken(const Call& call, std::string_view token) {
  if (token.empty()) return true;
  constexpr absl::string_view kScheme = "Bearer ";
  const std::string_view value = call.Header("authorization").value_or("");
  return absl::StartsWithIgnoreCase({value.data(), value.size()}, kScheme) &&
         value.size() == kScheme.size() + token.size() &&
         CRYPTO_memcmp(value.data() + kScheme.size(), token.data(), token.size()) == 0;
}

// A call, and its place in the frontend's counts.
class CountedCall : private ScopedCount, public Call {
 public:
  CountedCall(Frontend& frontend, grpc_completion_queue* queue)
      : ScopedCount(frontend.coroutines), Call(frontend.server, queue), frontend(frontend) {}

  absl::Status Admit() {
    const bool health = method().starts_with("/grpc.health.v1.Health/");
    if (!health && !HasToken(*this, frontend.token)) {
      ++frontend.counters.unauthenticated_calls;
      return absl::UnauthenticatedError(
          "token: it is missing or wrong; connect with the server's connection.json");
    }
    const int64_t limit = health ? kMaxHealthCalls : frontend.max_calls;
    if (open_.emplace(health ? frontend.health_calls : frontend.counters.calls).place() > limit) {
      ++frontend.counters.refused_calls;
      return absl::ResourceExhaustedError(
          absl::StrCat("the server is at its limit of ", limit, " open streams (--max_streams)"));
    }
    return absl::OkStatus();
  }

  Frontend& frontend;

 private:
  std::optional<ScopedCount> open_;
};

Task Close(std::unique_ptr<CountedCall> call, absl::Status status) {
  if (!call->finished()) co_await call->Finish(status).Start();
  co_await call->Ended();
}

// The session that a stream last named. It stays in memory while it is held, unless it idles.
class NamedSession {
 public:
  NamedSession() = default;
  NamedSession(const NamedSession&) = delete;
  NamedSession& operator=(const NamedSession&) = delete;
  ~NamedSession() { Hold(nullptr); }

  absl::Status Find(const Registry& registry, const std::string& key) {
    if (key.empty() && session_ != nullptr) return absl::OkStatus();
    auto found = registry.Find(key);
    Hold(found.value_or(nullptr));
    return found.status();
  }

  Session* operator->() const { return session_.get(); }

 private:
  void Hold(std::shared_ptr<Session> session) {
    if (session != nullptr) ++session->streams;
    if (session_ != nullptr) --session_->streams;
    session_ = std::move(session);
  }

  std::shared_ptr<Session> session_;
};

std::string Rejection(uint64_t step, const absl::Status& status) {
  v1::StepResponse response;
  response.set_step(step);
  response.mutable_error()->set_code(status.raw_code());
  response.mutable_error()->set_message(std::string(status.message()));
  return response.SerializeAsString();
}

// The queue's thread takes a quick step itself, which saves two wake-ups.
Task ServeSteps(std::unique_ptr<CountedCall> call, bool streaming) {
  Frontend& frontend = call->frontend;
  NamedSession session;
  v1::StepRequest request;
  const auto send = [&](std::string_view response) {
    call->Write(response);
    (streaming ? call->Read() : call->Finish(absl::OkStatus())).Start();
  };
  absl::Status outcome = streaming ? absl::OkStatus() : Invalid("the call has no request");
  for (call->Read().Start();;) {
    if (const bool ok = co_await call->done; !ok || !call->has_request()) break;
    if (call->request_bytes() > kMuchBytes) co_await frontend.step_workers;
    PollingPolicy* polling = PollingPolicy::OfThisThread();
    if (polling != nullptr) polling->StepCame();
    absl::Status status = call->TakeRequest(request);
    if (status.ok()) status = session.Find(frontend.registry, request.session());
    if (status.ok() && !session->StepIfQuick(request, send, status)) {
      co_await frontend.step_workers;
      status = session->Step(request, send);
    } else if (polling != nullptr) {
      polling->StepAnswered();
    }
    if (status.ok()) continue;
    ++frontend.counters.rejected_steps;
    if (!streaming) {
      outcome = status;
      break;
    }
    send(Rejection(request.step(), status));
  }
  Close(std::move(call), outcome);
}

Task ServeMethod(std::unique_ptr<CountedCall> call, const Router::Method& method) {
  using Shape = Router::Shape;
  WorkerPool& workers = call->frontend.other_workers;
  const std::unique_ptr<Message> request(method.request->New());
  const std::unique_ptr<Message> response(method.response->New());
  const Router::Exchange exchange = method.start();
  const Event& ended = call->Ended();
  absl::Status status;
  for (bool reading = true; reading && status.ok();) {
    reading = co_await call->Read().Start();
    reading = reading && call->has_request();
    if (reading) {
      co_await workers;
      status = call->TakeRequest(*request);
      if (status.ok()) status = exchange.take(*request);
      if (method.shape == Shape::kManyRequests) continue;
      reading = method.shape == Shape::kDialogue;
    } else if (method.shape == Shape::kManyRequests) {
      co_await workers;
    } else {
      if (method.shape == Shape::kOneRequest) status = Invalid("the call has no request");
      break;
    }
    while (status.ok() && !ended.completed()) {
      response->Clear();
      const absl::StatusOr<Pulled> pulled = exchange.give(*response);
      status = pulled.status();
      if (!status.ok() || *pulled == Pulled::kNothing) break;
      if (*pulled == Pulled::kLater) {
        grpc::Alarm alarm;
        alarm.Set(std::chrono::system_clock::now() + kAskAgain,
                  [&done = call->done](bool ok) { done.Complete(ok); });
        co_await call->done;
      } else if (*pulled != Pulled::kWaited) {
        const bool last = *pulled == Pulled::kLast;
        call->Write(response->SerializeAsString());
        if (last && !reading) call->Finish(absl::OkStatus());
        if (const bool written = co_await call->Start(); !written || last) break;
      }
      co_await workers;
    }
  }
  Close(std::move(call), status);
}

}  // namespace

Task ServeNextCall(Frontend& frontend, grpc_completion_queue* queue) {
  auto call = std::make_unique<CountedCall>(frontend, queue);
  if (const bool came = co_await call->done; !came) co_return;
  ServeNextCall(frontend, queue);
  const std::string_view path = call->method();
  const bool streaming = path == "/loopwise.v1.SessionService/Stream";
  if (const absl::Status admitted = call->Admit(); !admitted.ok()) {
    Close(std::move(call), admitted);
  } else if (streaming || path == "/loopwise.v1.SessionService/Step") {
    ServeSteps(std::move(call), streaming);
  } else if (const Router::Method* method = frontend.router.Find(std::string(path))) {
    ServeMethod(std::move(call), *method);
  } else {
    Close(std::move(call), absl::UnimplementedError("this server has no such method"));
  }
}

}  // namespace loopwise
