# check-installed-copy takes main.c from docs/embedding.md.
cmake_minimum_required(VERSION 3.22)
project(c_user LANGUAGES C)

find_package(tilewright 0.1 REQUIRED)
add_executable(main main.c)
target_link_libraries(main PRIVATE tilewright::tilewright)
add_executable(operators operators.c)
target_link_libraries(operators PRIVATE tilewright::tilewright m)
