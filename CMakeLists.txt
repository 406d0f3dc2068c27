cmake_minimum_required(VERSION 3.21)
project(zant VERSION 0.1.0 DESCRIPTION "Fused neural-network kernels" LANGUAGES CXX)

add_library(zant INTERFACE)
add_library(zant::zant ALIAS zant)
target_include_directories(zant INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(zant INTERFACE cxx_std_20)

# xsimd is not required, as the scalar backend does without. Debian's CMake package for it would also link xtl.
if(TARGET xsimd)
    target_link_libraries(zant INTERFACE $<BUILD_INTERFACE:xsimd>)
else()
    find_path(XSIMD_INCLUDE_DIR xsimd/xsimd.hpp)
    if(XSIMD_INCLUDE_DIR)
        target_include_directories(zant SYSTEM INTERFACE $<BUILD_INTERFACE:${XSIMD_INCLUDE_DIR}>)
    endif()
endif()

include(cmake/add_model.cmake)

if(NOT PROJECT_IS_TOP_LEVEL)
    return()
endif()

option(ZANT_BUILD_EXAMPLES "Build the zant program and the examples" OFF)
option(ZANT_BUILD_TESTS "Build the tests" OFF)
option(ZANT_BUILD_BENCHMARKS "Build the benchmarks" OFF)
option(ZANT_WERROR "Treat warnings as errors in zant's own programs" OFF)

include(cmake/install.cmake)
include(cmake/programs.cmake)

if(ZANT_BUILD_EXAMPLES)
    add_subdirectory(examples)
endif()
if(ZANT_BUILD_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
if(ZANT_BUILD_BENCHMARKS)
    add_subdirectory(bench)
endif()
