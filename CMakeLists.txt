cmake_minimum_required(VERSION 3.25)
project(Loopwise VERSION 0.1.0 LANGUAGES C CXX)

option(LOOPWISE_TESTS "Build the tests and benchmarks" ON)
set(LOOPWISE_SANITIZE "" CACHE STRING "A value for -fsanitize=, such as address,undefined or thread")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
# Fused multiply-adds are written out where they are wanted, so that inlining never changes a bit.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off -fno-math-errno
                    -fno-semantic-interposition)
if(LOOPWISE_SANITIZE)
  add_compile_options(-fsanitize=${LOOPWISE_SANITIZE} -fno-sanitize-recover=all -O1 -g1)
  add_link_options(-fsanitize=${LOOPWISE_SANITIZE})
endif()

include(GNUInstallDirs)
find_package(Threads REQUIRED)
find_package(Eigen3 3.4 CONFIG REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(Protobuf MODULE REQUIRED) # Debian 12 has no CONFIG package for it.
find_package(gRPC CONFIG REQUIRED)

add_subdirectory(core)
add_subdirectory(proto)
add_subdirectory(server)
add_subdirectory(client/cpp)
if(LOOPWISE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
