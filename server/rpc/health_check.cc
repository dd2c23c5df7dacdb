#include "server/rpc/health_check.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>
#include <openssl/bio.h>

#include <chrono>

namespace loopwise {
namespace {

// The check sends no secret, so it need not know whose certificate the server shows.
std::shared_ptr<grpc::ChannelCredentials> TrustAnyone() {
  grpc::experimental::TlsChannelCredentialsOptions options;
  options.set_verify_server_certs(false);
  options.set_check_call_host(false);
  options.set_certificate_verifier(std::make_shared<grpc::experimental::NoOpCertificateVerifier>());
  return grpc::experimental::TlsCredentials(options);
}

bool TakesConnections(const Address& address) {
  if (!address.socket_path.empty()) return !address.CheckSocketIsFree().ok();
  BIO* link = BIO_new_connect(address.ToString().c_str());
  const bool connected = link != nullptr && BIO_do_connect(link) == 1;
  BIO_free(link);
  return connected;
}

}  // namespace

absl::Status CheckHealth(const Address& listen, const SecurityOptions& security) {
  // No call gets through without a client certificate, and the server's flags name none.
  if (!security.tls_client_ca.empty()) {
    if (TakesConnections(listen.Dialable())) return absl::OkStatus();
    return absl::UnavailableError("nothing listens on " + listen.ToString());
  }
  const bool tls = security.secure || !listen.IsLocal() || !security.tls_cert.empty();
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  grpc::GenericStub stub(grpc::CreateCustomChannel(
      listen.Dialable().ToString(), tls ? TrustAnyone() : grpc::InsecureChannelCredentials(),
      arguments));
  grpc::CompletionQueue queue;
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(3));
  const grpc::Slice empty;
  const auto call = stub.PrepareUnaryCall(&context, "/grpc.health.v1.Health/Check",
                                          grpc::ByteBuffer(&empty, 1), &queue);
  grpc::ByteBuffer response;
  grpc::Status status;
  call->StartCall();
  call->Finish(&response, &status, &status);
  void* tag = nullptr;
  bool ok = false;
  queue.Next(&tag, &ok);
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

}  // namespace loopwise
