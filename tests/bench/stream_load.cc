// Steps many sessions at once, each on a stream of its own and as fast as it is answered. Each
// line on standard input runs one round, and prints its steps per second.
#include <google/protobuf/text_format.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/impl/codegen/proto_utils.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <deque>
#include <iostream>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "loopwise/v1/sessions.pb.h"

ABSL_FLAG(std::string, address, "", "The server.");
ABSL_FLAG(std::string, config, "", "A LoopConfig as text, with as many inputs as outputs.");
ABSL_FLAG(int, streams, 1000, "Sessions.");
ABSL_FLAG(int, connections, 1, "Connections that the streams share.");
ABSL_FLAG(double, seconds, 0.5, "The length of a round.");

namespace loopwise {
namespace {

using Clock = std::chrono::steady_clock;
using StepStub = grpc::TemplatedGenericStub<v1::StepRequest, v1::StepResponse>;

void Require(bool holds, const std::string& failure) {
  if (holds) return;
  std::cerr << failure << '\n';
  std::_Exit(1);
}

void* Await(grpc::CompletionQueue& queue) {
  void* tag = nullptr;
  bool ok = false;
  Require(queue.Next(&tag, &ok) && ok, "a call failed");
  return tag;
}

class Plant {
 public:
  Plant(const std::shared_ptr<grpc::Channel>& channel, grpc::CompletionQueue& queue,
        const v1::OpenRequest& open) {
    grpc::ClientContext context;
    v1::OpenResponse opened;
    grpc::Status status;
    const auto call =
        grpc::TemplatedGenericStub<v1::OpenRequest, v1::OpenResponse>(channel).PrepareUnaryCall(
            &context, "/loopwise.v1.SessionService/Open", open, &queue);
    call->StartCall();
    call->Finish(&opened, &status, this);
    Await(queue);
    Require(status.ok(), status.error_message());
    request_.set_session(opened.session().id());
    request_.mutable_y()->Resize(open.config().outputs(), 0);
    request_.mutable_r()->Resize(open.config().outputs(), 0);
    stream_ =
        StepStub(channel).PrepareCall(&context_, "/loopwise.v1.SessionService/Stream", &queue);
    stream_->StartCall(this);
    Await(queue);
  }

  void Step() {
    pending_ = 2;
    stream_->Read(&response_, this);
    stream_->Write(request_, this);
  }

  // Notes a completion, and says whether the step is done.
  bool Completed() {
    if (--pending_ > 0) return false;
    Require(!response_.has_error(), response_.error().message());
    request_.clear_session();
    request_.set_step(request_.step() + 1);
    for (int i = 0; i < request_.y_size(); ++i) {
      request_.set_y(i, 0.9 * request_.y(i) + 0.5 * std::clamp(response_.u(i), -1.0, 1.0));
      request_.set_r(i, std::sin(0.1 * static_cast<double>(request_.step()) + i));
    }
    return true;
  }

 private:
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<v1::StepRequest, v1::StepResponse>> stream_;
  v1::StepRequest request_;
  v1::StepResponse response_;
  int pending_ = 0;
};

double Round(std::deque<Plant>& plants, grpc::CompletionQueue& queue) {
  const Clock::time_point start = Clock::now();
  const std::chrono::duration<double> length(absl::GetFlag(FLAGS_seconds));
  double steps = 0;
  for (Plant& plant : plants) plant.Step();
  for (size_t running = plants.size(); running > 0;) {
    auto* plant = static_cast<Plant*>(Await(queue));
    if (!plant->Completed()) continue;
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
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_MINIMAL_STACK, 1);
  std::vector<std::shared_ptr<grpc::Channel>> channels(absl::GetFlag(FLAGS_connections));
  for (auto& channel : channels) {
    channel = grpc::CreateCustomChannel(absl::GetFlag(FLAGS_address),
                                        grpc::InsecureChannelCredentials(), arguments);
  }
  grpc::CompletionQueue queue;
  std::deque<Plant> plants;
  for (int i = 0; i < absl::GetFlag(FLAGS_streams); ++i) {
    plants.emplace_back(channels[i % channels.size()], queue, open);
  }
  for (std::string line; std::getline(std::cin, line);) {
    std::cout << Round(plants, queue) << '\n' << std::flush;
  }
  std::_Exit(0);  // the streams are still open
}
