#include "transport.h"

#include <grpc/byte_buffer.h>
#include <grpc/byte_buffer_reader.h>
#include <grpc/grpc.h>
#include <grpc/grpc_security.h>
#include <pthread.h>
#if __has_include(<grpc/credentials.h>)  // later releases of gRPC moved them here
#include <grpc/credentials.h>
#endif

#include <algorithm>
#include <array>
#include <atomic>
#include <thread>

#include "absl/strings/str_cat.h"

namespace loopwise::client {
namespace {

constexpr std::chrono::milliseconds kInterruptPeriod{100}, kHandshake{2000};
// TCP, TLS, HTTP/2 and a first answer take at most this many round trips.
constexpr int kHandshakeRoundTrips = 5;

std::atomic<bool> forked{false};
std::atomic<unsigned> exchanging_threads{0};

// gRPC is never shut down: that would join its threads, which can hang a process at its exit.
void StartGrpc() {
  static std::once_flag once;
  std::call_once(once, [] {
    pthread_atfork(nullptr, nullptr, [] { forked = true; });
    grpc_init();
  });
}

absl::Status ForkError() {
  return absl::FailedPreconditionError(
      "gRPC was in use before this process forked; connect only after the fork, or exec");
}

grpc_slice Copy(std::string_view text) {
  return grpc_slice_from_copied_buffer(text.data(), text.size());
}

absl::string_view View(const grpc_slice& slice) {
  return {reinterpret_cast<const char*>(GRPC_SLICE_START_PTR(slice)), GRPC_SLICE_LENGTH(slice)};
}

grpc_channel_credentials* Credentials(const std::optional<ChannelOptions::Tls>& tls) {
  if (!tls) return grpc_insecure_credentials_create();
  grpc_ssl_pem_key_cert_pair identity{tls->key.c_str(), tls->chain.c_str()};
  return grpc_ssl_credentials_create(tls->roots.empty() ? nullptr : tls->roots.c_str(),
                                     tls->key.empty() ? nullptr : &identity, nullptr, nullptr);
}

grpc_channel* CreateChannel(const ChannelOptions& options) {
  auto settings = options.arguments;
  // Callers resend for themselves, so gRPC need not keep a copy of each message.
  settings.emplace_back(GRPC_ARG_ENABLE_RETRIES, 0);
  settings.emplace_back(GRPC_ARG_ENABLE_CHANNELZ, 0);
  // With the shared pool, a new channel would take over the socket of the one that it replaces.
  settings.emplace_back(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  std::vector<grpc_arg> arguments;
  for (auto& [key, value] : settings) {
    grpc_arg& argument = arguments.emplace_back(grpc_arg{GRPC_ARG_INTEGER, key.data(), {}});
    if (auto* text = std::get_if<std::string>(&value)) {
      argument.type = GRPC_ARG_STRING;
      argument.value.string = text->data();
    } else {
      argument.value.integer = std::get<int>(value);
    }
  }
  const grpc_channel_args all{arguments.size(), arguments.data()};
  grpc_channel_credentials* credentials = Credentials(options.tls);
  grpc_channel* channel = grpc_channel_create(options.target.c_str(), credentials, &all);
  grpc_channel_credentials_release(credentials);
  return channel;
}

}  // namespace

Deadline After(std::chrono::duration<double> timeout) {
  constexpr double kCentury = 3e9;  // seconds; much more would overflow the clock
  const std::chrono::duration<double> bounded(
      timeout.count() > 0 ? std::min(timeout.count(), kCentury) : 0);
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(bounded);
}

bool InForkedChild() { return forked.load(std::memory_order_relaxed); }

struct Channel::Link {
  explicit Link(const ChannelOptions& options) : channel(CreateChannel(options)) {}
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link() {
    if (!InForkedChild()) grpc_channel_destroy(channel);
  }

  // Takes note that a call timed out, and says whether to give the link up. One that has never
  // answered may still be starting, at one round trip for each timeout, so it gets several. Calls
  // that wait side by side count once.
  bool TimedOut(int timeouts_at_start) {
    timeouts.compare_exchange_strong(timeouts_at_start, timeouts_at_start + 1);
    return answered || (timeouts >= kHandshakeRoundTrips && Clock::now() - created >= kHandshake);
  }

  grpc_channel* const channel;
  const Deadline created = Clock::now();
  std::atomic<bool> answered{false};
  std::atomic<int> timeouts{0};
};

std::shared_ptr<Channel::Link> Channel::Current() {
  StartGrpc();
  const std::lock_guard lock(mutex_);
  if (!link_) link_ = std::make_shared<Link>(options_);
  return link_;
}

void Channel::Retire(const std::shared_ptr<Link>& link) {
  const std::lock_guard lock(mutex_);
  if (link_ == link) link_.reset();
}

// All that gRPC may touch while a batch of operations is in flight.
struct Call::State {
  State(std::shared_ptr<Channel::Link> channel, std::string_view method,
        const ChannelOptions& options)
      : link(std::move(channel)) {
    const grpc_slice path = Copy(method);
    call = grpc_channel_create_call(link->channel, nullptr, GRPC_PROPAGATE_DEFAULTS, queue, path,
                                    nullptr, gpr_inf_future(GPR_CLOCK_MONOTONIC), nullptr);
    grpc_slice_unref(path);
    for (const auto& [key, value] : options.metadata) metadata.push_back({Copy(key), Copy(value)});
  }

  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() {
    while (in_flight) Poll(kInterruptPeriod);
    grpc_metadata_array_destroy(&headers);
    grpc_metadata_array_destroy(&trailers);
    grpc_call_unref(call);
    grpc_completion_queue_destroy(queue);
    grpc_byte_buffer_destroy(outgoing);
    grpc_byte_buffer_destroy(incoming);
    grpc_slice_unref(details);
    for (const grpc_metadata& entry : metadata) {
      grpc_slice_unref(entry.key);
      grpc_slice_unref(entry.value);
    }
  }

  auto& Add(grpc_op_type type) { return (batch[batch_size++] = grpc_op{type}).data; }

  void AddSend(std::string_view message) {
    if (!std::exchange(sent_headers, true)) {
      auto& data = Add(GRPC_OP_SEND_INITIAL_METADATA).send_initial_metadata;
      data.count = metadata.size();
      data.metadata = metadata.data();
    }
    grpc_slice_buffer_reset_and_unref(&outgoing->data.raw.slice_buffer);
    grpc_slice_buffer_add(&outgoing->data.raw.slice_buffer, Copy(message));
    Add(GRPC_OP_SEND_MESSAGE).send_message.send_message = outgoing;
  }

  void AddReceive() {
    if (!std::exchange(asked_for_headers, true)) {
      Add(GRPC_OP_RECV_INITIAL_METADATA).recv_initial_metadata.recv_initial_metadata = &headers;
    }
    Add(GRPC_OP_RECV_MESSAGE).recv_message.recv_message = &incoming;
  }

  void AddStatus() {
    Add(GRPC_OP_RECV_STATUS_ON_CLIENT).recv_status_on_client = {&trailers, &code, &details};
  }

  grpc_call_error Start() {
    const grpc_call_error error =
        grpc_call_start_batch(call, batch.data(), std::exchange(batch_size, 0), this, nullptr);
    in_flight = error == GRPC_CALL_OK;
    return error;
  }

  // Does the socket's work on this thread, for at most `wait`.
  void Poll(std::chrono::nanoseconds wait) {
    const gpr_timespec until = wait.count() > 0 ? gpr_time_from_nanos(wait.count(), GPR_TIMESPAN)
                                                : gpr_inf_past(GPR_CLOCK_MONOTONIC);
    in_flight = grpc_completion_queue_next(queue, until, nullptr).type == GRPC_QUEUE_TIMEOUT;
  }

  void TakeIncoming(std::string& message) {
    message.clear();
    grpc_byte_buffer_reader reader;
    grpc_byte_buffer_reader_init(&reader, incoming);
    for (grpc_slice* slice = nullptr; grpc_byte_buffer_reader_peek(&reader, &slice) != 0;) {
      message.append(View(*slice).data(), View(*slice).size());
    }
    grpc_byte_buffer_reader_destroy(&reader);
    grpc_byte_buffer_destroy(std::exchange(incoming, nullptr));
  }

  std::shared_ptr<Channel::Link> link;
  const int timeouts_at_start = link->timeouts;
  grpc_completion_queue* queue = grpc_completion_queue_create_for_next(nullptr);
  grpc_call* call = nullptr;
  std::array<grpc_op, 4> batch{};
  size_t batch_size = 0;
  bool in_flight = false, sent_headers = false, asked_for_headers = false;
  std::vector<grpc_metadata> metadata;
  grpc_byte_buffer* outgoing = grpc_raw_byte_buffer_create(nullptr, 0);
  grpc_byte_buffer* incoming = nullptr;
  grpc_metadata_array headers{}, trailers{};
  grpc_status_code code = GRPC_STATUS_UNKNOWN;
  grpc_slice details = grpc_empty_slice();
};

Call::Call(std::shared_ptr<Channel> channel, std::string_view method, Interrupted interrupted)
    : channel_(std::move(channel)), interrupted_(std::move(interrupted)) {
  if (InForkedChild()) return;
  state_ = std::make_unique<State>(channel_->Current(), method, channel_->options_);
}

Call::~Call() {
  if (InForkedChild()) {
    [[maybe_unused]] const State* the_parents = state_.release();
    return;
  }
  if (!state_->in_flight) return;
  // The batch was cancelled, but one with a write stuck in a full socket ends only with its link.
  state_->Poll({});
  if (state_->in_flight) std::thread([state = std::move(state_)] {}).detach();
}

absl::Status Call::Send(std::string_view message, bool last, Deadline deadline) {
  if (InForkedChild()) return ForkError();
  if (!failure_.ok() || ended_) return failure_;
  state_->AddSend(message);
  if (last) state_->Add(GRPC_OP_SEND_CLOSE_FROM_CLIENT);
  return Run(deadline);
}

absl::Status Call::Receive(Deadline deadline) {
  if (InForkedChild()) return ForkError();
  if (!failure_.ok() || ended_) return failure_;
  state_->AddReceive();
  return Run(deadline).ok() ? Collect(deadline) : failure_;
}

absl::Status Call::Exchange(std::string_view message, Deadline deadline) {
  if (InForkedChild()) return ForkError();
  if (!failure_.ok() || ended_) return failure_;
  state_->AddSend(message);
  state_->AddReceive();

  static const unsigned cores = std::thread::hardware_concurrency();
  const bool poll = ++exchanging_threads < cores && polling_.ShouldPoll();
  const Deadline start = Clock::now();
  const bool done = Run(deadline, poll ? start + polling_.Budget() : Deadline{}).ok();
  polling_.Record(poll, Clock::now() - start);
  --exchanging_threads;
  return done ? Collect(deadline) : failure_;
}

void Call::Cancel() {
  if (!InForkedChild()) grpc_call_cancel(state_->call, nullptr);
}

absl::Status Call::Run(Deadline deadline, Deadline poll_until) {
  if (const grpc_call_error error = state_->Start(); error != GRPC_CALL_OK) {
    return Fail(absl::InvalidArgumentError(
        absl::StrCat("gRPC refused the call: ", grpc_call_error_to_string(error))));
  }
  while (true) {
    const Deadline now = Clock::now();
    const bool polling = now < poll_until;
    state_->Poll(polling ? Clock::duration{}
                         : std::min<Clock::duration>(deadline - now, kInterruptPeriod));
    if (!state_->in_flight) return absl::OkStatus();
    if (polling) continue;
    if (Clock::now() >= deadline) {
      return Fail(absl::DeadlineExceededError(
          absl::StrCat("no answer from ", channel_->options_.target, " in time")));
    }
    if (interrupted_ && interrupted_()) return Fail(absl::CancelledError("interrupted"));
  }
}

absl::Status Call::Collect(Deadline deadline) {
  if (state_->incoming != nullptr) {
    state_->TakeIncoming(received_);
    state_->link->answered.store(true, std::memory_order_relaxed);
    return absl::OkStatus();
  }
  state_->AddStatus();
  if (!Run(deadline).ok()) return failure_;
  ended_ = state_->code == GRPC_STATUS_OK;
  if (ended_) return absl::OkStatus();
  return Fail(absl::Status(static_cast<absl::StatusCode>(state_->code), View(state_->details)));
}

absl::Status Call::Fail(absl::Status status) {
  Cancel();
  if (absl::IsUnavailable(status) ||
      (absl::IsDeadlineExceeded(status) && state_->link->TimedOut(state_->timeouts_at_start))) {
    channel_->Retire(state_->link);
  }
  return failure_ = std::move(status);
}

}  // namespace loopwise::client
