# The tests that need PyTorch carry pytest's mark and ctest's label "torch".
function(tilewright_pytest name marks)
  tilewright_test(${name} ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_BINARY_DIR}/python
    ${Python_EXECUTABLE} -m pytest tests/python -m ${marks})
endfunction()

tilewright_pytest(python "not torch")
tilewright_pytest(python.torch "torch")
set_tests_properties(python.torch PROPERTIES LABELS torch)
