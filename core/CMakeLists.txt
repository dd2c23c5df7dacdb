file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_library(loopwise_core STATIC ${sources})
target_compile_features(loopwise_core PUBLIC cxx_std_20)
target_include_directories(loopwise_core PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
target_link_libraries(loopwise_core PUBLIC Eigen3::Eigen absl::status absl::statusor absl::strings
                                           absl::str_format PRIVATE hwy::hwy)

# The tracker's kernel is vectorised by hand, and its fixed sizes pay only when fully unrolled.
if(NOT LOOPWISE_SANITIZE)
  set_source_files_properties(control/tracker/kernel.cc PROPERTIES COMPILE_OPTIONS
                                                                   "-O3;-fno-tree-vectorize")
endif()
