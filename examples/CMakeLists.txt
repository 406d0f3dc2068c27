find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(zant_cli ${cli_sources})
set_target_properties(zant_cli PROPERTIES OUTPUT_NAME zant)
target_link_libraries(zant_cli PRIVATE zant_native zant_protozero CLI11::CLI11 nlohmann_json::nlohmann_json)
install(TARGETS zant_cli)

add_executable(fashion_demo fashion/demo.cpp)
target_link_libraries(fashion_demo PRIVATE zant_native zant_protozero ZLIB::ZLIB)
