cmake_minimum_required(VERSION 3.21)
project(sentences LANGUAGES CXX)

# An installed zant, or else the one around this folder.
find_package(zant QUIET COMPONENTS runtime)
if(NOT zant_FOUND)
    set(ZANT_BUILD_RUNTIME ON)
    add_subdirectory(../.. zant)
endif()
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)

add_executable(sentences main.cpp)
target_compile_features(sentences PRIVATE cxx_std_20)
target_link_libraries(sentences PRIVATE zant::runtime ${UTF8PROC_LIBRARY})
