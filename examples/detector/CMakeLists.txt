add_executable(detector main.cpp)
target_link_libraries(detector PRIVATE zant_strict stb)
