# With no flags of its own, generated code needs no heap and no exceptions, so a C program links it as it is.
cmake_minimum_required(VERSION 3.21)
file(REMOVE_RECURSE ${WORK_DIR})
file(MAKE_DIRECTORY ${WORK_DIR})

macro(run)
    execute_process(COMMAND ${ARGN} WORKING_DIRECTORY ${WORK_DIR} OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
endmacro()

run(${ZANT} compile ${MODELS}/image.onnx -o . --shape x=1x3x16x16 --small)
run(${COMPILER} -std=c++20 -O2 -I ${SOURCE_DIR}/include -c net.cpp)

run(${NM} --undefined-only --format=just-symbols net.o)
string(REGEX MATCHALL "[^\n]+" symbols "${output}")
list(FILTER symbols EXCLUDE REGEX "^(memcpy|memmove|memset|__stack_chk_.*|_GLOBAL_OFFSET_TABLE_)$")
if(symbols)
    message(FATAL_ERROR "net.o refers to ${symbols}")
endif()

run(${C_COMPILER} -std=c11 -Wall -Wextra -Wpedantic -Werror -I . ${CMAKE_CURRENT_LIST_DIR}/caller.c net.o -lm -o caller)
run(./caller)

# The loader would give two plug-ins one copy of each constant that both export under the same name.
run(${ZANT} compile ${MODELS}/double.onnx -o .)
run(${COMPILER} -std=c++20 -DZANT_NO_SIMD -shared -fPIC -I ${SOURCE_DIR}/include net.cpp -o plugin.so)
run(${NM} --dynamic plugin.so)
if(output MATCHES "[^\n]*net_model[^\n]*" OR NOT output MATCHES "net_predict")
    message(FATAL_ERROR "a library should export the C interface and none of the steps: ${CMAKE_MATCH_0}")
endif()
