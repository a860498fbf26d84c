find_package(Python 3.10 COMPONENTS Interpreter Development.Module QUIET)
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(nanobind CONFIG QUIET)
endif()
if(NOT nanobind_FOUND)
  set(problem "The Python package needs Python 3.10 or later with its headers, and nanobind")
  if(TILEWRIGHT_PYTHON)
    message(FATAL_ERROR "${problem}")
  endif()
  message(WARNING "${problem}: it is neither built nor tested")
  return()
endif()

file(GLOB module_sources CONFIGURE_DEPENDS src/*.cpp)
nanobind_add_module(tilewright_python NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN tilewright ${module_sources})
target_link_libraries(tilewright_python PRIVATE tilewright_core)
# The distributions' own DLPack is older than the exchange interface.
tilewright_header(DLPACK dlpack.h https://github.com/dmlc/dlpack.git v1.3 include/dlpack
  tvm_ffi/include/dlpack torch/include/ATen)
target_include_directories(tilewright_python SYSTEM PRIVATE ${DLPACK_folder})
target_compile_definitions(tilewright_python PRIVATE TILEWRIGHT_VERSION="${PROJECT_VERSION}")
# A process may hold libtilewright.so too, and the two copies must not mix.
target_link_options(tilewright_python PRIVATE LINKER:--exclude-libs,ALL)

# With links to the Python source beside the module, this folder of the build can go on PYTHONPATH.
set(package ${CMAKE_CURRENT_BINARY_DIR}/tilewright)
set_target_properties(tilewright_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tilewright tilewright/*)
list(REMOVE_ITEM entries __pycache__)
foreach(entry ${entries})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/tilewright/${entry} ${package}/${entry} SYMBOLIC)
endforeach()

# The installation's component "python" is what a wheel holds beside the Python source.
set(component COMPONENT python EXCLUDE_FROM_ALL)
add_custom_target(python_package DEPENDS tilewright_python)
set_target_properties(tilewright_python PROPERTIES INSTALL_RPATH $ORIGIN/lib)
install(TARGETS tilewright_python LIBRARY DESTINATION tilewright ${component})
if(TARGET tilewright)
  add_dependencies(python_package tilewright)
  install(TARGETS tilewright RUNTIME DESTINATION tilewright/bin ${component})
  if(SKBUILD)
    set_target_properties(tilewright PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
  endif()
endif()
# The fmt that pip gives a build is gone once the build is over.
get_target_property(fmt_kind fmt::fmt TYPE)
if(fmt_kind STREQUAL SHARED_LIBRARY)
  install(FILES $<TARGET_FILE:fmt::fmt> DESTINATION tilewright/lib RENAME $<TARGET_SONAME_FILE_NAME:fmt::fmt> ${component})
endif()

set(Python_EXECUTABLE ${Python_EXECUTABLE} PARENT_SCOPE)
