# Generates the messages of `files`, which lie under `root`, as the static library `name`. No
# service stubs are generated: the server and the C++ client both use gRPC's generic API.
function(loopwise_add_protos name root)
  set(out ${PROJECT_BINARY_DIR}/generated)
  file(MAKE_DIRECTORY ${out})
  foreach(file IN LISTS ARGN)
    file(RELATIVE_PATH relative ${root} ${file})
    string(REGEX REPLACE "\\.proto$" ".pb" stem ${out}/${relative})
    list(APPEND generated ${stem}.cc ${stem}.h)
  endforeach()
  add_custom_command(
    OUTPUT ${generated} DEPENDS ${ARGN}
    COMMAND protobuf::protoc -I ${root} -I ${PROJECT_SOURCE_DIR}/proto --cpp_out=${out} ${ARGN})
  add_library(${name} STATIC ${generated})
  target_include_directories(${name} SYSTEM PUBLIC $<BUILD_INTERFACE:${out}>)
  target_link_libraries(${name} PUBLIC protobuf::libprotobuf)
endfunction()

file(GLOB protos CONFIGURE_DEPENDS loopwise/v1/*.proto)
loopwise_add_protos(loopwise_proto ${CMAKE_CURRENT_SOURCE_DIR} ${protos})
