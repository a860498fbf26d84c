add_dependencies(serving_test tilewright)
target_compile_definitions(serving_test PRIVATE TOOL_PATH="$<TARGET_FILE:tilewright>")
