# Debian's libsndfile ships no CMake package.
find_path(SNDFILE_INCLUDE_DIR sndfile.h REQUIRED)
find_library(SNDFILE_LIBRARY sndfile REQUIRED)
add_library(sndfile_library INTERFACE)
target_include_directories(sndfile_library SYSTEM INTERFACE ${SNDFILE_INCLUDE_DIR})
target_link_libraries(sndfile_library INTERFACE ${SNDFILE_LIBRARY})

add_executable(audio_effect main.cpp)
target_link_libraries(audio_effect PRIVATE zant_native sndfile_library)

add_executable(amplifier amplifier.cpp)
target_link_libraries(amplifier PRIVATE zant_native sndfile_library)
zant_add_model(amplifier MODEL amplifier.onnx NAME amp STREAM)
