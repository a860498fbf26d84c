# The libraries that we are timed against: what the profiler and the benchmarks share.
file(GLOB measure_sources CONFIGURE_DEPENDS *.cpp)
add_library(tilewright_measure STATIC ${measure_sources})
target_include_directories(tilewright_measure PUBLIC ..)
target_link_libraries(tilewright_measure PUBLIC tilewright_core)
