# The extension of loopwise-native. It uses Python's stable ABI, so one build serves 3.10 and later.
find_package(Python3 3.10 COMPONENTS Interpreter Development.Module)
if(NOT Python3_FOUND)
  message(STATUS "Python's headers are missing, so loopwise-native is left out")
  return()
endif()

get_target_property(grpc_library gRPC::grpc LOCATION)
cmake_path(GET grpc_library PARENT_PATH grpc_folder)
find_library(grpc_ARCHIVE libgrpc.a PATHS ${grpc_folder} NO_DEFAULT_PATH)
if(NOT grpc_ARCHIVE)
  message(STATUS "gRPC has no static library here, so loopwise-native is left out")
  return()
endif()

add_library(loopwise_native MODULE src/module.cc)
target_compile_definitions(loopwise_native PRIVATE Py_LIMITED_API=0x030A0000 PY_SSIZE_T_CLEAN)
set_target_properties(loopwise_native PROPERTIES PREFIX "" OUTPUT_NAME _transport SUFFIX .abi3.so
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/python)

# gRPC is linked statically and hidden: a shared one crashes beside the copy inside grpcio. Abseil
# and re2 stay shared, because Debian's archives of them are not position-independent. So does
# zstd, which Debian 13's libcrypto needs.
foreach(name grpc gpr upb address_sorting cares ssl crypto z)
  find_library(${name}_ARCHIVE lib${name}.a REQUIRED)
  list(APPEND archives ${${name}_ARCHIVE})
endforeach()
target_link_libraries(loopwise_native PRIVATE loopwise_transport Python3::Module ${archives} re2 zstd
                      absl::bad_variant_access absl::cord absl::flat_hash_map absl::random_random
                      absl::statusor absl::str_format absl::synchronization absl::time)
target_link_options(loopwise_native PRIVATE -s LINKER:--exclude-libs,ALL LINKER:--gc-sections
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/src/exports.map)
