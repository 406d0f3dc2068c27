# A project of its own, as it needs another compiler. See docs/microcontrollers.md.
cmake_minimum_required(VERSION 3.21)
set(CMAKE_TOOLCHAIN_FILE ${CMAKE_CURRENT_SOURCE_DIR}/cortex-m4.cmake)
project(classifier LANGUAGES C CXX)

add_subdirectory(../.. zant)

add_executable(classifier main.c board.c)
zant_add_model(classifier MODEL ../fashion/fashion.onnx NAME fashion SMALL)

set(memory_map ${CMAKE_CURRENT_SOURCE_DIR}/board.ld)
target_compile_options(classifier PRIVATE -O2 -Wall -Wextra -ffunction-sections -fdata-sections
                       "$<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions;-fno-rtti>")
target_link_options(classifier PRIVATE -T${memory_map} -nostartfiles --specs=nano.specs -Wl,--gc-sections)
# The model needs nothing of the C++ library.
set_target_properties(classifier PROPERTIES LINKER_LANGUAGE C LINK_DEPENDS ${memory_map})

add_custom_target(run VERBATIM
    COMMAND qemu-system-arm -machine mps2-an386 -display none -semihosting -kernel $<TARGET_FILE:classifier>)
