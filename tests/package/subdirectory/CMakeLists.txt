cmake_minimum_required(VERSION 3.22)
project(parent LANGUAGES CXX)

add_subdirectory(${CHECKOUT} tilewright)
add_executable(main main.cc)
target_link_libraries(main PRIVATE tilewright::tilewright)

# Names that a parent may well use, and which we must therefore leave alone.
foreach(name benchmarks example_programs test_helpers)
  add_custom_target(${name})
endforeach()
