# What pip runs: packs the server and the extension. They come from the build folder that the
# environment's LOOPWISE_BUILD names, or else are compiled here.
cmake_minimum_required(VERSION 3.25)
project(LoopwiseNative LANGUAGES NONE)

set(build "$ENV{LOOPWISE_BUILD}")
if(NOT build)
  include(ExternalProject)
  set(build ${PROJECT_BINARY_DIR}/loopwise)
  ExternalProject_Add(compile
    SOURCE_DIR ${PROJECT_SOURCE_DIR}/../../..
    BINARY_DIR ${build}
    CMAKE_ARGS -DLOOPWISE_TESTS=OFF -DPython3_INCLUDE_DIR=${Python_INCLUDE_DIR}
               -DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM}
    BUILD_COMMAND ${CMAKE_COMMAND} --build . --target loopwise-server loopwise_native
    INSTALL_COMMAND ""
    USES_TERMINAL_BUILD ON)
endif()

install(PROGRAMS ${build}/python/_transport.abi3.so ${build}/bin/loopwise-server
        DESTINATION loopwise_native)
