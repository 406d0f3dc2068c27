# A user's project, with zant as a subdirectory or as an installed package.
cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES C CXX)

if(ZANT_SOURCE_DIR)
    add_subdirectory(${ZANT_SOURCE_DIR} zant)
else()
    find_package(zant REQUIRED)
endif()

add_executable(consumer main.c)
zant_add_model(consumer MODEL ${CMAKE_BINARY_DIR}/net.onnx)
