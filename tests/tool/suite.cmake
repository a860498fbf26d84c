add_dependencies(tool_test tilewright)
target_compile_definitions(tool_test PRIVATE TOOL_PATH="$<TARGET_FILE:tilewright>")
target_sources(tool_test PRIVATE ${PROJECT_SOURCE_DIR}/tools/profile/csv.cpp)
target_include_directories(tool_test PRIVATE ${PROJECT_SOURCE_DIR}/tools)
