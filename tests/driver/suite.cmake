# The mock has the driver's own name, and the program is linked to it, so the library's dlopen finds it already loaded.
add_library(mock_driver SHARED driver/mock/mock_driver.cpp)
target_include_directories(mock_driver PRIVATE . ${PROJECT_SOURCE_DIR}/src)
set_target_properties(mock_driver PROPERTIES
  OUTPUT_NAME cuda
  SOVERSION 1
  CXX_VISIBILITY_PRESET default
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/mock)
target_link_libraries(driver_test PRIVATE mock_driver)
# A search path of the old kind comes before LD_LIBRARY_PATH, which may hold the real driver.
target_link_options(driver_test PRIVATE LINKER:--disable-new-dtags)

find_path(TILEWRIGHT_CUDA_INCLUDE_DIR cuda.h PATHS $ENV{CUDA_HOME} /usr/local/cuda PATH_SUFFIXES include)
if(TILEWRIGHT_CUDA_INCLUDE_DIR)
  target_include_directories(driver_test SYSTEM PRIVATE ${TILEWRIGHT_CUDA_INCLUDE_DIR})
endif()

add_dependencies(driver_test tilewright)
target_compile_definitions(driver_test PRIVATE TOOL_PATH="$<TARGET_FILE:tilewright>")
# NVRTC is looked for once, so being without it takes a process of its own.
tilewright_test(driver.without_nvrtc ${CMAKE_COMMAND} -E env TILEWRIGHT_NVRTC=/nowhere
  $<TARGET_FILE:driver_test> --gtest_filter=*ABundleOfTheFirstRelease*)
