find_package(RocksDB CONFIG REQUIRED)

add_library(loopwise_log STATIC log.cc)
target_include_directories(loopwise_log PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(loopwise_log PUBLIC absl::strings absl::time)

file(GLOB sources CONFIGURE_DEPENDS factory/*.cc)
add_library(loopwise_factory STATIC ${sources})
target_link_libraries(loopwise_factory PUBLIC loopwise_core loopwise_log loopwise_proto)

include(jobs/CMakeLists.txt OPTIONAL)
