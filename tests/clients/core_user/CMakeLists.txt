# A project outside Loopwise's own build, which uses only its installed core.
cmake_minimum_required(VERSION 3.25)
project(CoreUser LANGUAGES CXX)

# It asks for the first release, which later ones must satisfy.
find_package(Loopwise 0.1 REQUIRED COMPONENTS core)

add_executable(gain gain.cc)
target_link_libraries(gain PRIVATE loopwise::core)
