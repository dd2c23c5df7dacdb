// The table of methods that the server answers. A handler is a plain function of messages: it runs
// on a worker thread, may block briefly, and knows nothing of gRPC.
#pragma once

#include <google/protobuf/message.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"

namespace loopwise {

// Set once the client has cancelled the call, lost its link or passed its deadline. A handler that
// may work for long takes it as a second argument, and gives up when it is set.
using Abandoned = std::atomic<bool>;

// What a source of streamed responses did when asked for the next one.
enum class Pulled : uint8_t {
  kMore,     // it filled in a response
  kLast,     // it filled in a response, and has no more
  kNothing,  // it has no more
  kLater,    // it has none yet, and is asked again after its method's pause
  kWaited,   // it has waited for one in vain, and is asked again at once
};

// It is asked only once the client has taken the response before, so a slow reader costs one chunk.
template <typename Response>
using Source = std::function<absl::StatusOr<Pulled>(Response&)>;

class Router {
 public:
  using Message = google::protobuf::Message;

  // One call: it takes requests, and then gives responses.
  struct Exchange {
    std::function<absl::Status(Message&)> take;
    Source<Message> give;
  };

  enum class Shape : uint8_t {
    kOneRequest,
    kManyRequests,
    kDialogue,  // each request is answered before the next is read
  };

  struct Method {
    const Message* request = nullptr;  // prototypes
    const Message* response = nullptr;
    Shape shape = Shape::kOneRequest;
    std::function<Exchange(const Abandoned&)> start;
    bool takes_session_turn = false;
    std::chrono::milliseconds pause{50};  // after Pulled::kLater
  };

  // `path` is "/package.Service/Method". The handler returns absl::StatusOr<Response>.
  template <typename Request, typename Response, typename Handler>
  void Unary(const std::string& path, Handler handler) {
    Download<Request, Response>(path, [handler](Request& request, const Abandoned& abandoned) {
      return Once<Response>([&] { return Invoke(handler, request, abandoned); });
    });
  }

  // One request, and a stream of responses. The handler returns absl::StatusOr<Source<Response>>,
  // and the request outlives that source.
  template <typename Request, typename Response, typename Handler>
  void Download(const std::string& path, Handler handler) {
    Add<Request, Response>(path, Shape::kOneRequest, [handler](const Abandoned& abandoned) {
      auto source = std::make_shared<Source<Response>>();
      return Exchange{
          [&handler, &abandoned, source](Message& request) {
            absl::StatusOr<Source<Response>> opened =
                Invoke(handler, static_cast<Request&>(request), abandoned);
            if (opened.ok()) source->swap(*opened);
            return opened.status();
          },
          [source](Message& response) { return (*source)(static_cast<Response&>(response)); }};
    });
  }

  // A stream of requests, and one response. `start` makes each call's receiver, which has
  // `absl::Status Take(Request&)` and `absl::StatusOr<Response> Finish()`.
  template <typename Request, typename Response, typename Start>
  void Upload(const std::string& path, Start start) {
    Add<Request, Response>(
        path, Shape::kManyRequests, [start = std::move(start)](const Abandoned& abandoned) {
          const std::shared_ptr receiver = start(abandoned);
          return Exchange{
              [receiver](Message& request) {
                return receiver->Take(static_cast<Request&>(request));
              },
              [finish = Once<Response>([receiver] { return receiver->Finish(); })](
                  Message& response) { return finish(static_cast<Response&>(response)); }};
        });
  }

  // A stream of requests, with one response to each.
  template <typename Request, typename Response, typename Handler>
  void Dialogue(const std::string& path, Handler handler) {
    Unary<Request, Response>(path, std::move(handler));
    methods_[path].shape = Shape::kDialogue;
  }

  // The same, where a call has state. `start` makes each call's partner, which has
  // `absl::StatusOr<Response> Answer(Request&)`.
  template <typename Request, typename Response, typename Start>
  void Conversation(const std::string& path, Start start) {
    Add<Request, Response>(
        path, Shape::kDialogue, [start = std::move(start)](const Abandoned& abandoned) {
          const std::shared_ptr partner = start(abandoned);
          const auto asked = std::make_shared<Request*>();
          return Exchange{
              [asked](Message& request) {
                *asked = &static_cast<Request&>(request);
                return absl::OkStatus();
              },
              [answer = Once<Response>([partner, asked] { return partner->Answer(**asked); })](
                  Message& response) { return answer(static_cast<Response&>(response)); }};
        });
  }

  // Says that the method locks the session which its request's field `session` names. Its calls
  // then wait for that session's turn (session_turns.h), and never behind other kinds of call.
  void TakeSessionTurn(const std::string& path) { methods_.at(path).takes_session_turn = true; }

  void SetPause(const std::string& path, std::chrono::milliseconds pause) {
    methods_.at(path).pause = pause;
  }

  const Method* Find(const std::string& path) const {
    const auto found = methods_.find(path);
    return found == methods_.end() ? nullptr : &found->second;
  }

 private:
  template <typename Handler, typename Request>
  static auto Invoke(const Handler& handler, Request& request, const Abandoned& abandoned) {
    if constexpr (std::is_invocable_v<const Handler&, Request&>) {
      return handler(request);
    } else {
      return handler(request, abandoned);
    }
  }

  template <typename Response, typename Make>
  static Source<Response> Once(Make make) {
    return [make = std::move(make)](Response& response) -> absl::StatusOr<Pulled> {
      absl::StatusOr<Response> made = make();
      if (!made.ok()) return made.status();
      response = *std::move(made);
      return Pulled::kLast;
    };
  }

  template <typename Request, typename Response>
  void Add(const std::string& path, Shape shape, std::function<Exchange(const Abandoned&)> start) {
    methods_[path] = {&Request::default_instance(), &Response::default_instance(), shape,
                      std::move(start)};
  }

  absl::flat_hash_map<std::string, Method> methods_;
};

}  // namespace loopwise
