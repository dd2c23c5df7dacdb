#include "server/rpc/serve.h"

#include <memory>
#include <optional>
#include <utility>

#include "core/check.h"
#include "core/status.h"
#include "server/rpc/counted_call.h"
#include "server/rpc/health.h"
#include "server/rpc/polling_policy.h"
#include "server/sessions/registry.h"

namespace loopwise {
namespace {

using Message = Router::Message;

constexpr size_t kMuchBytes = 1 << 20;  // too much to parse on the queue's thread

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

  SessionId id() const { return session_->id(); }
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
      // A client that times out sends its step again, so those that wait are often abandoned.
      const bool waits = frontend.turns.IsTaken(session.id());
      const Event* const ended = waits ? &call->Ended() : nullptr;
      const SessionTurns::Turn turn =
          co_await frontend.turns.Await(session.id(), frontend.step_workers);
      if (waits && ended->completed()) break;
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

// The session whose turn a request must wait for, if there is one. If its name is unknown, the
// handler says so.
std::optional<SessionId> SessionOf(const Registry& registry, const Message& request) {
  const auto* const field = request.GetDescriptor()->FindFieldByName("session");
  Expect(field != nullptr, "a method that takes a session's turn names a session");
  const auto session = registry.Find(request.GetReflection()->GetString(request, field));
  return session.ok() ? std::optional((*session)->id()) : std::nullopt;
}

// A handler runs on a worker, and the call gives that up whenever it waits for its client.
Task ServeMethod(std::unique_ptr<CountedCall> call, const Router::Method& method) {
  using Shape = Router::Shape;
  Frontend& frontend = call->frontend;
  WorkerPool& workers =
      method.takes_session_turn ? frontend.session_workers : frontend.other_workers;
  const std::unique_ptr<Message> request(method.request->New());
  const std::unique_ptr<Message> response(method.response->New());
  const Abandoned& abandoned = call->Ended().completion();
  Router::Exchange exchange = method.start(abandoned);
  std::optional<SessionId> session;
  absl::Status status;
  for (bool reading = true; reading && status.ok() && !abandoned;) {
    reading = co_await call->Read().Start();
    reading = reading && call->has_request();
    if (reading) {
      co_await workers;
      if (abandoned) break;
      status = call->TakeRequest(*request);
      if (status.ok() && method.takes_session_turn)
        session = SessionOf(frontend.registry, *request);
      if (status.ok()) status = exchange.take(*request);
      if (method.shape == Shape::kManyRequests) continue;
      reading = method.shape == Shape::kDialogue;
    } else if (method.shape == Shape::kManyRequests) {
      co_await workers;
    } else {
      if (method.shape == Shape::kOneRequest) status = Invalid("the call has no request");
      break;
    }
    while (status.ok()) {
      response->Clear();
      absl::StatusOr<Pulled> pulled = Pulled::kNothing;
      if (session) {
        const SessionTurns::Turn turn = co_await frontend.turns.Await(*session, workers);
        if (!abandoned) pulled = exchange.give(*response);
      } else if (!abandoned) {
        pulled = exchange.give(*response);
      }
      status = pulled.status();
      if (!status.ok() || *pulled == Pulled::kNothing) break;
      if (*pulled == Pulled::kLater) {
        grpc::Alarm alarm;
        CompleteAfter(method.pause, alarm, call->done);
        co_await call->done;
      } else if (*pulled != Pulled::kWaited) {
        const bool last = *pulled == Pulled::kLast;
        call->Write(response->SerializeAsString());
        if (last && !reading) call->Finish(absl::OkStatus());
        if (const bool written = co_await call->Start(); !written || last) break;
      }
      if (!session) co_await workers;
    }
  }
  exchange = {};  // it may hold memory of the budget, which must not outlast the call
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
  } else if (path == kHealthCheck || path == kHealthWatch) {
    ServeHealth(std::move(call));
  } else if (streaming || path == "/loopwise.v1.SessionService/Step") {
    ServeSteps(std::move(call), streaming);
  } else if (const Router::Method* method = frontend.router.Find(std::string(path))) {
    ServeMethod(std::move(call), *method);
  } else {
    Close(std::move(call), absl::UnimplementedError("this server has no such method"));
  }
}

}  // namespace loopwise
