add_dependencies(tool_test tilewright)
target_compile_definitions(tool_test PRIVATE TOOL_PATH="$<TARGET_FILE:tilewright>")
target_link_libraries(tool_test PRIVATE tilewright_csv)
