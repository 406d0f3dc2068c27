# A project of its own, as it needs another compiler. See docs/microcontrollers.md.
cmake_minimum_required(VERSION 3.21)
set(CMAKE_TOOLCHAIN_FILE ${CMAKE_CURRENT_SOURCE_DIR}/toolchain.cmake)
project(classifier LANGUAGES C CXX)

add_subdirectory(../.. zant)
include(firmware.cmake)

add_firmware(classifier main.c)
zant_add_model(classifier MODEL fashion.tflite NAME fashion TARGET ${CORE})

add_firmware(float_classifier main.c)
zant_add_model(float_classifier MODEL ../fashion/fashion.onnx NAME fashion SMALL)
