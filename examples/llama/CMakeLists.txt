# The kernels' source goes into the program, so that it needs no file but the model.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS kernels.tc)
file(READ kernels.tc kernels)
file(CONFIGURE OUTPUT kernels.inc CONTENT "R\"tile(@kernels@)tile\"\n" @ONLY)

add_library(llama_engine STATIC engine.cpp gguf.cpp model.cpp reading.cpp safetensors.cpp)
target_include_directories(llama_engine PUBLIC . PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(llama_engine PUBLIC tilewright::tilewright fmt::fmt PRIVATE nlohmann_json::nlohmann_json)

add_executable(llama main.cpp)
target_link_libraries(llama PRIVATE llama_engine CLI11::CLI11)

# These run once, and optimizing them would take most of the time to build.
set_source_files_properties(gguf.cpp main.cpp model.cpp reading.cpp safetensors.cpp PROPERTIES COMPILE_OPTIONS -O0)
