# Builds the Cortex-M4 example and runs it under QEMU, and compiles a hand-written model for the same target.
cmake_minimum_required(VERSION 3.21)

macro(run)
    execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE output ERROR_VARIABLE output ECHO_OUTPUT_VARIABLE
                    ECHO_ERROR_VARIABLE COMMAND_ERROR_IS_FATAL ANY)
endmacro()

run(${CMAKE_COMMAND} -G ${GENERATOR} -S ${SOURCE_DIR}/examples/microcontroller -B cortex-m4 -DZANT_PROGRAM=${ZANT})
run(${CMAKE_COMMAND} --build cortex-m4 --target run)

# The logits are those of ONNX's reference evaluator.
if(NOT output MATCHES "ankle boot \\(logit 15.05\\): right\npullover \\(logit 10.25\\): right\ntrouser \\(logit 17.62\\): right")
    message(SEND_ERROR "the predictions are wrong")
endif()

string(REGEX MATCH "flash: ([0-9]+) bytes, of which code ([0-9]+)\nRAM: ([0-9]+) bytes" figures "${output}")
math(EXPR beyond_parameters "${CMAKE_MATCH_1} - ${CMAKE_MATCH_2} - 38986 * 4")
if(beyond_parameters GREATER 10240 OR CMAKE_MATCH_2 GREATER 40960)
    message(SEND_ERROR "flash is wasted: ${CMAKE_MATCH_2} bytes of code, and ${beyond_parameters} of tables and padding")
endif()

set(float_flash ${CMAKE_MATCH_1})
set(float_ram ${CMAKE_MATCH_3})
run(${CMAKE_COMMAND} --build cortex-m4 --target run_int8)

# The logits are ONNX Runtime's.
if(NOT output MATCHES "ankle boot \\(logit 15.21\\): right\npullover \\(logit 10.14\\): right\ntrouser \\(logit 17.66\\): right")
    message(SEND_ERROR "the quantized predictions are wrong")
endif()
string(REGEX MATCH "flash: ([0-9]+) bytes[^\n]*\nRAM: ([0-9]+) bytes[^\n]*\ninstructions: [1-9]" figures "${output}")
math(EXPR twice_flash "2 * ${CMAKE_MATCH_1}")
math(EXPR twice_ram "2 * ${CMAKE_MATCH_2}")
if(twice_flash GREATER float_flash OR twice_ram GREATER float_ram)
    message(SEND_ERROR "the quantized model should take under half of the flash and of the RAM")
endif()

run(arm-none-eabi-g++ -std=c++20 -Os -mcpu=cortex-m4 -mfloat-abi=hard -fno-exceptions -fno-rtti -I${SOURCE_DIR}/include
    -c ${CMAKE_CURRENT_LIST_DIR}/bare_model.cpp -o bare_model.o)
execute_process(COMMAND arm-none-eabi-nm bare_model.o OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " [UBbDd] [^\n]*" symbols "${output}")
list(FILTER symbols EXCLUDE REGEX " U (memcpy|memmove|memset)$")
if(symbols OR NOT output MATCHES " r [^\n]*weights")
    message(SEND_ERROR "a model should need only read-only memory and the caller's, but has: ${symbols}")
endif()
