add_executable(extend main.cpp)
target_link_libraries(extend PRIVATE zant_strict)
