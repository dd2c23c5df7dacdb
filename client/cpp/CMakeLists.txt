# Bytes in and out over gRPC. It is linked apart so that the Python extension can share it.
add_library(loopwise_transport OBJECT src/transport.cc)
target_include_directories(loopwise_transport PUBLIC src)
target_link_libraries(loopwise_transport PUBLIC absl::status absl::strings)
target_include_directories(loopwise_transport SYSTEM
                           PRIVATE $<TARGET_PROPERTY:gRPC::grpc,INTERFACE_INCLUDE_DIRECTORIES>)

add_library(loopwise_client STATIC src/client.cc src/connection.cc src/job.cc src/rpc.cc
                                   src/session.cc $<TARGET_OBJECTS:loopwise_transport>)
target_compile_features(loopwise_client PUBLIC cxx_std_20)
target_include_directories(loopwise_client
                           PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(loopwise_client PUBLIC loopwise_proto absl::status absl::statusor
                      PRIVATE gRPC::grpc absl::strings Threads::Threads)
add_library(loopwise::client ALIAS loopwise_client)
