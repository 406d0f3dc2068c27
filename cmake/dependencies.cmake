# xsimd, protozero and FlatBuffers. Only their headers are used, so none of their targets, options or tests enter the build.
include_guard(GLOBAL)
if(POLICY CMP0135)
    cmake_policy(SET CMP0135 NEW)
endif()

option(ZANT_FETCH "Download xsimd and protozero where none is installed" ON)

# Sets `result` to the folder that holds `name`/`header`, or to nothing. Without a `url` it fetches nothing.
function(zant_find_headers result name header url sha256)
    string(TOUPPER ${name}_INCLUDE_DIR variable)
    find_path(${variable} ${name}/${header})
    if(CMAKE_CROSSCOMPILING)
        # Headers serve any target, so the build machine's will do.
        find_path(${variable} ${name}/${header} PATHS /usr/local/include /usr/include /opt/homebrew/include
                  NO_CMAKE_FIND_ROOT_PATH)
    endif()

    set(folder "")
    if(${variable} AND CMAKE_CROSSCOMPILING)
        # A copy, as the build machine's C library may lie beside them.
        set(folder ${CMAKE_BINARY_DIR}/zant_headers)
        file(COPY ${${variable}}/${name} DESTINATION ${folder} NO_SOURCE_PERMISSIONS)
    elseif(${variable})
        set(folder ${${variable}})
    elseif(url AND ZANT_FETCH AND NOT CMAKE_SYSTEM_NAME STREQUAL Generic)
        message(STATUS "zant: fetching ${name}, as none is installed (ZANT_FETCH=OFF goes without)")
        include(FetchContent)
        # The include folder has no CMakeLists.txt, so nothing is added.
        FetchContent_Declare(zant_${name} URL ${url} URL_HASH SHA256=${sha256} SOURCE_SUBDIR include)
        FetchContent_MakeAvailable(zant_${name})
        FetchContent_GetProperties(zant_${name} SOURCE_DIR folder)
        string(APPEND folder /include)
    endif()
    set(${result} "${folder}" PARENT_SCOPE)
endfunction()

function(zant_add_dependencies target)
    set(xsimd "")
    if(TARGET xsimd)
        # The project's own.
        target_link_libraries(${target} INTERFACE $<BUILD_INTERFACE:xsimd>)
    else()
        zant_find_headers(xsimd xsimd xsimd.hpp https://github.com/xtensor-stack/xsimd/archive/14.2.0.tar.gz
                          21e841ab684b05331e81e7f782431753a029ef7b7d9d6d3ddab837e7782a40ee)
    endif()
    zant_find_headers(protozero protozero pbf_reader.hpp https://github.com/mapbox/protozero/archive/v1.7.1.tar.gz
                      27e0017d5b3ba06d646a3ec6391d5ccc8500db821be480aefd2e4ddc3de5ff99)
    # Only TFLite files need it, and a project that builds offline without it must go on doing so.
    zant_find_headers(flatbuffers flatbuffers flatbuffers.h "" "")
    foreach(folder IN LISTS xsimd protozero flatbuffers)
        target_include_directories(${target} SYSTEM INTERFACE $<BUILD_INTERFACE:${folder}>)
    endforeach()
    set_property(GLOBAL PROPERTY ZANT_PROTOZERO_DIR "${protozero}")
    set_property(GLOBAL PROPERTY ZANT_FLATBUFFERS_DIR "${flatbuffers}")
endfunction()
