#include "server/rpc/call.h"

#include <grpcpp/alarm.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <openssl/crypto.h>

#include <chrono>
#include <memory>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "core/status.h"
#include "server/rpc/pacer.h"
#include "server/sessions/registry.h"

namespace loopwise {
namespace {

using Message = Router::Message;

constexpr std::chrono::milliseconds kAskAgain{50};
constexpr size_t kMuchBytes = 1 << 20;  // too much to parse on the queue's thread
// Health needs no token, so it must not be able to use up the calls of those who have one.
constexpr int64_t kMaxHealthCalls = 256;

// Counts itself for as long as it exists.
class Tally {
 public:
  explicit Tally(std::atomic<int64_t>& count) : count_(count), place_(++count) {}
  Tally(const Tally&) = delete;
  Tally& operator=(const Tally&) = delete;
  ~Tally() { --count_; }

  int64_t place() const { return place_; }

 private:
  std::atomic<int64_t>& count_;
  const int64_t place_;
};

// Every operation completes `event`, so a call has at most one under way. A client that stops
// reading therefore stops being read.
class Call {
 public:
  Call(Frontend& frontend, grpc::ServerCompletionQueue& queue)
      : frontend(frontend), queue(queue), alive_(frontend.coroutines) {
    context_.AsyncNotifyWhenDone(&ended);
    frontend.service.RequestCall(&context_, &stream_, &queue, &queue, &event);
  }

  const std::string& method() const { return context_.method(); }

  absl::Status Admit() {
    const bool health = absl::StartsWith(method(), "/grpc.health.v1.Health/");
    if (!health && !HasToken()) {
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

  Event& Read() {
    stream_.Read(&received_, &event);
    return event;
  }

  bool ReceivedMuch() const { return received_.Length() > kMuchBytes; }

  absl::Status Parse(Message& message) {
    if (grpc::SerializationTraits<Message>::Deserialize(&received_, &message).ok()) return {};
    return Invalid("the request is not a valid ", message.GetTypeName());
  }

  // With `last`, the call ends well along with it.
  Event& Write(std::string_view bytes, bool last) {
    const grpc::Slice slice(bytes.data(), bytes.size());
    const grpc::ByteBuffer buffer(&slice, 1);
    finished = last;
    if (last) {
      stream_.WriteAndFinish(buffer, {}, grpc::Status::OK, &event);
    } else {
      stream_.Write(buffer, &event);
    }
    return event;
  }

  Event& Finish(const absl::Status& status) {
    const auto code = static_cast<grpc::StatusCode>(status.code());
    // Clients drop a call whose status outgrows their metadata limit.
    stream_.Finish({code, std::string(status.message().substr(0, 2000))}, &event);
    return event;
  }

  Event& Sleep(std::chrono::milliseconds time) {
    alarm_.emplace().Set(&queue, std::chrono::system_clock::now() + time, &event);
    return event;
  }

  Frontend& frontend;
  grpc::ServerCompletionQueue& queue;
  Event event;
  Event ended;  // completes when a call that began is over, however it ends
  bool finished = false;

 private:
  bool HasToken() const {
    const std::string& token = frontend.token;
    if (token.empty()) return true;
    const auto header = context_.client_metadata().find("authorization");
    if (header == context_.client_metadata().end()) return false;
    const absl::string_view value(header->second.data(), header->second.size());
    constexpr absl::string_view kScheme = "Bearer ";
    return absl::StartsWithIgnoreCase(value, kScheme) &&
           value.size() == kScheme.size() + token.size() &&
           CRYPTO_memcmp(value.data() + kScheme.size(), token.data(), token.size()) == 0;
  }

  Tally alive_;
  std::optional<Tally> open_;
  grpc::GenericServerContext context_;
  grpc::GenericServerAsyncReaderWriter stream_{&context_};
  grpc::ByteBuffer received_;
  std::optional<grpc::Alarm> alarm_;
};

Task Close(std::unique_ptr<Call> call, absl::Status status) {
  if (!call->finished) co_await call->Finish(status);
  co_await call->ended;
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
Task ServeSteps(std::unique_ptr<Call> call, bool streaming) {
  Frontend& frontend = call->frontend;
  NamedSession session;
  v1::StepRequest request;
  const auto send = [&](std::string_view response) { call->Write(response, !streaming); };
  absl::Status outcome = streaming ? absl::OkStatus() : Invalid("the call has no request");
  while (!call->finished) {
    if (const bool read = co_await call->Read(); !read) break;
    if (call->ReceivedMuch()) co_await frontend.step_workers;
    Pacer* pacer = Pacer::OfThisThread();
    if (pacer != nullptr) pacer->StepCame();
    absl::Status status = call->Parse(request);
    if (status.ok()) status = session.Find(frontend.registry, request.session());
    if (status.ok() && !session->StepIfQuick(request, send, status)) {
      co_await frontend.step_workers;
      status = session->Step(request, send);
    } else if (pacer != nullptr) {
      pacer->StepAnswered();
    }
    if (!status.ok()) {
      ++frontend.counters.rejected_steps;
      if (!streaming) {
        outcome = status;
        break;
      }
      send(Rejection(request.step(), status));
    }
    if (const bool written = co_await call->event; !written) break;
  }
  Close(std::move(call), outcome);
}

Task ServeMethod(std::unique_ptr<Call> call, const Router::Method& method) {
  using Shape = Router::Shape;
  WorkerPool& workers = call->frontend.other_workers;
  const std::unique_ptr<Message> request(method.request->New());
  const std::unique_ptr<Message> response(method.response->New());
  const Router::Exchange exchange = method.start();
  absl::Status status;
  for (bool reading = true; reading && status.ok();) {
    reading = co_await call->Read();
    if (reading) {
      co_await workers;
      status = call->Parse(*request);
      if (status.ok()) status = exchange.take(*request);
      if (method.shape == Shape::kManyRequests) continue;
      reading = method.shape == Shape::kDialogue;
    } else if (method.shape == Shape::kManyRequests) {
      co_await workers;
    } else {
      if (method.shape == Shape::kOneRequest) status = Invalid("the call has no request");
      break;
    }
    while (status.ok() && !call->ended.completed()) {
      response->Clear();
      const absl::StatusOr<Pulled> pulled = exchange.give(*response);
      status = pulled.status();
      if (!status.ok() || *pulled == Pulled::kNothing) break;
      if (*pulled == Pulled::kLater) {
        co_await call->Sleep(kAskAgain);
      } else {
        const bool last = *pulled == Pulled::kLast;
        call->Write(response->SerializeAsString(), last && !reading);
        if (const bool written = co_await call->event; !written || last) break;
      }
      co_await workers;
    }
  }
  Close(std::move(call), status);
}

}  // namespace

Task ServeNextCall(Frontend& frontend, grpc::ServerCompletionQueue& queue) {
  auto call = std::make_unique<Call>(frontend, queue);
  if (const bool came = co_await call->event; !came) co_return;
  ServeNextCall(frontend, queue);
  const std::string& path = call->method();
  const bool streaming = path == "/loopwise.v1.SessionService/Stream";
  if (const absl::Status admitted = call->Admit(); !admitted.ok()) {
    Close(std::move(call), admitted);
  } else if (streaming || path == "/loopwise.v1.SessionService/Step") {
    ServeSteps(std::move(call), streaming);
  } else if (const Router::Method* method = frontend.router.Find(path)) {
    ServeMethod(std::move(call), *method);
  } else {
    Close(std::move(call), absl::UnimplementedError("this server has no such method"));
  }
}

}  // namespace loopwise
