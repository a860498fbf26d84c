include(FetchContent)

# Uses the installed package if there is one, and else builds that tag of its repository.
macro(tilewright_dependency package version repository tag)
  find_package(${package} ${version} QUIET)
  if(NOT ${package}_FOUND)
    message(STATUS "${package} ${version} is not installed: fetching ${tag} from ${repository}")
    FetchContent_Declare(${package} GIT_REPOSITORY ${repository} GIT_TAG ${tag} GIT_SHALLOW ON)
    FetchContent_MakeAvailable(${package})
  endif()
endmacro()

# What is fetched is linked in, and stays out of our installation.
option(FMT_INSTALL "" OFF)
option(INSTALL_GTEST "" OFF)
