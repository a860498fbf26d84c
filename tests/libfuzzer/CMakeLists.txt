# Coverage-guided fuzzers for everything that reads a user's bytes. See docs/internals/testing.md.
if(NOT CMAKE_CXX_COMPILER_ID MATCHES Clang)
  message(FATAL_ERROR "TILEWRIGHT_LIBFUZZER needs Clang: configure a new folder with CXX=clang++")
endif()
find_package(Python REQUIRED)

set(root ${PROJECT_SOURCE_DIR})
add_compile_options(-gline-tables-only -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_link_options(-fsanitize=fuzzer,address,undefined)

file(GLOB_RECURSE fuzzed_sources CONFIGURE_DEPENDS
  ${root}/src/support/*.cpp ${root}/src/ir/*.cpp ${root}/src/front/*.cpp ${root}/src/analysis/*.cpp
  ${root}/src/passes/*.cpp)
list(FILTER fuzzed_sources EXCLUDE REGEX /support/version.cpp$)
add_library(fuzzed STATIC ${fuzzed_sources} ${root}/src/support/report.cpp ${root}/src/support/files.cpp
  ${root}/tools/npy.cpp)
target_include_directories(fuzzed PUBLIC ${root}/include ${root}/src)
target_link_libraries(fuzzed PUBLIC fmt::fmt)
target_precompile_headers(fuzzed PRIVATE <algorithm> <array> <deque> <functional> <map> <memory> <optional>
  <set> <span> <string> <unordered_map> <vector> <fmt/core.h>)

add_custom_target(libfuzzers COMMAND Python::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/make_seeds.py ${PROJECT_BINARY_DIR})
foreach(name tilec triton ir npy)
  add_executable(fuzz_${name} fuzz_${name}.cpp entry.cpp)
  target_link_libraries(fuzz_${name} PRIVATE fuzzed)
  target_link_options(fuzz_${name} PRIVATE LINKER:--wrap=stat)
  set_target_properties(fuzz_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  add_dependencies(libfuzzers fuzz_${name})
endforeach()
