// Steps many sessions at once, each on a stream of its own and as fast as it is answered. Each
// line on standard input runs one round, and prints its steps per second.
#include <google/protobuf/text_format.h>
#include <grpc/byte_buffer.h>
#include <grpc/byte_buffer_reader.h>
#include <grpc/grpc.h>
#include <grpc/grpc_security.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <deque>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/synchronization/mutex.h"
#include "loopwise/v1/sessions.pb.h"

ABSL_FLAG(std::string, address, "", "The server.");
ABSL_FLAG(std::string, config, "", "A LoopConfig as text, with as many inputs as outputs.");
ABSL_FLAG(int, streams, 1000, "Sessions.");
ABSL_FLAG(int, connections, 1, "Connections that the streams share.");
ABSL_FLAG(double, seconds, 0.5, "The length of a round.");

namespace loopwise {
namespace {

using Clock = std::chrono::steady_clock;

void Require(bool holds, const std::string& failure) {
  if (holds) return;
  std::cerr << failure << '\n';
  std::_Exit(1);
}

grpc_event Await(grpc_completion_queue* queue) {
  const grpc_event event =
      grpc_completion_queue_next(queue, gpr_inf_future(GPR_CLOCK_MONOTONIC), nullptr);
  Require(event.success != 0, "a call failed");
  return event;
}

// A call that sends each request and asks for its reply in one batch, as Loopwise's clients do.
class Call {
 public:
  Call(grpc_channel* channel, grpc_completion_queue* queue, const char* method)
      : call_(grpc_channel_create_call(channel, nullptr, 0, queue,
                                       grpc_slice_from_static_string(method), nullptr,
                                       gpr_inf_future(GPR_CLOCK_MONOTONIC), nullptr)) {}
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() {
    grpc_metadata_array_destroy(&headers_);
    grpc_call_unref(call_);
  }

  void Send(const google::protobuf::Message& request, bool last, void* tag) {
    grpc_slice bytes = grpc_slice_malloc(request.ByteSizeLong());
    request.SerializeWithCachedSizesToArray(GRPC_SLICE_START_PTR(bytes));
    outgoing_ = grpc_raw_byte_buffer_create(&bytes, 1);
    grpc_slice_unref(bytes);
    std::array<grpc_op, 5> batch = {{{GRPC_OP_SEND_MESSAGE},
                                     {GRPC_OP_RECV_MESSAGE},
                                     {GRPC_OP_SEND_INITIAL_METADATA},
                                     {GRPC_OP_RECV_INITIAL_METADATA},
                                     {GRPC_OP_SEND_CLOSE_FROM_CLIENT}}};
    batch[0].data.send_message.send_message = outgoing_;
    batch[1].data.recv_message.recv_message = &incoming_;
    batch[3].data.recv_initial_metadata.recv_initial_metadata = &headers_;
    const size_t size = std::exchange(started_, true) ? 2 : last ? 5 : 4;
    grpc_call_start_batch(call_, batch.data(), size, tag, nullptr);
  }

  void TakeReply(google::protobuf::Message& reply) {
    Require(incoming_ != nullptr, "the server refused a call");
    grpc_byte_buffer_reader reader;
    grpc_byte_buffer_reader_init(&reader, incoming_);
    const grpc_slice bytes = grpc_byte_buffer_reader_readall(&reader);
    reply.ParseFromArray(GRPC_SLICE_START_PTR(bytes), static_cast<int>(GRPC_SLICE_LENGTH(bytes)));
    grpc_slice_unref(bytes);
    grpc_byte_buffer_destroy(incoming_);
    grpc_byte_buffer_destroy(outgoing_);
  }

 private:
  grpc_call* const call_;
  grpc_byte_buffer *outgoing_ = nullptr, *incoming_ = nullptr;
  grpc_metadata_array headers_{};
  bool started_ = false;
};

class Plant {
 public:
  Plant(grpc_channel* channel, grpc_completion_queue* queue, const v1::OpenRequest& open)
      : stream_(channel, queue, "/loopwise.v1.SessionService/Stream") {
    Call opening(channel, queue, "/loopwise.v1.SessionService/Open");
    opening.Send(open, true, this);
    Await(queue);
    v1::OpenResponse opened;
    opening.TakeReply(opened);
    request_.set_session(opened.session().id());
    request_.mutable_y()->Resize(open.config().outputs(), 0);
    request_.mutable_r()->Resize(open.config().outputs(), 0);
  }

  void Step() { stream_.Send(request_, false, this); }

  void TakeAction() {
    stream_.TakeReply(response_);
    Require(!response_.has_error(), response_.error().message());
    request_.clear_session();
    request_.set_step(request_.step() + 1);
    for (int i = 0; i < request_.y_size(); ++i) {
      request_.set_y(i, 0.9 * request_.y(i) + 0.5 * std::clamp(response_.u(i), -1.0, 1.0));
      request_.set_r(i, std::sin(0.1 * static_cast<double>(request_.step()) + i));
    }
  }

 private:
  Call stream_;
  v1::StepRequest request_;
  v1::StepResponse response_;
};

grpc_channel* Connect() {
  std::vector<grpc_arg> arguments;
  for (const auto& [name, value] :
       {std::pair<const char*, int>{GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1},
        {GRPC_ARG_HTTP2_BDP_PROBE, 0},
        {GRPC_ARG_ENABLE_RETRIES, 0},
        {GRPC_ARG_MINIMAL_STACK, 1}}) {
    arguments.push_back({GRPC_ARG_INTEGER, const_cast<char*>(name), {.integer = value}});
  }
  const grpc_channel_args all{arguments.size(), arguments.data()};
  return grpc_channel_create(absl::GetFlag(FLAGS_address).c_str(),
                             grpc_insecure_credentials_create(), &all);
}

double Round(std::deque<Plant>& plants, grpc_completion_queue* queue) {
  const Clock::time_point start = Clock::now();
  const std::chrono::duration<double> length(absl::GetFlag(FLAGS_seconds));
  double steps = 0;
  for (Plant& plant : plants) plant.Step();
  for (size_t running = plants.size(); running > 0;) {
    auto* plant = static_cast<Plant*>(Await(queue).tag);
    plant->TakeAction();
    ++steps;
    if (Clock::now() - start < length) {
      plant->Step();
    } else {
      --running;
    }
  }
  return steps / std::chrono::duration<double>(Clock::now() - start).count();
}

}  // namespace
}  // namespace loopwise

int main(int argc, char** argv) {
  using namespace loopwise;
  absl::ParseCommandLine(argc, argv);
  v1::OpenRequest open;
  Require(google::protobuf::TextFormat::ParseFromString(absl::GetFlag(FLAGS_config),
                                                        open.mutable_config()),
          "--config is not a LoopConfig");
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  grpc_init();
  std::vector<grpc_channel*> channels(absl::GetFlag(FLAGS_connections));
  std::ranges::generate(channels, Connect);
  grpc_completion_queue* const queue = grpc_completion_queue_create_for_next(nullptr);
  std::deque<Plant> plants;
  for (int i = 0; i < absl::GetFlag(FLAGS_streams); ++i) {
    plants.emplace_back(channels[i % channels.size()], queue, open);
  }
  for (std::string line; std::getline(std::cin, line);) {
    std::cout << Round(plants, queue) << '\n' << std::flush;
  }
  std::_Exit(0);  // the streams are still open
}
