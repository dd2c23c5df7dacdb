find_package(GTest CONFIG REQUIRED)

if(LOOPWISE_SANITIZE STREQUAL "thread")
  target_sources(loopwise-server PRIVATE thread_sanitizer.cc)
endif()

# What the tests in Python start in place of a server that this machine cannot run by itself.
if(CMAKE_CROSSCOMPILING_EMULATOR)
  list(JOIN CMAKE_CROSSCOMPILING_EMULATOR "' '" emulator)
  file(GENERATE OUTPUT emulated-server
       CONTENT "#!/bin/sh\nexec '${emulator}' '$<TARGET_FILE:loopwise-server>' \"$@\"\n"
       FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
endif()

add_custom_target(unit_tests)

# A GoogleTest program, linked with the remaining arguments.
function(loopwise_add_test source)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_compile_options(${name} PRIVATE -O1)
  target_link_libraries(${name} PRIVATE GTest::gmock_main ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_dependencies(unit_tests ${name})
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES LABELS unit)
endfunction()

# Each `folder`/*_test.cc is a program of its own, linked with the folder's other files.
function(loopwise_add_tests folder)
  file(GLOB tests CONFIGURE_DEPENDS ${folder}/*_test.cc)
  file(GLOB support CONFIGURE_DEPENDS ${folder}/*.cc)
  list(FILTER support EXCLUDE REGEX "_test\\.cc$")
  string(MAKE_C_IDENTIFIER ${folder}_support library)
  add_library(${library} INTERFACE)
  if(support)
    add_library(${library}_objects STATIC ${support})
    target_link_libraries(${library}_objects PUBLIC GTest::gmock ${ARGN})
    target_link_libraries(${library} INTERFACE ${library}_objects)
  endif()
  foreach(test IN LISTS tests)
    loopwise_add_test(${test} ${library} ${ARGN})
  endforeach()
endfunction()

loopwise_add_tests(core loopwise_core)
loopwise_add_tests(server loopwise_factory loopwise_jobs)

# The snapshots that release 0.1.0 wrote.
foreach(sample 1 1-states)
  file(ARCHIVE_EXTRACT INPUT ${CMAKE_CURRENT_SOURCE_DIR}/e2e/formats/${sample}.tar.xz
       DESTINATION ${CMAKE_CURRENT_BINARY_DIR}/formats PATTERNS "*.snapshot")
endforeach()
target_compile_definitions(format1_test PRIVATE SAMPLES="${CMAKE_CURRENT_BINARY_DIR}/formats/")
target_link_libraries(format1_test PRIVATE loopwise_sessions)

# It is preloaded into servers, whatever they were built with.
if(NOT LOOPWISE_SANITIZE)
  add_library(disk_model MODULE disk_model.cc)
endif()

# Each bench/*.cc is a program that `make bench` builds.
add_custom_target(benchmarks)
file(GLOB programs CONFIGURE_DEPENDS bench/*.cc)
foreach(program IN LISTS programs)
  get_filename_component(name ${program} NAME_WE)
  add_executable(${name} EXCLUDE_FROM_ALL ${program})
  target_link_libraries(${name} PRIVATE loopwise_factory gRPC::grpc++ absl::flags absl::flags_parse
                                        loopwise_jobs
                                        loopwise_client)
  add_dependencies(benchmarks ${name})
endforeach()

# plan_timer listens in on two functions of BoxProjection, which the linker knows by these names.
set(constructor _ZN8loopwise13BoxProjectionC1EN5Eigen6MatrixIdLin1ELin1ELi0ELin1ELin1EEENS2_IdLin1ELi1ELi0ELin1ELi1EEE)
set(solve _ZN8loopwise13BoxProjection5SolveERKN5Eigen6MatrixIdLin1ELi1ELi0ELin1ELi1EEES5_S5_)
target_compile_definitions(plan_timer PRIVATE CONSTRUCTOR="${constructor}" SOLVE="${solve}")
target_link_options(plan_timer PRIVATE LINKER:--wrap=${constructor},--wrap=${solve})
set_target_properties(plan_timer PROPERTIES LINK_LIBRARIES loopwise_core)

add_subdirectory(fuzz)
add_subdirectory(clients)
