# The examples and the code in the manual are built and run.
add_subdirectory(${PROJECT_SOURCE_DIR}/examples/residual residual)
add_test(NAME example_residual COMMAND residual ${PROJECT_SOURCE_DIR}/examples/residual/residual.onnx)
# The logits are PyTorch's, which export.py prints.
set_tests_properties(example_residual PROPERTIES PASS_REGULAR_EXPRESSION
                     "logits: -2.029 1.987 0.054 1.872 1.138 1.955 0.114 2.380 2.019 -0.154\nthe twin agrees")

# It has a compiler of its own, so once is enough.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    zant_choose_program(program)
    add_test(NAME example_microcontroller
             COMMAND ${CMAKE_COMMAND} -DZANT=${program} -DSOURCE_DIR=${PROJECT_SOURCE_DIR}
                     -DGENERATOR=${CMAKE_GENERATOR} -P ${CMAKE_CURRENT_SOURCE_DIR}/microcontroller.cmake)
    set_tests_properties(example_microcontroller PROPERTIES TIMEOUT 600)
endif()

include(manual.cmake)
