cmake_minimum_required(VERSION 3.22)
project(gemm_library CXX)
enable_testing()
find_package(GTest CONFIG REQUIRED)
include_directories(include)

# CTest gets one test for each program, with a label.
function(add_gtest_executable name source label)
  add_executable(${name} ${source})
  target_link_libraries(${name} GTest::gtest_main)
  add_test(NAME ${name} COMMAND $<TARGET_FILE:${name}>)
  set_tests_properties(${name} PROPERTIES LABELS ${label} TIMEOUT 600)
endfunction()

add_subdirectory(test/gemm)
add_subdirectory(test/reduce)
