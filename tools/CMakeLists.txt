tilewright_dependency(CLI11 2.1 https://github.com/CLIUtils/CLI11.git v2.4.2)

file(GLOB tool_sources CONFIGURE_DEPENDS *.cpp aot/*.cpp)
file(GLOB_RECURSE profile_sources CONFIGURE_DEPENDS profile/*.cpp)
add_executable(tilewright ${tool_sources} ${profile_sources})
target_link_libraries(tilewright PRIVATE tilewright_measure CLI11::CLI11)
target_compile_definitions(tilewright PRIVATE TILEWRIGHT_VERSION="${PROJECT_VERSION}")
set_target_properties(tilewright PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
file(GLOB launcher_files CONFIGURE_DEPENDS aot/c/*)
tilewright_embed_kernels(${CMAKE_CURRENT_BINARY_DIR}/generated/embedded_launcher.inc "${launcher_files}")
set_source_files_properties(aot/collect.cpp aot/print.cpp PROPERTIES
  INCLUDE_DIRECTORIES "${CMAKE_CURRENT_SOURCE_DIR};${CMAKE_CURRENT_BINARY_DIR}/generated")
target_precompile_headers(tilewright PRIVATE <algorithm> <array> <cmath> <deque> <functional> <map> <memory> <optional>
  <span> <string> <unordered_map> <variant> <vector> <fmt/core.h>)
# Optimizing CLI11 takes longer than anything else in the build, and gains nothing.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
# The reference's dot products are most of the time that a sweep spends on the host.
set_source_files_properties(profile/operations/gemm_reference.cpp PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
install(TARGETS tilewright)
