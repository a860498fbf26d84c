file(GLOB harness_sources CONFIGURE_DEPENDS harness/*.cpp)
add_library(bench_harness STATIC ${harness_sources})
target_include_directories(bench_harness PUBLIC .)
target_link_libraries(bench_harness PUBLIC tilewright_measure)

# Each other folder that holds a main.cpp is one program: gpu/ becomes gpu_bench.
add_custom_target(benchmarks)
file(GLOB programs CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */main.cpp)
list(TRANSFORM programs REPLACE "/.*" "")
foreach(program ${programs})
  file(GLOB program_sources CONFIGURE_DEPENDS ${program}/*.cpp)
  add_executable(${program}_bench ${program_sources})
  target_link_libraries(${program}_bench PRIVATE bench_harness)
  add_dependencies(benchmarks ${program}_bench)
endforeach()

# It times the example, which uses the shared library.
if(TARGET llama_engine)
  add_executable(llama_bench llama/decode.cpp)
  target_link_libraries(llama_bench PRIVATE llama_engine)
  add_dependencies(benchmarks llama_bench)
endif()
