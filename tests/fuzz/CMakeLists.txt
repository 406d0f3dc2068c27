# Short, seeded runs of libFuzzer, which comes with Clang. Each starts from one valid file.
set(npy_seed ${CMAKE_CURRENT_BINARY_DIR}/seed.npy)
execute_process(
    COMMAND printf [[\223NUMPY\001\000\072\000%s\n12345678]] "{'descr': '<f4', 'fortran_order': False, 'shape': (2,), }"
    OUTPUT_FILE ${npy_seed})

function(add_fuzzer name seed runs)
    add_executable(${name} ${name}.cpp)
    target_link_libraries(${name} PRIVATE zant_strict)
    target_compile_options(${name} PRIVATE -O1 -fsanitize=fuzzer ${sanitizers})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer ${sanitizers})
    add_test(NAME ${name} COMMAND ${name} -seed=1 -runs=${runs} -seed_inputs=${seed})
endfunction()

add_fuzzer(npy_fuzzer ${npy_seed} 50000)
add_fuzzer(model_fuzzer ${PROJECT_SOURCE_DIR}/examples/fashion/fashion.onnx 10000)
add_test(NAME tflite_fuzzer COMMAND model_fuzzer -seed=1 -runs=10000
                                    -seed_inputs=${PROJECT_SOURCE_DIR}/examples/microcontroller/fashion.tflite)

# Minutes to build, and it needs a folder of small models to start from; so it is built only when asked for.
add_executable(walker_fuzzer EXCLUDE_FROM_ALL walker_fuzzer.cpp)
target_link_libraries(walker_fuzzer PRIVATE zant_strict)
target_compile_options(walker_fuzzer PRIVATE -O1 -fsanitize=fuzzer ${sanitizers})
target_link_options(walker_fuzzer PRIVATE -fsanitize=fuzzer ${sanitizers})
