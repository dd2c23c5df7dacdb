// Bytes in and out over gRPC, with no thread between the caller and the socket.
//
// Every method is called as a bidirectional stream. This uses gRPC's C API, in which a send and a
// receive can share one completion; the C++ stubs would wake the caller for each.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "polling.h"

namespace loopwise::client {

using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;

Deadline After(std::chrono::duration<double> timeout);

// gRPC's threads and sockets do not survive a fork. In the child of a process that had a channel,
// every call fails at once.
bool InForkedChild();

struct ChannelOptions {
  // PEM text. Empty roots stand for the system's.
  struct Tls {
    std::string roots, key, chain;
  };

  std::string target;
  std::vector<std::pair<std::string, std::variant<int, std::string>>> arguments;
  std::vector<std::pair<std::string, std::string>> metadata;  // sent with every call
  std::optional<Tls> tls;
};

// The way to one server. It connects on first use, and may be shared between threads.
class Channel {
 public:
  explicit Channel(ChannelOptions options) : options_(std::move(options)) {}

 private:
  friend class Call;
  struct Link;

  std::shared_ptr<Link> Current();
  // Makes later calls connect afresh. A link that has gone silent would otherwise be used until
  // its keepalive failed, and one that was refused would sit out a backoff.
  void Retire(const std::shared_ptr<Link>& link);

  const ChannelOptions options_;
  std::mutex mutex_;
  std::shared_ptr<Link> link_;
};

// One call. One thread at a time may use it, but any may cancel it. After an error it is over, and
// every later operation returns that error. A deadline that passes cancels it.
class Call {
 public:
  // Asked ten times a second during a wait. True cancels the call.
  using Interrupted = std::function<bool()>;

  Call(std::shared_ptr<Channel> channel, std::string_view method, Interrupted interrupted = {});
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  // `last` ends the requests. If the server has ended the call, it is Receive that says why.
  absl::Status Send(std::string_view message, bool last, Deadline deadline);
  // Reads the next message into received(), or else sets ended().
  absl::Status Receive(Deadline deadline);
  // Send and Receive in one, polling for the reply while replies are quick.
  absl::Status Exchange(std::string_view message, Deadline deadline);
  void Cancel();

  const std::string& received() const { return received_; }
  // The server has ended the call with OK.
  bool ended() const { return ended_; }

 private:
  struct State;

  absl::Status Run(Deadline deadline, Deadline poll_until = {});
  absl::Status Collect(Deadline deadline);
  absl::Status Fail(absl::Status status);

  std::shared_ptr<Channel> channel_;
  std::unique_ptr<State> state_;
  Interrupted interrupted_;
  PollingPolicy polling_;
  std::string received_;
  absl::Status failure_;
  bool ended_ = false;
};

}  // namespace loopwise::client
