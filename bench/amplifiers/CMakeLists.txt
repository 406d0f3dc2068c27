# Guitar amplifiers as streams, against the libraries that plug-ins use. It downloads those. See docs/performance.md.
include(FetchContent)
# Their own CMake files are not used, so the folder that is named has none.
FetchContent_Declare(nam GIT_REPOSITORY https://github.com/sdatkinson/NeuralAmpModelerCore.git
                     GIT_TAG daae2d0b482a5fe876258caf3fdfe177044b6295 SOURCE_SUBDIR example_models)
FetchContent_Declare(rtneural GIT_REPOSITORY https://github.com/jatinchowdhury18/RTNeural.git GIT_TAG main
                     SOURCE_SUBDIR models)
FetchContent_MakeAvailable(nam rtneural)
set(ZANT_NAM_FILE ${nam_SOURCE_DIR}/example_models/wavenet_a1_standard.nam CACHE FILEPATH "A standard WaveNet")

# Each peer is a shared library that exports one function, since they bring their own copies of Eigen and xsimd.
function(add_peer name)
    add_library(${name} SHARED ${ARGN})
    set_target_properties(${name} PROPERTIES CXX_VISIBILITY_PRESET hidden INTERPROCEDURAL_OPTIMIZATION ON)
    target_compile_options(${name} PRIVATE -Ofast -march=native -DNDEBUG -w)
    target_link_libraries(bench_amplifiers PRIVATE ${name})
endfunction()

find_package(nlohmann_json REQUIRED)
set(support ${PROJECT_SOURCE_DIR}/tests/support)
add_executable(write_amplifiers write_models.cpp ${support}/array.cpp ${support}/random.cpp ${support}/recurrence.cpp
               ${support}/reference_axes.cpp ${support}/reference_windows.cpp)
target_link_libraries(write_amplifiers PRIVATE zant_native nlohmann_json::nlohmann_json)
set(folder ${CMAKE_CURRENT_BINARY_DIR})
configure_file(${ZANT_NAM_FILE} wavenet.nam COPYONLY)
add_custom_command(OUTPUT wavenet.onnx lstm.onnx COMMAND write_amplifiers wavenet.nam DEPENDS write_amplifiers)

add_executable(bench_amplifiers main.cpp generated.cpp models.cpp)
target_link_libraries(bench_amplifiers PRIVATE contest nlohmann_json::nlohmann_json)
zant_add_model(bench_amplifiers MODEL ${folder}/wavenet.onnx NAME wavenet STREAM)
zant_add_model(bench_amplifiers MODEL ${folder}/lstm.onnx NAME lstm STREAM)
add_custom_target(run_amplifiers COMMAND bench_amplifiers USES_TERMINAL)

file(GLOB_RECURSE nam_sources ${nam_SOURCE_DIR}/NAM/*.cpp)
add_peer(nam_peer nam.cpp ${nam_sources})
target_compile_definitions(nam_peer PRIVATE NAM_SAMPLE_FLOAT)
target_include_directories(nam_peer PRIVATE ${nam_SOURCE_DIR} ${nam_SOURCE_DIR}/Dependencies/eigen
                           ${nam_SOURCE_DIR}/Dependencies/nlohmann)

foreach(backend EIGEN XSIMD)
    add_peer(rtneural_${backend} rtneural.cpp)
    string(TOLOWER lstm_in_rtneural_${backend} function)
    target_compile_definitions(rtneural_${backend} PRIVATE RTNEURAL_USE_${backend}=1 RTNEURAL_AVX_ENABLED=1
                               RTNEURAL_DEFAULT_ALIGNMENT=64 RTNEURAL_NAMESPACE=RTNeural LSTM_IN_RTNEURAL=${function})
    target_include_directories(rtneural_${backend} PRIVATE ${rtneural_SOURCE_DIR} ${rtneural_SOURCE_DIR}/modules/Eigen
                               ${rtneural_SOURCE_DIR}/modules/xsimd/include)
endforeach()
