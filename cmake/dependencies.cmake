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

# What is fetched is linked in, and stays out of our installation.
option(FMT_INSTALL "" OFF)
option(INSTALL_GTEST "" OFF)
