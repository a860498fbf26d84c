# Tests of the library as its users get it: the examples, the C++ in the docs, and an installed copy.

foreach(example add softmax matmul)
  foreach(device auto interp sim:sm_90)
    tilewright_test(example.${example}.${device} ${example}_example ${device})
  endforeach()
endforeach()

# Joins the C++ blocks of a page into one program. Unless they have a main function, they are its body.
function(tilewright_test_page name page)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${page})
  file(READ ${PROJECT_SOURCE_DIR}/${page} rest)
  set(code "")
  while(rest MATCHES "```cpp\n([^`]*)```(.*)")
    string(APPEND code "${CMAKE_MATCH_1}")
    set(rest "${CMAKE_MATCH_2}")
  endwhile()
  if(NOT code MATCHES "int main\\(")
    set(includes "#undef NDEBUG\n#include <cassert>\n#include <cstdio>\n#include <tilewright/tilewright.hpp>\n")
    set(code "${includes}int main() {\n${code}}\n")
  endif()
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  file(WRITE ${source}.new "${code}")
  configure_file(${source}.new ${source} COPYONLY)
  add_executable(${name} ${source})
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE tilewright::tilewright)
  tilewright_test(docs.${name} ${name})
endfunction()

tilewright_test_page(readme_page README.md)
tilewright_test_page(cpp_api_page docs/cpp-api.md)

tilewright_test(installed_copy ${CMAKE_CURRENT_LIST_DIR}/check-installed-copy ${CMAKE_COMMAND} ${PROJECT_BINARY_DIR})
