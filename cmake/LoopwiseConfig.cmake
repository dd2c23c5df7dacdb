# find_package(Loopwise COMPONENTS client core) defines loopwise::client and loopwise::core.
include(CMakeFindDependencyMacro)

if(NOT Loopwise_FIND_COMPONENTS)
  set(Loopwise_FIND_COMPONENTS client core)
endif()

find_dependency(Threads)
find_dependency(absl CONFIG)
if(client IN_LIST Loopwise_FIND_COMPONENTS)
  find_package(Protobuf CONFIG QUIET) # Debian has only CMake's module for it
  if(NOT Protobuf_FOUND)
    find_dependency(Protobuf MODULE)
  endif()
  find_dependency(gRPC CONFIG)
endif()
if(core IN_LIST Loopwise_FIND_COMPONENTS)
  find_dependency(Eigen3 CONFIG)
  find_dependency(hwy CONFIG)
endif()

foreach(Loopwise_component IN LISTS Loopwise_FIND_COMPONENTS)
  include(${CMAKE_CURRENT_LIST_DIR}/${Loopwise_component}.cmake OPTIONAL
          RESULT_VARIABLE Loopwise_${Loopwise_component}_FOUND)
  if(NOT Loopwise_${Loopwise_component}_FOUND)
    set(Loopwise_FOUND FALSE)
    set(Loopwise_NOT_FOUND_MESSAGE "its component ${Loopwise_component} is not installed")
  endif()
endforeach()
