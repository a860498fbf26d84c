include(FetchContent)

# Uses the installed package if there is one, and else builds that tag of its repository.
macro(tilewright_dependency package version repository tag)
  if(NOT TARGET ${package}::${package})
    find_package(${package} ${version} QUIET)
  endif()
  if(NOT TARGET ${package}::${package} AND NOT ${package}_FOUND)
    message(STATUS "${package} ${version} is not installed: fetching ${tag} from ${repository}")
    FetchContent_Declare(${package} GIT_REPOSITORY ${repository} GIT_TAG ${tag} GIT_SHALLOW ON)
    FetchContent_MakeAvailable(${package})
  endif()
  # Newer releases leave fmt::format out of fmt/core.h unless they are asked.
  if("${package}" STREQUAL "fmt" AND fmt_VERSION VERSION_GREATER_EQUAL 12)
    target_compile_definitions(fmt::fmt INTERFACE FMT_DEPRECATED_HEAVY_CORE)
  endif()
endmacro()

# For a library that has no CMake package. Sets ${name}_folder to where `header` is: installed, or within one of the
# Python packages that are named after the rest as PACKAGE/FOLDER, or else in `subfolder` of that tag of its repository.
function(tilewright_header name header repository tag subfolder)
  if(NOT Python_EXECUTABLE)
    find_program(Python_EXECUTABLE python3 NO_CACHE)
  endif()
  foreach(place ${ARGN})
    string(REGEX MATCH "^([^/]+)(.*)" place ${place})
    execute_process(
      COMMAND ${Python_EXECUTABLE} -c "import importlib.util as u; print(u.find_spec('${CMAKE_MATCH_1}').submodule_search_locations[0])"
      OUTPUT_VARIABLE package OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    if(package)
      list(APPEND folders ${package}${CMAKE_MATCH_2})
    endif()
  endforeach()
  find_path(TILEWRIGHT_${name}_DIR ${header} PATHS ${folders})
  set(folder ${TILEWRIGHT_${name}_DIR})
  if(NOT folder)
    message(STATUS "${header} is not installed: fetching ${tag} from ${repository}")
    FetchContent_Declare(${name} GIT_REPOSITORY ${repository} GIT_TAG ${tag} SOURCE_SUBDIR none)
    FetchContent_MakeAvailable(${name})
    FetchContent_GetProperties(${name} SOURCE_DIR folder)
    set(folder ${folder}/${subfolder})
  endif()
  set(${name}_folder ${folder} PARENT_SCOPE)
endfunction()

# What is fetched is linked in, and stays out of our installation.
option(FMT_INSTALL "" OFF)
option(INSTALL_GTEST "" OFF)
