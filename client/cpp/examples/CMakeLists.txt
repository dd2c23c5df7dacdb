# A project outside Loopwise's own build. Point CMAKE_PREFIX_PATH at where Loopwise is installed.
cmake_minimum_required(VERSION 3.25)
project(Heater LANGUAGES C CXX)

find_package(Loopwise 0.2 REQUIRED COMPONENTS client)

add_executable(heater heater.cc)
target_link_libraries(heater PRIVATE loopwise::client)
