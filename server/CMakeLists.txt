find_package(RocksDB CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS factory/*.cc)
add_library(loopwise_factory STATIC ${sources})
target_link_libraries(loopwise_factory PUBLIC loopwise_core loopwise_proto)

include(jobs/CMakeLists.txt OPTIONAL)
