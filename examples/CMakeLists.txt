find_package(ZLIB REQUIRED)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(fashion_demo fashion/demo.cpp)
target_link_libraries(fashion_demo PRIVATE zant_native ZLIB::ZLIB)

# On request: `make detector`.
add_subdirectory(detector)
set_target_properties(detector PROPERTIES EXCLUDE_FROM_ALL ON)
target_link_libraries(detector PRIVATE zant_native)
