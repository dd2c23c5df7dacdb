add_library(loopwise_log STATIC log.cc)
target_include_directories(loopwise_log PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(loopwise_log PUBLIC absl::strings absl::time)

add_library(loopwise_cores STATIC cores.cc)
target_include_directories(loopwise_cores PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(loopwise_cores PRIVATE absl::strings)

file(GLOB sources CONFIGURE_DEPENDS factory/*.cc)
add_library(loopwise_factory STATIC ${sources})
target_link_libraries(loopwise_factory PUBLIC loopwise_core loopwise_log loopwise_proto)

add_library(loopwise_database STATIC store/database.cc store/files.cc store/integrity.cc)
target_link_libraries(loopwise_database PUBLIC loopwise_log absl::statusor RocksDB::rocksdb-shared Threads::Threads)

include(jobs/CMakeLists.txt)

file(GLOB protos CONFIGURE_DEPENDS rpc/*.proto store/*.proto)
loopwise_add_protos(loopwise_server_proto ${PROJECT_SOURCE_DIR} ${protos})
target_link_libraries(loopwise_server_proto PUBLIC loopwise_proto)

file(GLOB sources CONFIGURE_DEPENDS sessions/*.cc)
add_library(loopwise_sessions STATIC ${sources} store/journal.cc store/safety_log.cc store/store.cc store/write_ahead_log.cc)
target_link_libraries(
  loopwise_sessions
  PUBLIC loopwise_factory loopwise_server_proto absl::flat_hash_map absl::random_random
  PRIVATE loopwise_cores loopwise_database ZLIB::ZLIB)
target_compile_definitions(loopwise_sessions PRIVATE XXH_INLINE_ALL)

file(GLOB sources CONFIGURE_DEPENDS rpc/*.cc)
add_executable(loopwise-server main.cc options.cc process.cc ${sources})
target_compile_definitions(loopwise-server PRIVATE LOOPWISE_VERSION="${PROJECT_VERSION}")
target_link_libraries(
  loopwise-server PRIVATE loopwise_sessions loopwise_jobs gRPC::grpc++ absl::flags absl::flags_parse absl::synchronization
                          OpenSSL::Crypto prometheus-cpp::pull RocksDB::rocksdb-shared)
