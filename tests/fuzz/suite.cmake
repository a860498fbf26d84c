# The fuzzer's engine is optimized, unlike the tests, and also has a program of its own for long runs.
file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz/engine/*.cpp)
add_library(fuzz_engine STATIC ${fuzz_sources})
target_include_directories(fuzz_engine PUBLIC .)
target_link_libraries(fuzz_engine PUBLIC tilewright_core)
target_link_libraries(fuzz_test PRIVATE fuzz_engine)
add_executable(tilewright_fuzz fuzz/driver/main.cpp ../tools/npy.cpp)
target_include_directories(tilewright_fuzz PRIVATE ../tools)
target_link_libraries(tilewright_fuzz PRIVATE fuzz_engine)
