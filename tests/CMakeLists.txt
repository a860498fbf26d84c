find_package(GTest REQUIRED)

file(GLOB helper_sources CONFIGURE_DEPENDS helpers/*.cpp)
add_library(test_helpers STATIC ${helper_sources})
target_include_directories(test_helpers PUBLIC .)
target_link_libraries(test_helpers PUBLIC tilewright_core GTest::gtest GTest::gmock)

# Each folder that holds *_test.cpp files is one test program.
file(GLOB test_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cpp)
list(TRANSFORM test_files REPLACE "/.*" "" OUTPUT_VARIABLE suites)
list(REMOVE_DUPLICATES suites)
foreach(suite ${suites})
  file(GLOB suite_sources CONFIGURE_DEPENDS ${suite}/*.cpp)
  add_executable(${suite}_test ${suite_sources})
  target_compile_options(${suite}_test PRIVATE -O0)
  target_link_libraries(${suite}_test PRIVATE test_helpers GTest::gtest_main)
  add_test(NAME ${suite} COMMAND ${suite}_test)
endforeach()

# The fuzzer's engine is optimized, unlike the tests, and also has a program of its own for long runs.
file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz/engine/*.cpp)
add_library(fuzz_engine STATIC ${fuzz_sources})
target_include_directories(fuzz_engine PUBLIC .)
target_link_libraries(fuzz_engine PUBLIC tilewright_core)
target_link_libraries(fuzz_test PRIVATE fuzz_engine)
add_executable(tilewright_fuzz fuzz/driver/main.cpp ../tools/npy.cpp)
target_include_directories(tilewright_fuzz PRIVATE ../tools)
target_link_libraries(tilewright_fuzz PRIVATE fuzz_engine)
