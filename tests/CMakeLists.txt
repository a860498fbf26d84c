tilewright_dependency(GTest 1.11 https://github.com/google/googletest.git v1.14.0)

file(GLOB helper_sources CONFIGURE_DEPENDS helpers/*.cpp)
add_library(test_helpers STATIC ${helper_sources})
target_include_directories(test_helpers PUBLIC .)
target_link_libraries(test_helpers PUBLIC tilewright_core GTest::gtest GTest::gmock)

# Tests run in the root of the repository, and leave the user's own cache alone.
function(tilewright_test name)
  add_test(NAME ${name} COMMAND ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT TILEWRIGHT_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache)
endfunction()

# Each folder that holds *_test.cpp files is one test program. A suite.cmake there adds what else it needs.
file(GLOB test_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cpp)
list(TRANSFORM test_files REPLACE "/.*" "" OUTPUT_VARIABLE suites)
list(REMOVE_DUPLICATES suites)
list(GET suites 0 first_suite)
foreach(suite ${suites})
  file(GLOB suite_sources CONFIGURE_DEPENDS ${suite}/*.cpp)
  add_executable(${suite}_test ${suite_sources})
  target_compile_options(${suite}_test PRIVATE -O0)
  target_link_libraries(${suite}_test PRIVATE test_helpers GTest::gtest_main)
  if(suite STREQUAL first_suite)
    target_precompile_headers(${suite}_test PRIVATE <gmock/gmock.h> <fmt/core.h> <deque> <random> <span>)
  else()
    target_precompile_headers(${suite}_test REUSE_FROM ${first_suite}_test)
  endif()
  tilewright_test(${suite} ${suite}_test)
  include(${suite}/suite.cmake OPTIONAL)
endforeach()

# The operators must keep inside their tensors, and their programs must not race.
foreach(suite gemm network rows)
  tilewright_test(${suite}_checked
    ${CMAKE_COMMAND} -E env TILEWRIGHT_CHECKED=1 $<TARGET_FILE:${suite}_test> --gtest_filter=*/interp)
endforeach()

include(package/tests.cmake)
if(TARGET tilewright_python)
  include(python/tests.cmake)
endif()

# What is worth running under TSan.
add_custom_target(threaded_tests)
foreach(suite threads runtime serving triton tuning)
  add_custom_command(TARGET threaded_tests POST_BUILD VERBATIM WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    COMMAND ${CMAKE_COMMAND} -E env OMP_NUM_THREADS=1 TILEWRIGHT_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache
      $<TARGET_FILE:${suite}_test> --gtest_brief=1 --gtest_filter=Sharing*:*.*Threads*:Tuned*:Choose*:WarmUp*:Memo*-*Forked*)
  add_dependencies(threaded_tests ${suite}_test)
endforeach()

# For ASan, which a Python process would have to preload. Some tests ask for more memory than there is, and its search
# for leaks can crash on the thread-local storage of a library that was loaded late.
cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
list(JOIN suites | any_suite)
add_custom_target(cpp_tests VERBATIM USES_TERMINAL
  COMMAND ${CMAKE_COMMAND} -E env ASAN_OPTIONS=allocator_may_return_null=1:intercept_tls_get_addr=0
    ${CMAKE_CTEST_COMMAND} --parallel ${cores} --output-on-failure --tests-regex "^(${any_suite})$")
list(TRANSFORM suites APPEND _test OUTPUT_VARIABLE programs)
add_dependencies(cpp_tests ${programs})

# For a cross build: the suites that run code on the CPU, but not their slow runs on the interpreter and the simulators.
# With GLib's own allocator, QEMU 7 can hang in the child that starts the C compiler.
if(CMAKE_CROSSCOMPILING)
  set(emulated cpu gemm map network ops rows threads tilec)
  list(JOIN emulated | any_emulated)
  add_custom_target(emulated_tests VERBATIM USES_TERMINAL
    COMMAND ${CMAKE_COMMAND} -E env TILEWRIGHT_CC=${CMAKE_C_COMPILER} GTEST_FILTER=-*/interp*:*/sim* G_SLICE=always-malloc
      ${CMAKE_CTEST_COMMAND} --parallel ${cores} --output-on-failure --tests-regex "^(${any_emulated})$")
  list(TRANSFORM emulated APPEND _test)
  add_dependencies(emulated_tests ${emulated} tilewright tilewright_shared)
endif()
