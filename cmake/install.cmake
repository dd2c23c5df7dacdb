# `cmake --install` gives the components `server`, `client` and `core`. The last two are found with
# find_package(Loopwise COMPONENTS …), and neither needs the other's dependencies.
include(CMakePackageConfigHelpers)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/Loopwise)
# A project that asks for 0.1 builds against every later 0.x.
write_basic_package_version_file(LoopwiseConfigVersion.cmake COMPATIBILITY SameMajorVersion)

function(loopwise_install_library component include_dir)
  foreach(target IN LISTS ARGN)
    string(REPLACE loopwise_ "" name ${target})
    set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  endforeach()
  install(TARGETS ${ARGN} EXPORT ${component} ARCHIVE COMPONENT ${component}
          INCLUDES DESTINATION ${include_dir})
  install(EXPORT ${component} NAMESPACE loopwise:: DESTINATION ${package} COMPONENT ${component})
  install(FILES cmake/LoopwiseConfig.cmake ${PROJECT_BINARY_DIR}/LoopwiseConfigVersion.cmake
          DESTINATION ${package} COMPONENT ${component})
endfunction()

loopwise_install_library(client ${CMAKE_INSTALL_INCLUDEDIR} loopwise_client loopwise_proto)
install(DIRECTORY client/cpp/include/loopwise ${PROJECT_BINARY_DIR}/generated/loopwise
        TYPE INCLUDE COMPONENT client FILES_MATCHING PATTERN *.h)
install(DIRECTORY proto/loopwise TYPE INCLUDE COMPONENT client)

# Its headers include each other as "core/…", so they get a root of their own.
loopwise_install_library(core ${CMAKE_INSTALL_INCLUDEDIR}/loopwise-core loopwise_core)
install(DIRECTORY core DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/loopwise-core COMPONENT core
        FILES_MATCHING PATTERN *.h)

if(TARGET loopwise-server)
  install(TARGETS loopwise-server RUNTIME COMPONENT server)
endif()
