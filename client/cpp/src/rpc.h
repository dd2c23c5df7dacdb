// Calls in terms of messages. Every method of the protocol is safe to repeat, so each call is
// repeated while the link is down, until its deadline.
#pragma once

#include <google/protobuf/message_lite.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "loopwise/client/connection.h"
#include "transport.h"

namespace loopwise::client {

using Message = google::protobuf::MessageLite;

std::string SessionMethod(std::string_view name);
std::string JobMethod(std::string_view name);

uint64_t NewWriter();
std::string NewRequestId();

absl::Status CheckSize(const Message& request);
absl::Status Parse(const std::string& bytes, Message& response);

// For joining columns of bytes, which MergeFrom would replace.
inline void MoveToEnd(std::string& part, std::string& whole) { whole += std::exchange(part, {}); }

// A server that is shutting down cancels its calls, and a call cut off without a status is UNKNOWN.
inline bool LinkFailed(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsCancelled(status) || absl::IsUnknown(status);
}

// The repeat of a deletion finds nothing when the first try worked.
inline absl::Status Deleted(const absl::Status& status) {
  return absl::IsNotFound(status) ? absl::OkStatus() : status;
}

// Repeats `attempt` while it fails for want of a link. If the deadline passes meanwhile, the error
// is UNAVAILABLE, with the cause.
absl::Status Retry(Deadline deadline, absl::FunctionRef<absl::Status()> attempt);

class Rpc {
 public:
  explicit Rpc(const Connection& connection);

  Seconds timeout() const { return timeout_; }
  std::unique_ptr<Call> Start(std::string_view method) const;

  // Sends the encoded `requests`, and calls `restart` before each attempt's first response.
  absl::Status Invoke(std::string_view method, std::span<const std::string> requests,
                      Deadline deadline, absl::FunctionRef<void()> restart,
                      absl::FunctionRef<absl::Status(const std::string&)> take) const;

  // Returns the responses joined into one, with `join(whole, chunk)` for each after the first.
  template <typename Response, typename Join>
  absl::StatusOr<Response> Fetch(std::string_view method, const Message& request, Join join) const {
    if (absl::Status size = CheckSize(request); !size.ok()) return size;
    const std::string bytes = request.SerializeAsString();
    return Gather<Response>(method, {&bytes, 1}, After(timeout_), join);
  }

  // The same, for a single response or for chunks whose fields are all repeated.
  template <typename Response>
  absl::StatusOr<Response> Fetch(std::string_view method, const Message& request) const {
    return Fetch<Response>(method, request, Merge<Response>);
  }

  template <typename Response>
  absl::StatusOr<Response> Upload(std::string_view method, std::span<const std::string> requests,
                                  Deadline deadline) const {
    return Gather<Response>(method, requests, deadline, Merge<Response>);
  }

 private:
  template <typename Response>
  static void Merge(Response& whole, Response& chunk) {
    whole.MergeFrom(chunk);
  }

  template <typename Response, typename Join>
  absl::StatusOr<Response> Gather(std::string_view method, std::span<const std::string> requests,
                                  Deadline deadline, Join join) const {
    Response whole, chunk;
    bool first = true;
    absl::Status status = Invoke(
        method, requests, deadline, [&] { first = true; },
        [&](const std::string& bytes) {
          if (std::exchange(first, false)) return Parse(bytes, whole);
          absl::Status parsed = Parse(bytes, chunk);
          join(whole, chunk);
          return parsed;
        });
    if (!status.ok()) return status;
    return whole;
  }

  std::shared_ptr<Channel> channel_;
  Seconds timeout_;
};

}  // namespace loopwise::client
