# The program that zant_add_model runs, which must be one for the build machine.
include_guard(GLOBAL)

set(ZANT_PROGRAM "" CACHE FILEPATH "A zant program that runs on this machine, for zant_add_model")

# Sets `result` to an installed zant of this version that runs here, or to nothing.
function(zant_find_installed_program result)
    get_property(version GLOBAL PROPERTY ZANT_VERSION)
    get_property(folder GLOBAL PROPERTY ZANT_PROGRAM_DIR)
    set(${result} "" PARENT_SCOPE)
    # From a source tree, the headers may be newer than any release.
    if(NOT folder)
        return()
    endif()
    find_program(zant_installed zant HINTS ${folder} NO_CMAKE_FIND_ROOT_PATH NO_CACHE)
    if(zant_installed)
        execute_process(COMMAND ${zant_installed} --version OUTPUT_VARIABLE output ERROR_QUIET)
        if(output MATCHES "^zant ${version} ")
            set(${result} ${zant_installed} PARENT_SCOPE)
        endif()
    endif()
endfunction()

# The target zant_compiler: `zant compile` alone, which needs only protozero, and FlatBuffers for TFLite.
function(zant_define_compiler)
    get_property(include_dir GLOBAL PROPERTY ZANT_INCLUDE_DIR)
    get_property(protozero_dir GLOBAL PROPERTY ZANT_PROTOZERO_DIR)
    if(NOT protozero_dir)
        message(FATAL_ERROR "zant_add_model needs protozero to build its compiler; or set ZANT_PROGRAM to a zant program")
    endif()
    get_property(flatbuffers_dir GLOBAL PROPERTY ZANT_FLATBUFFERS_DIR)
    set(folders ${include_dir} ${protozero_dir} ${flatbuffers_dir})
    set(source ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/compiler.cpp)
    set(flags -O1 -DZANT_NO_SIMD -fexceptions -frtti -w)
    if(NOT EXISTS ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/shapes.hpp)
        # In a source tree, the headers that it shares with the program are not beside it.
        list(APPEND flags -I${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../examples/cli)
    endif()

    if(NOT CMAKE_CROSSCOMPILING)
        add_executable(zant_compiler EXCLUDE_FROM_ALL ${source})
        target_include_directories(zant_compiler SYSTEM PRIVATE ${folders})
        target_compile_features(zant_compiler PRIVATE cxx_std_20)
        # Weights are folded and packed as in any other build of the program.
        target_compile_options(zant_compiler PRIVATE ${flags} -fno-fast-math)
        set_target_properties(zant_compiler PROPERTIES ZANT_FILE $<TARGET_FILE:zant_compiler>)
        return()
    endif()

    find_program(ZANT_HOST_CXX NAMES c++ g++ clang++ NO_CMAKE_FIND_ROOT_PATH
                 DOC "A C++20 compiler for the build machine, for zant_add_model")
    if(NOT ZANT_HOST_CXX)
        message(FATAL_ERROR "zant_add_model needs a tool for the build machine: set ZANT_PROGRAM or ZANT_HOST_CXX")
    endif()
    set(file ${CMAKE_CURRENT_BINARY_DIR}/zant_host_compiler)
    if(CMAKE_HOST_WIN32)
        string(APPEND file .exe)
    endif()
    file(GLOB_RECURSE headers ${include_dir}/zant/*.hpp)
    list(TRANSFORM folders PREPEND -I)
    add_custom_command(OUTPUT ${file}
        COMMAND ${ZANT_HOST_CXX} -std=c++20 ${flags} ${folders} ${source} -o ${file}
        DEPENDS ${source} ${headers}
        COMMENT "Building zant's model compiler for this machine" VERBATIM)
    add_custom_target(zant_compiler DEPENDS ${file})
    set_target_properties(zant_compiler PROPERTIES ZANT_FILE ${file})
endfunction()

# Sets `result` to the program's path: the one that is given, this build's, an installed one, or else zant_compiler.
function(zant_choose_program result)
    if(ZANT_PROGRAM)
        set(program ${ZANT_PROGRAM})
    elseif(TARGET zant_cli AND NOT CMAKE_CROSSCOMPILING)
        set(program $<TARGET_FILE:zant_cli>)
    else()
        zant_find_installed_program(program)
    endif()
    if(NOT program)
        if(NOT TARGET zant_compiler)
            zant_define_compiler()
        endif()
        get_target_property(program zant_compiler ZANT_FILE)
    endif()
    set(${result} ${program} PARENT_SCOPE)
endfunction()
