set(ZANT_BENCH_MODELS ${PROJECT_SOURCE_DIR}/examples/fashion/fashion.onnx CACHE STRING
    "The ONNX files that bench_models compiles and times; their tensors are floats of fixed shapes")

find_package(benchmark REQUIRED)

add_library(contest OBJECT contest.cpp)
target_link_libraries(contest PUBLIC zant_native benchmark::benchmark)

add_executable(bench_chains chains.cpp onednn.cpp)
target_link_libraries(bench_chains PRIVATE contest)
# Not its CMake package, which on Debian asks for OpenCL.
find_library(DNNL_LIBRARY dnnl)
if(DNNL_LIBRARY)
    target_compile_definitions(bench_chains PRIVATE ZANT_BENCH_ONEDNN)
    target_link_libraries(bench_chains PRIVATE ${DNNL_LIBRARY})
endif()

add_executable(bench_models models.cpp onnxruntime.cpp ${CMAKE_CURRENT_BINARY_DIR}/compiled_models.cpp)
target_link_libraries(bench_models PRIVATE contest)
add_executable(bench_streams streams.cpp streams_onnxruntime.cpp)
target_link_libraries(bench_streams PRIVATE contest)
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_cxx_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session)
find_library(ONNXRUNTIME_LIBRARY onnxruntime)
if(ONNXRUNTIME_INCLUDE_DIR AND ONNXRUNTIME_LIBRARY)
    foreach(target bench_models bench_streams)
        target_compile_definitions(${target} PRIVATE ZANT_BENCH_ONNXRUNTIME)
        target_include_directories(${target} SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
        target_link_libraries(${target} PRIVATE ${ONNXRUNTIME_LIBRARY})
    endforeach()
endif()

set(count 0)
foreach(path IN LISTS ZANT_BENCH_MODELS)
    math(EXPR count "${count} + 1")
    cmake_path(ABSOLUTE_PATH path BASE_DIRECTORY ${PROJECT_SOURCE_DIR} NORMALIZE)
    zant_add_model(bench_models MODEL ${path} NAME net${count})
    string(REGEX MATCH "[^/]*/[^/]*$" name ${path})
    string(APPEND includes "#include \"net${count}.h\"\n")
    string(APPEND entries "{R\"(${name})\", R\"(${path})\", net${count}_arena_bytes(), spread_tensors<net${count}_predict>},\n")
endforeach()
file(CONFIGURE OUTPUT compiled_models.cpp CONTENT "#include \"${CMAKE_CURRENT_SOURCE_DIR}/models.hpp\"\n${includes}
std::vector<bench::CompiledModel> bench::compiled_models() {\nreturn {\n${entries}};\n}\n")

# oneDNN would otherwise use every core.
add_custom_target(run_benchmarks
    COMMAND ${CMAKE_COMMAND} -E env OMP_NUM_THREADS=1 $<TARGET_FILE:bench_chains>
    COMMAND bench_models
    COMMAND bench_streams
    DEPENDS bench_chains USES_TERMINAL)

option(ZANT_BENCH_AMPLIFIERS "Build bench_amplifiers, which downloads NeuralAmpModelerCore and RTNeural" OFF)
if(ZANT_BENCH_AMPLIFIERS)
    add_subdirectory(amplifiers)
endif()
