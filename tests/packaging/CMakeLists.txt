# A user's project, which .ci/adoption builds in each of the ways that zant is shipped.
cmake_minimum_required(VERSION 3.21)
project(adopter LANGUAGES C CXX)
set(top ${CMAKE_CURRENT_SOURCE_DIR}/../..)

if(REPOSITORY)
    include(FetchContent)
    FetchContent_Declare(zant GIT_REPOSITORY ${REPOSITORY} GIT_TAG ${COMMIT})
    FetchContent_MakeAvailable(zant)
else()
    find_package(zant 0.1 REQUIRED COMPONENTS ${COMPONENTS})
endif()

foreach(property COMPILE_OPTIONS COMPILE_DEFINITIONS LINK_OPTIONS)
    get_target_property(value zant::zant INTERFACE_${property})
    if(value)
        message(FATAL_ERROR "zant::zant brings ${property}: ${value}")
    endif()
endforeach()
add_compile_options(-Wall -Wextra -Wpedantic -Werror)
enable_testing()

file(READ ${top}/README.md readme)
string(REGEX MATCH "```cpp\n([^`]*)```" readme "${readme}")
set(program "${CMAKE_MATCH_1}")
file(CONFIGURE OUTPUT readme.cpp CONTENT "@program@" @ONLY)
add_executable(readme ${CMAKE_CURRENT_BINARY_DIR}/readme.cpp)
target_link_libraries(readme PRIVATE zant::zant)
add_test(NAME readme COMMAND readme)
# The program's last comment is what it prints.
string(REGEX MATCH ".*// ([^\n]*)" printed "${program}")
set_tests_properties(readme PROPERTIES PASS_REGULAR_EXPRESSION "${CMAKE_MATCH_1}")

add_executable(model model.c)
zant_add_model(model MODEL ${top}/examples/fashion/fashion.onnx NAME fashion SMALL ${MODEL_OPTIONS})
add_test(NAME model COMMAND model)

if(TARGET zant::runtime)
    add_executable(runtime runtime.c)
    target_link_libraries(runtime PRIVATE zant::runtime)
    add_test(NAME runtime COMMAND runtime ${top}/examples/fashion/fashion.onnx
                                          /usr/share/libonnx-testdata/data/node/test_sub_example/model.onnx
                                          ${top}/examples/audio/amplifier.onnx)
endif()
