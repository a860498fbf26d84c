# This also builds on its own, against an installed Tilewright.
cmake_minimum_required(VERSION 3.22)
project(tilewright_examples LANGUAGES CXX)

if(NOT TARGET tilewright::tilewright)
  find_package(tilewright REQUIRED)
endif()

add_custom_target(example_programs)
foreach(kernel add.tc softmax.tc matmul.tc layer_norm.py)
  cmake_path(GET kernel STEM example)
  add_executable(${example}_example ${example}.cpp)
  target_link_libraries(${example}_example PRIVATE tilewright::tilewright)
  target_compile_definitions(${example}_example PRIVATE KERNEL_FILE="${CMAKE_CURRENT_SOURCE_DIR}/${kernel}")
  add_dependencies(example_programs ${example}_example)
endforeach()
