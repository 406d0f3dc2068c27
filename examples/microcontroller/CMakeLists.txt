# A project of its own, as it needs another compiler. See docs/microcontrollers.md.
cmake_minimum_required(VERSION 3.21)
set(CMAKE_TOOLCHAIN_FILE ${CMAKE_CURRENT_SOURCE_DIR}/cortex-m4.cmake)
project(classifier LANGUAGES C CXX)

add_subdirectory(../.. zant)

set(memory_map ${CMAKE_CURRENT_SOURCE_DIR}/board.ld)

# Further arguments go to zant_add_model.
function(add_classifier name model)
    add_executable(${name} main.c board.c)
    zant_add_model(${name} MODEL ${model} NAME fashion ${ARGN})
    target_compile_options(${name} PRIVATE -O2 -Wall -Wextra -ffunction-sections -fdata-sections
                           "$<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions;-fno-rtti>")
    target_link_options(${name} PRIVATE -T${memory_map} -nostartfiles --specs=nano.specs -Wl,--gc-sections)
    # The model needs nothing of the C++ library.
    set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C LINK_DEPENDS ${memory_map})
endfunction()

add_classifier(classifier ../fashion/fashion.onnx SMALL)
add_classifier(classifier_int8 ../fashion/fashion_int8.onnx INTEGER_IO)

# With -icount, an instruction takes one nanosecond of the board's time.
set(qemu qemu-system-arm -machine mps2-an386 -display none -semihosting -icount shift=0 -kernel)
add_custom_target(run VERBATIM COMMAND ${qemu} $<TARGET_FILE:classifier>)
add_custom_target(run_int8 VERBATIM COMMAND ${qemu} $<TARGET_FILE:classifier_int8>)
