# zant_add_model(<target> MODEL <file> [NAME <name>] [SHAPES <input>=<shape>...] [SMALL])
#
# Compiles an ONNX model into a target of this folder, whose sources can then include "<name>.h". See docs/models.md.
include_guard(GLOBAL)

set(ZANT_PROGRAM "" CACHE FILEPATH "A zant program that runs on this machine, for zant_add_model")

# The program that is given, or else the one in this build, or else an installed one.
function(zant_choose_program result)
    set(sources_dir ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../examples/cli)
    if(ZANT_PROGRAM)
        set(${result} ${ZANT_PROGRAM} PARENT_SCOPE)
    elseif(NOT CMAKE_CROSSCOMPILING AND EXISTS ${sources_dir})
        if(NOT TARGET zant_cli)
            find_package(CLI11 REQUIRED)
            find_package(nlohmann_json REQUIRED)
            find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
            file(GLOB sources ${sources_dir}/*.cpp)
            add_executable(zant_cli EXCLUDE_FROM_ALL ${sources})
            target_include_directories(zant_cli SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
            target_link_libraries(zant_cli PRIVATE zant::zant CLI11::CLI11 nlohmann_json::nlohmann_json)
            target_compile_options(zant_cli PRIVATE -O1 -fexceptions -frtti)
        endif()
        set(${result} $<TARGET_FILE:zant_cli> PARENT_SCOPE)
    else()
        find_program(zant_installed zant HINTS ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../../../bin
                     NO_CMAKE_FIND_ROOT_PATH NO_CACHE)
        if(NOT zant_installed)
            message(FATAL_ERROR "zant_add_model needs a zant program that runs on this machine: set ZANT_PROGRAM")
        endif()
        set(${result} ${zant_installed} PARENT_SCOPE)
    endif()
endfunction()

function(zant_add_model target)
    cmake_parse_arguments(PARSE_ARGV 1 arg "SMALL" "MODEL;NAME" "SHAPES")
    if(NOT arg_MODEL OR arg_UNPARSED_ARGUMENTS OR arg_KEYWORDS_MISSING_VALUES)
        message(FATAL_ERROR "usage: zant_add_model(<target> MODEL <file> [NAME <name>] [SHAPES <input>=<shape>...] [SMALL])")
    endif()
    if(NOT DEFINED arg_NAME)
        set(arg_NAME net)
    endif()
    cmake_path(ABSOLUTE_PATH arg_MODEL NORMALIZE)
    list(TRANSFORM arg_SHAPES PREPEND --shape= OUTPUT_VARIABLE options)
    if(arg_SMALL)
        list(APPEND options --small)
    endif()

    zant_choose_program(program)
    set(folder ${CMAKE_CURRENT_BINARY_DIR}/${target}_models)
    set(files ${folder}/${arg_NAME}.cpp ${folder}/${arg_NAME}.h ${folder}/${arg_NAME}.hpp)
    add_custom_command(OUTPUT ${files}
        COMMAND ${program} compile ${arg_MODEL} -o ${folder} --name ${arg_NAME} ${options}
        DEPENDS ${arg_MODEL} ${program}
        COMMENT "Compiling the model ${arg_NAME}" VERBATIM)
    target_sources(${target} PRIVATE ${files})
    target_include_directories(${target} SYSTEM PUBLIC $<BUILD_INTERFACE:${folder}>)
    # Not target_link_libraries, whose two signatures cannot both be used on one target.
    set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES zant::zant)
endfunction()
