if(TARGET llama)
  set(llama LLAMA_EXAMPLE=$<TARGET_FILE:llama>)
endif()

# The tests that need PyTorch carry pytest's mark and ctest's label "torch".
function(tilewright_pytest name marks)
  tilewright_test(${name} ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_BINARY_DIR}/python ${llama}
    ${Python_EXECUTABLE} -m pytest -m ${marks} ${ARGN})
  if(marks STREQUAL torch)
    set_tests_properties(${name} PROPERTIES LABELS torch)
  endif()
endfunction()

tilewright_pytest(python "not torch" tests/python)
set(through_drop_in tests/python/test_dropin.py tests/python/test_inductor.py)
list(TRANSFORM through_drop_in PREPEND --ignore= OUTPUT_VARIABLE others)
tilewright_pytest(python.torch torch tests/python ${others})
tilewright_pytest(python.torch.dropin torch ${through_drop_in})
tilewright_test(python.installed ${CMAKE_CURRENT_LIST_DIR}/check-installed-package ${CMAKE_COMMAND} ${PROJECT_BINARY_DIR}
  ${Python_EXECUTABLE})
