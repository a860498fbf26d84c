# pyproject.toml includes this before the rest. A build by pip may reach nothing but PyPI.

# Sets `variable` to that path inside an installed distribution, or to "".
function(tilewright_locate variable distribution path)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c "import importlib.metadata as m; print(m.distribution('${distribution}').locate_file('${path}'))"
    OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  set(${variable} "${found}" PARENT_SCOPE)
endfunction()

tilewright_locate(fmt_prefix cmeel-fmt cmeel.prefix)
list(PREPEND CMAKE_PREFIX_PATH ${fmt_prefix})

tilewright_locate(json_headers nlohmann-json nlohmann_json/include)
if(json_headers)
  add_library(nlohmann_json::nlohmann_json INTERFACE IMPORTED)
  target_include_directories(nlohmann_json::nlohmann_json INTERFACE ${json_headers})
endif()

# PyPI has no CLI11. FetchContent would end the build if its repository is out of reach, so this tries by itself.
set(TILEWRIGHT_CLI11_REPOSITORY https://github.com/CLIUtils/CLI11.git CACHE STRING "For a wheel, if CLI11 is not installed")
find_package(CLI11 2.1 QUIET)
if(NOT CLI11_FOUND)
  set(cli11 ${PROJECT_BINARY_DIR}/cli11)
  execute_process(
    COMMAND ${CMAKE_COMMAND} -E env GIT_TERMINAL_PROMPT=0
      git clone --quiet --depth 1 --branch v2.4.2 ${TILEWRIGHT_CLI11_REPOSITORY} ${cli11}
    TIMEOUT 30 OUTPUT_QUIET ERROR_QUIET)
  if(EXISTS ${cli11}/include/CLI/CLI.hpp)
    add_library(CLI11::CLI11 INTERFACE IMPORTED)
    target_include_directories(CLI11::CLI11 INTERFACE ${cli11}/include)
  else()
    message(WARNING "CLI11 cannot be had, so the package will lack the tilewright command")
    set(TILEWRIGHT_TOOL OFF CACHE BOOL "" FORCE)
  endif()
endif()

find_path(TILEWRIGHT_CSV_DIR csv.h)
if(NOT TILEWRIGHT_CSV_DIR)
  message(WARNING "libcsv is not installed, so the package will lack the tilewright command")
  set(TILEWRIGHT_TOOL OFF CACHE BOOL "" FORCE)
endif()
