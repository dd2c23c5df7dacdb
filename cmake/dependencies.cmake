# The libraries, each with the oldest version that is tested, which is Debian 12's.

# find_package's own version argument would also refuse every later release of Abseil, and every
# later major release of Eigen and RocksDB.
function(loopwise_require package oldest)
  if(${package}_VERSION VERSION_LESS oldest)
    message(FATAL_ERROR "Loopwise needs ${package} ${oldest} or later, but found "
                        "${${package}_VERSION}. docs/building.md says how to get one.")
  endif()
endfunction()

macro(loopwise_find package oldest)
  find_package(${package} CONFIG REQUIRED)
  loopwise_require(${package} ${oldest})
endmacro()

find_package(Threads REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(ZLIB REQUIRED)

# Only protobuf's own package knows what its later versions link with, and Debian ships none.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf MODULE REQUIRED)
endif()
loopwise_require(Protobuf 3.21)

loopwise_find(absl 20220623)
loopwise_find(Eigen3 3.4)
loopwise_find(gRPC 1.51)
loopwise_find(hwy 1.0.3)
loopwise_find(muparser 2.3.3)
loopwise_find(RocksDB 7.8)
find_package(prometheus-cpp CONFIG REQUIRED) # 1.0, whose package does not tell its version
