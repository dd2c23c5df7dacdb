#include "rpc.h"

#include <algorithm>
#include <random>
#include <thread>

#include "absl/strings/str_cat.h"

namespace loopwise::client {
namespace {

constexpr int kMaxMessageBytes = 64 << 20;
constexpr std::chrono::milliseconds kFirstBackoff{2}, kMaxBackoff{200};

ChannelOptions OptionsFor(const Connection& connection) {
  ChannelOptions options{.target = connection.address};
  options.arguments = {{"grpc.max_receive_message_length", kMaxMessageBytes},
                       {"grpc.keepalive_time_ms", 20'000},
                       {"grpc.keepalive_timeout_ms", 20'000},
                       {"grpc.http2.max_pings_without_data", 0},
                       {"grpc.service_config_disable_resolution", 1},
                       {"grpc.enable_http_proxy", connection.IsLocal() ? 0 : 1}};
  if (!connection.token.empty()) {
    options.metadata.emplace_back("authorization", "Bearer " + connection.token);
  }
  if (connection.UsesTls()) {
    options.tls = {connection.ca_certificate, connection.client_key, connection.client_certificate};
    if (!connection.server_name.empty()) {
      options.arguments.emplace_back("grpc.ssl_target_name_override", connection.server_name);
    }
  }
  return options;
}

}  // namespace

std::string SessionMethod(std::string_view name) {
  return std::string("/loopwise.v1.SessionService/").append(name);
}

std::string JobMethod(std::string_view name) {
  return std::string("/loopwise.v1.JobService/").append(name);
}

uint64_t NewWriter() {
  std::random_device source;
  return std::uniform_int_distribution<uint64_t>(1)(source);
}

std::string NewRequestId() {
  return absl::StrCat(absl::Hex(NewWriter(), absl::kZeroPad16),
                      absl::Hex(NewWriter(), absl::kZeroPad16));
}

absl::Status CheckSize(const Message& request) {
  const size_t size = request.ByteSizeLong();
  if (size <= kMaxMessageBytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("the request has ", size, " bytes; the limit is ", kMaxMessageBytes));
}

absl::Status Parse(const std::string& bytes, Message& response) {
  if (response.ParseFromString(bytes)) return absl::OkStatus();
  return absl::InternalError(absl::StrCat("the server's answer is not a ", response.GetTypeName()));
}

absl::Status Retry(Deadline deadline, absl::FunctionRef<absl::Status()> attempt) {
  absl::Status status = attempt();
  for (Clock::duration backoff{}; LinkFailed(status);
       backoff = std::clamp<Clock::duration>(2 * backoff, kFirstBackoff, kMaxBackoff)) {
    std::this_thread::sleep_until(std::min(Clock::now() + backoff, deadline));
    if (Clock::now() >= deadline) return absl::UnavailableError(status.message());
    // An attempt that the deadline cuts short says less than the one before it.
    if (absl::Status next = attempt(); !absl::IsDeadlineExceeded(next)) status = std::move(next);
  }
  return status;
}

Rpc::Rpc(const Connection& connection)
    : channel_(std::make_shared<Channel>(OptionsFor(connection))), timeout_(connection.timeout) {}

std::unique_ptr<Call> Rpc::Start(std::string_view method) const {
  return std::make_unique<Call>(channel_, method);
}

absl::Status Rpc::Invoke(std::string_view method, std::span<const std::string> requests,
                         Deadline deadline, absl::FunctionRef<void()> restart,
                         absl::FunctionRef<absl::Status(const std::string&)> take) const {
  return Retry(deadline, [&] {
    restart();
    Call call(channel_, method);
    Deadline next = deadline;
    for (const std::string& request : requests) {
      const bool last = &request == &requests.back();
      if (absl::Status sent = call.Send(request, last, next); !sent.ok()) return sent;
      if (!last) next = After(timeout_);
    }
    while (true) {
      if (absl::Status read = call.Receive(next); !read.ok() || call.ended()) return read;
      if (absl::Status taken = take(call.received()); !taken.ok()) return taken;
      next = After(timeout_);
    }
  });
}

}  // namespace loopwise::client
