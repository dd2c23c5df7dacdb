// The least that a gRPC server can do for a Loopwise client, as the yardstick for a step: one
// thread on a completion queue, which answers each step with its own reading. It never polls.
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/impl/codegen/proto_utils.h>

#include <cstdint>
#include <iostream>
#include <string>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/strings/match.h"
#include "loopwise/v1/sessions.pb.h"

ABSL_FLAG(std::string, listen, "127.0.0.1:0", "HOST:PORT or unix:PATH");

namespace loopwise {
namespace {

class Call {
 public:
  Call(grpc::AsyncGenericService& service, grpc::ServerCompletionQueue& queue)
      : service_(service), queue_(queue) {
    service.RequestCall(&context_, &stream_, &queue, &queue, this);
  }

  void Proceed(bool ok) {
    if (state_ == State::kAccepting) {
      new Call(service_, queue_);
      streaming_ = absl::EndsWith(context_.method(), "/Stream");
    }
    if (state_ == State::kFinishing) {
      delete this;
    } else if (!ok) {
      state_ = State::kFinishing;
      stream_.Finish(grpc::Status::OK, this);
    } else if (state_ != State::kReading) {
      state_ = State::kReading;
      stream_.Read(&buffer_, this);
    } else if (streaming_) {
      state_ = State::kWriting;
      stream_.Write(Echo(), this);
    } else {
      state_ = State::kFinishing;
      const bool opening = absl::EndsWith(context_.method(), "/Open");
      stream_.WriteAndFinish(opening ? Open() : Echo(), {}, grpc::Status::OK, this);
    }
  }

 private:
  enum class State : uint8_t { kAccepting, kReading, kWriting, kFinishing };

  template <typename Message>
  static grpc::ByteBuffer Bytes(const Message& message) {
    grpc::ByteBuffer bytes;
    bool own = false;
    (void)grpc::SerializationTraits<Message>::Serialize(message, &bytes, &own);
    return bytes;
  }

  grpc::ByteBuffer Open() {
    v1::OpenRequest request;
    (void)grpc::SerializationTraits<v1::OpenRequest>::Deserialize(&buffer_, &request);
    v1::OpenResponse response;
    response.mutable_session()->set_id("echo");
    response.mutable_session()->set_members(request.members());
    *response.mutable_session()->mutable_config() = request.config();
    return Bytes(response);
  }

  // The session must have as many inputs as outputs.
  grpc::ByteBuffer Echo() {
    (void)grpc::SerializationTraits<v1::StepRequest>::Deserialize(&buffer_, &request_);
    response_.set_step(request_.step());
    response_.set_phase(v1::PHASE_CONTROLLING);
    response_.mutable_u()->Swap(request_.mutable_y());
    return Bytes(response_);
  }

  grpc::AsyncGenericService& service_;
  grpc::ServerCompletionQueue& queue_;
  grpc::GenericServerContext context_;
  grpc::GenericServerAsyncReaderWriter stream_{&context_};
  grpc::ByteBuffer buffer_;
  v1::StepRequest request_;
  v1::StepResponse response_;
  State state_ = State::kAccepting;
  bool streaming_ = false;
};

}  // namespace
}  // namespace loopwise

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  std::string address = absl::GetFlag(FLAGS_listen);
  grpc::AsyncGenericService service;
  grpc::ServerBuilder builder;
  int port = 0;
  builder.AddListeningPort(address, grpc::InsecureServerCredentials(), &port);
  builder.RegisterAsyncGenericService(&service);
  const auto queue = builder.AddCompletionQueue();
  const auto server = builder.BuildAndStart();
  if (server == nullptr) return 1;
  if (!absl::StartsWith(address, "unix:")) {
    address = address.substr(0, address.rfind(':') + 1) + std::to_string(port);
  }
  std::cout << "listening on " << address << '\n' << std::flush;
  new loopwise::Call(service, *queue);
  void* tag = nullptr;
  bool ok = false;
  while (queue->Next(&tag, &ok)) static_cast<loopwise::Call*>(tag)->Proceed(ok);
}
