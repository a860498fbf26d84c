tilewright_dependency(CLI11 2.1 https://github.com/CLIUtils/CLI11.git v2.4.2)

file(GLOB tool_sources CONFIGURE_DEPENDS *.cpp)
add_executable(tilewright ${tool_sources})
target_link_libraries(tilewright PRIVATE tilewright_core CLI11::CLI11)
target_compile_definitions(tilewright PRIVATE TILEWRIGHT_VERSION="${PROJECT_VERSION}")
set_target_properties(tilewright PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# Optimizing CLI11 takes longer than anything else in the build, and gains nothing.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
install(TARGETS tilewright)
