# The zant program as a user runs it, on ONNX's own backend tests.
find_path(ONNX_TEST_DATA node/test_relu/model.onnx PATHS /usr/share/libonnx-testdata/data REQUIRED)
zant_choose_program(program)

foreach(name backend commands)
    add_test(NAME cli_${name}
             COMMAND ${CMAKE_COMMAND} -DZANT=${program} -DDATA=${ONNX_TEST_DATA} -DSOURCE_DIR=${PROJECT_SOURCE_DIR}
                     -DWORK_DIR=${CMAKE_CURRENT_BINARY_DIR}/${name} -P ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cmake)
endforeach()

add_python_test(cli_seeing ZANT ${program})
