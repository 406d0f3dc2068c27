# The examples and the code in the manual are built and run.
add_subdirectory(${PROJECT_SOURCE_DIR}/examples/residual residual)
add_test(NAME example_residual COMMAND residual ${PROJECT_SOURCE_DIR}/examples/residual/residual.onnx)
# The logits are PyTorch's, which export.py prints.
set_tests_properties(example_residual PROPERTIES PASS_REGULAR_EXPRESSION
                     "logits: -2.029 1.987 0.054 1.872 1.138 1.955 0.114 2.380 2.019 -0.154\nthe twin agrees")

# These two hold the walker, and are quick to build only since they have neither optimization nor vectors here.
if(NOT TARGET detector)
    add_subdirectory(${PROJECT_SOURCE_DIR}/examples/detector detector)
    target_compile_definitions(detector PRIVATE ZANT_NO_SIMD)
endif()
set_target_properties(detector PROPERTIES EXCLUDE_FROM_ALL OFF)
add_python_test(example_detector DETECTOR $<TARGET_FILE:detector>)

add_subdirectory(${PROJECT_SOURCE_DIR}/examples/extend extend)
target_compile_definitions(extend PRIVATE ZANT_NO_SIMD)
add_test(NAME example_extend COMMAND extend ${PROJECT_SOURCE_DIR}/examples/extend/softsign.onnx)
# x W is (3, -2), and softsign twice is x / (1 + 2 |x|).
set_tests_properties(example_extend PROPERTIES PASS_REGULAR_EXPRESSION
                     "^Fuse: 0.4286 -0.4000\nModel: 0.4286 -0.4000\nONNX: 0.4286 -0.4000\n$")

add_subdirectory(${PROJECT_SOURCE_DIR}/examples/audio audio)
add_executable(audio_cases audio_cases.cpp)
target_link_libraries(audio_cases PRIVATE test_main sndfile_library)
target_compile_definitions(audio_cases PRIVATE AUDIO_EFFECT="$<TARGET_FILE:audio_effect>"
                           AMPLIFIER="$<TARGET_FILE:amplifier>")
add_test(NAME example_audio COMMAND audio_cases)

# Once is enough for these: the first has a compiler of its own, and the manual's programs use nothing that other tests
# do not.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    zant_choose_program(program)
    foreach(core cortex-m0plus cortex-m4 cortex-m55)
        add_test(NAME example_${core}
                 COMMAND ${CMAKE_COMMAND} -DZANT=${program} -DSOURCE_DIR=${PROJECT_SOURCE_DIR} -DMODELS=${models}
                         -DCORE=${core} -DGENERATOR=${CMAKE_GENERATOR} -DCOMPILER=${CMAKE_CXX_COMPILER}
                         -P ${CMAKE_CURRENT_SOURCE_DIR}/microcontroller.cmake)
        set_tests_properties(example_${core} PROPERTIES TIMEOUT 600)
    endforeach()
    include(manual.cmake)
endif()
