# Included from server/CMakeLists.txt.
loopwise_add_protos(loopwise_jobs_proto ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_LIST_DIR}/record.proto)
target_link_libraries(loopwise_jobs_proto PUBLIC loopwise_proto)

file(GLOB sources CONFIGURE_DEPENDS jobs/*.cc)
add_library(loopwise_jobs STATIC ${sources})
set_source_files_properties(jobs/job_service.cc PROPERTIES COMPILE_DEFINITIONS
                                                           LOOPWISE_VERSION="${PROJECT_VERSION}")
target_link_libraries(
  loopwise_jobs
  PUBLIC loopwise_cores loopwise_database loopwise_factory loopwise_jobs_proto absl::flat_hash_map
  PRIVATE absl::random_random absl::time muparser::muparser Threads::Threads)
