cmake_minimum_required(VERSION 3.21)
project(heat LANGUAGES HIP)

file(GLOB sources src/*.hip)
add_executable(heat ${sources})
target_include_directories(heat PRIVATE include)

enable_testing()
add_test(NAME on_host COMMAND heat)
add_test(NAME on_device COMMAND heat device)
