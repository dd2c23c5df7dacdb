// gRPC's reflection service.
#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "server/rpc/handlers.h"
#include "server/rpc/reflection.pb.h"

namespace loopwise {
namespace {

using google::protobuf::FileDescriptor;
using ReflectionRequest = grpc::reflection::v1::ServerReflectionRequest;
using ReflectionResponse = grpc::reflection::v1::ServerReflectionResponse;

constexpr std::array<std::string_view, 4> kServices = {
    "loopwise.v1.SessionService", "loopwise.v1.JobService", "grpc.health.v1.Health",
    "grpc.reflection.v1.ServerReflection"};

// `file`, and then all that it imports.
void AddFiles(const FileDescriptor* file, grpc::reflection::v1::FileDescriptorResponse& response) {
  std::vector<const FileDescriptor*> files = {file};
  for (size_t next = 0; next < files.size(); ++next) {
    google::protobuf::FileDescriptorProto proto;
    files[next]->CopyTo(&proto);
    files[next]->CopyJsonNameTo(&proto);
    response.add_file_descriptor_proto(proto.SerializeAsString());
    for (int i = 0; i < files[next]->dependency_count(); ++i) {
      const FileDescriptor* imported = files[next]->dependency(i);
      if (std::ranges::count(files, imported) == 0) files.push_back(imported);
    }
  }
}

absl::StatusOr<ReflectionResponse> Reflect(ReflectionRequest& request) {
  ReflectionResponse response;
  response.set_valid_host(request.host());
  *response.mutable_original_request() = request;
  if (request.has_list_services()) {
    for (const std::string_view service : kServices) {
      response.mutable_list_services_response()->add_service()->set_name(std::string(service));
    }
    return response;
  }
  const auto* pool = google::protobuf::DescriptorPool::generated_pool();
  // The pool finds a method only once its file is loaded.
  for (const std::string_view service : kServices) pool->FindServiceByName(std::string(service));
  const FileDescriptor* file =
      request.has_file_by_filename()
          ? pool->FindFileByName(request.file_by_filename())
          : pool->FindFileContainingSymbol(request.file_containing_symbol());
  if (file != nullptr) {
    AddFiles(file, *response.mutable_file_descriptor_response());
  } else {
    response.mutable_error_response()->set_error_code(
        static_cast<int>(absl::StatusCode::kNotFound));
    response.mutable_error_response()->set_error_message("no such file, symbol or extension");
  }
  return response;
}

}  // namespace

bool HasService(std::string_view name) { return std::ranges::count(kServices, name) > 0; }

void RegisterReflection(Router& router) {
  for (const char* version : {"v1", "v1alpha"}) {
    router.Dialogue<ReflectionRequest, ReflectionResponse>(
        absl::StrCat("/grpc.reflection.", version, ".ServerReflection/ServerReflectionInfo"),
        Reflect);
  }
}

}  // namespace loopwise
