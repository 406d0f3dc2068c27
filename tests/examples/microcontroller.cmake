# Builds firmware for CORE, and runs it under QEMU.
cmake_minimum_required(VERSION 3.21)

macro(run)
    execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE output ERROR_VARIABLE output ECHO_OUTPUT_VARIABLE
                    ECHO_ERROR_VARIABLE COMMAND_ERROR_IS_FATAL ANY)
endmacro()

macro(configure source folder)
    run(${CMAKE_COMMAND} -G ${GENERATOR} -S ${source} -B ${CORE}/${folder} -DCORE=${CORE} -DZANT_PROGRAM=${ZANT} ${ARGN})
endmacro()

# Sets CMAKE_MATCH_1 to 3 to the bytes of flash, code and RAM.
macro(check_classifier name boot pullover trouser)
    run(${CMAKE_COMMAND} --build ${CORE}/example --target run_${name})
    if(NOT output MATCHES "ankle boot .score ${boot}.: right\npullover .score ${pullover}.: right\ntrouser .score ${trouser}.: right")
        message(SEND_ERROR "the predictions are wrong")
    endif()
    if(NOT output MATCHES "flash: ([0-9]+) bytes, of which code ([0-9]+)\nRAM: ([0-9]+) bytes[^\n]*\ninstructions: [1-9]")
        message(FATAL_ERROR "the figures are missing")
    endif()
endmacro()

configure(${SOURCE_DIR}/examples/microcontroller example)
# The scores are LiteRT's, whose own kernels give 247 or 249 for the first.
check_classifier(classifier 24[7-9]/256 240/256 255/256)
if(CMAKE_MATCH_1 GREATER 45000 OR CMAKE_MATCH_3 GREATER 20000)
    message(SEND_ERROR "memory is wasted")
endif()
execute_process(COMMAND arm-none-eabi-nm ${CORE}/example/classifier OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
if(output MATCHES "__aeabi_[fd]")
    message(SEND_ERROR "an integer model should need no floats")
endif()

# The core's own instructions must give the bits of their plain twins, which tests/graph compares with real numbers.
set(firmware ${CMAKE_CURRENT_LIST_DIR}/firmware)
configure(${firmware} digests -DMODEL=${MODELS}/odd.onnx)
run(${ZANT} compile ${MODELS}/odd.onnx --target ${CORE} -o ${CORE}/desktop)
run(${COMPILER} -std=c++20 -w -DZANT_NO_SIMD -I${SOURCE_DIR}/include -I${CORE}/desktop ${CORE}/desktop/net.cpp
    -x c ${firmware}/digest.c -o ${CORE}/desktop/digest)
run(${CORE}/desktop/digest)
set(digest ${output})
foreach(name whole strips)
    run(${CMAKE_COMMAND} --build ${CORE}/digests --target run_${name})
    if(NOT output MATCHES "${digest}")
        message(SEND_ERROR "${name} should give the ${digest}")
    endif()
endforeach()

if(NOT CORE STREQUAL cortex-m4)
    return()
endif()

# The logits are those of ONNX's reference evaluator.
check_classifier(float_classifier 1505/100 1025/100 1762/100)
math(EXPR beyond_parameters "${CMAKE_MATCH_1} - ${CMAKE_MATCH_2} - 38986 * 4")
if(beyond_parameters GREATER 10240 OR CMAKE_MATCH_2 GREATER 40960)
    message(SEND_ERROR "flash is wasted: ${CMAKE_MATCH_2} bytes of code, and ${beyond_parameters} of tables and padding")
endif()

run(arm-none-eabi-g++ -std=c++20 -Os -mcpu=cortex-m4 -mfloat-abi=hard -fno-exceptions -fno-rtti -I${SOURCE_DIR}/include
    -c ${CMAKE_CURRENT_LIST_DIR}/bare_model.cpp -o bare_model.o)
execute_process(COMMAND arm-none-eabi-nm bare_model.o OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " [UBbDd] [^\n]*" symbols "${output}")
list(FILTER symbols EXCLUDE REGEX " U (memcpy|memmove|memset)$")
if(symbols OR NOT output MATCHES " r [^\n]*weights")
    message(SEND_ERROR "a model should need only read-only memory and the caller's, but has: ${symbols}")
endif()
