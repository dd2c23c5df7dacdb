loopwise_add_protos(fuzz_proto ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/script.proto)
target_link_libraries(fuzz_proto PUBLIC loopwise_proto)
add_library(fuzz_targets STATIC mutate.cc session_targets.cc spec_target.cc)
target_link_libraries(fuzz_targets PUBLIC fuzz_proto loopwise_sessions loopwise_jobs)

loopwise_add_test(mutation_test.cc fuzz_targets)

# It links only under Clang: see tools/sanitize.sh.
add_executable(fuzzer EXCLUDE_FROM_ALL fuzzer.cc)
target_link_libraries(fuzzer PRIVATE fuzz_targets)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
