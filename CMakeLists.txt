cmake_minimum_required(VERSION 3.22)
project(tilewright VERSION 0.2.0 LANGUAGES CXX)

option(TILEWRIGHT_TOOL "Build the tilewright command" ${PROJECT_IS_TOP_LEVEL})
option(TILEWRIGHT_TESTS "Build the tests" OFF)
option(TILEWRIGHT_PYTHON "Build the Python package, as the tests do where they can" OFF)
option(TILEWRIGHT_LIBFUZZER "Add the target libfuzzers, which needs Clang" OFF)
set(TILEWRIGHT_SANITIZE "" CACHE STRING "Sanitizers for the whole build, such as thread or address,undefined")
option(TILEWRIGHT_WERROR "Treat compiler warnings as errors" OFF)

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/embed_kernels.cmake)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

tilewright_dependency(fmt 9 https://github.com/fmtlib/fmt.git 10.2.1)
tilewright_dependency(nlohmann_json 3.10 https://github.com/nlohmann/json.git v3.11.3)
tilewright_header(XXHASH xxhash.h https://github.com/Cyan4973/xxHash.git v0.8.3 . pyarrow/include/arrow/vendored/xxhash)
find_package(OpenMP REQUIRED)

set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
if(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O2)
endif()
# The reference evaluator rounds after every operation, so the host compiler must not fuse them.
add_compile_options(-ffp-contract=off)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  add_compile_options(-fsigned-char -Wno-psabi)
endif()
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
# At -O2, GCC 12 sees bounds broken where a short string is moved or replaced.
add_compile_options("$<$<CXX_COMPILER_ID:GNU>:-Wno-array-bounds;-Wno-restrict;-Wno-stringop-overflow;-Wno-stringop-overread>")
if(TILEWRIGHT_WERROR)
  add_compile_options(-Werror)
endif()
if(TILEWRIGHT_SANITIZE)
  add_compile_options(-fsanitize=${TILEWRIGHT_SANITIZE} -fno-sanitize-recover=all -g1 -O1)
  add_link_options(-fsanitize=${TILEWRIGHT_SANITIZE})
endif()
# The disk cache tells one build of the compiler from another by this.
add_link_options(LINKER:--build-id=sha1)

file(GLOB kernel_files CONFIGURE_DEPENDS kernels/*.tc)
tilewright_embed_kernels(${PROJECT_BINARY_DIR}/generated/embedded_kernels.inc "${kernel_files}")
set_source_files_properties(src/ops/sources.cpp PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/generated)
set_source_files_properties(src/support/version.cpp PROPERTIES COMPILE_DEFINITIONS TILEWRIGHT_VERSION="${PROJECT_VERSION}")

# The whole library with its internals, for the tool, the tests and the benchmarks.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
add_library(tilewright_core STATIC ${sources})
target_include_directories(tilewright_core PUBLIC include src PRIVATE ${XXHASH_folder})
target_link_libraries(tilewright_core PUBLIC fmt::fmt nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
# Parsing these is a third of the build's time.
target_precompile_headers(tilewright_core PRIVATE <algorithm> <array> <deque> <functional> <map> <memory> <optional>
  <set> <span> <string> <unordered_map> <vector> <fmt/core.h>)

# The same objects with only the public symbols, for everyone else.
add_library(tilewright_shared SHARED $<TARGET_OBJECTS:tilewright_core>)
add_library(tilewright::tilewright ALIAS tilewright_shared)
set_target_properties(tilewright_shared PROPERTIES
  OUTPUT_NAME tilewright
  EXPORT_NAME tilewright
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_compile_features(tilewright_shared PUBLIC cxx_std_20)
target_include_directories(tilewright_shared PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(tilewright_shared PRIVATE fmt::fmt OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
target_link_options(tilewright_shared PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
include(cmake/install.cmake)

add_subdirectory(tools/measure EXCLUDE_FROM_ALL)
if(TILEWRIGHT_TOOL)
  add_subdirectory(tools)
endif()
if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(examples)
  add_subdirectory(bench EXCLUDE_FROM_ALL)
endif()
if(TILEWRIGHT_PYTHON OR (TILEWRIGHT_TESTS AND NOT CMAKE_CROSSCOMPILING))
  add_subdirectory(python)
endif()
if(TILEWRIGHT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(TILEWRIGHT_LIBFUZZER)
  add_subdirectory(tests/libfuzzer)
endif()
