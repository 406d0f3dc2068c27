# digest.c on the example's board, with whole layers and in strips.
cmake_minimum_required(VERSION 3.21)
set(example ${CMAKE_CURRENT_SOURCE_DIR}/../../../examples/microcontroller)
set(CMAKE_TOOLCHAIN_FILE ${example}/toolchain.cmake)
project(digests LANGUAGES C CXX)

add_subdirectory(../../.. zant)
include(${example}/firmware.cmake)

add_firmware(whole digest.c)
zant_add_model(whole MODEL ${MODEL} TARGET ${CORE})
add_firmware(strips digest.c)
zant_add_model(strips MODEL ${MODEL} TARGET ${CORE} RAM 8000)
# Firmware is often built for size.
target_compile_options(strips PRIVATE -Os)
