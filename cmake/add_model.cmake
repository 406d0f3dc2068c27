# zant_add_model(<target> MODEL <file> [NAME <name>] [SHAPES <name>=<sizes>...] [MAX <size>=<maximum>...]
#                [SMALL] [INTEGER_IO] [BF16] [DISPATCH [<set>...]] [TARGET <core> [RAM <bytes>]]
#                [STREAM [TIME <size>] [LATENCY]])
#
# Compiles an ONNX or a TFLite model into a target of this folder, whose sources can then include "<name>.h". See
# docs/models.md.
include_guard(GLOBAL)
include(${CMAKE_CURRENT_LIST_DIR}/compiler.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/levels.cmake)

# Compiles the model's steps again for each of `wanted`, and <name>.cpp with a choice between them.
function(zant_add_model_levels target folder name wanted)
    zant_levels(levels)
    foreach(level IN LISTS wanted)
        if(NOT level MATCHES "^(avx2|avx2_vnni|avx512|avx512_vnni|avx512_vbmi|avx512_bf16|avx512_amx|neon_dot|neon_bf16)$")
            message(FATAL_ERROR "zant_add_model: DISPATCH knows no instruction set \"${level}\"")
        endif()
    endforeach()

    target_sources(${target} PRIVATE ${folder}/${name}.dispatch.cpp)
    set_source_files_properties(${folder}/${name}.cpp PROPERTIES HEADER_FILE_ONLY ON)

    set(run ${name}_model::Network::run)
    set(choice &${run})
    set(declarations "")
    foreach(level IN LISTS levels)
        if(NOT level IN_LIST wanted)
            continue()
        endif()
        set(pointer "extern decltype(&${run}) const ${name}_run_${level}")
        zant_add_level_unit(${target} ${folder}/${name}.${level}.cpp ${level}
                            "#include <${name}.hpp>\n\n${pointer};\n${pointer} = &${run};\n")
        string(APPEND declarations "${pointer};\n")
        set(choice "zant::detail::runs_${level}() ? ${name}_run_${level} : ${choice}")
    endforeach()

    string(TOUPPER ${name} macro)
    file(CONFIGURE OUTPUT ${folder}/${name}.dispatch.cpp @ONLY CONTENT [[
#include <@name@.hpp>
#include <zant/simd/processor.hpp>

@declarations@
#define @macro@_RUN (@choice@)
#include <@name@.cpp>
]])
endfunction()

function(zant_add_model target)
    cmake_parse_arguments(PARSE_ARGV 1 arg "SMALL;INTEGER_IO;BF16;STREAM;LATENCY" "MODEL;NAME;TARGET;RAM;TIME"
                          "SHAPES;MAX;DISPATCH")
    if(DISPATCH IN_LIST arg_KEYWORDS_MISSING_VALUES)
        list(REMOVE_ITEM arg_KEYWORDS_MISSING_VALUES DISPATCH)
        set(arg_DISPATCH avx2 avx512)
    endif()
    if(NOT arg_MODEL OR arg_UNPARSED_ARGUMENTS OR arg_KEYWORDS_MISSING_VALUES)
        message(FATAL_ERROR "usage: zant_add_model(<target> MODEL <file> [NAME <name>] [SHAPES <name>=<sizes>...] "
                            "[MAX <size>=<maximum>...] [SMALL] [INTEGER_IO] [BF16] [DISPATCH [<set>...]] "
                            "[TARGET <core> [RAM <bytes>]] [STREAM [TIME <size>] [LATENCY]])")
    endif()
    if(NOT CMAKE_CXX_COMPILER_LOADED)
        message(FATAL_ERROR "zant_add_model writes C++: add CXX to the languages of project()")
    endif()
    if(NOT DEFINED arg_NAME)
        set(arg_NAME net)
    endif()
    cmake_path(ABSOLUTE_PATH arg_MODEL NORMALIZE)
    list(TRANSFORM arg_SHAPES PREPEND --shape= OUTPUT_VARIABLE options)
    list(TRANSFORM arg_MAX PREPEND --max=)
    list(APPEND options ${arg_MAX})
    foreach(option SMALL INTEGER_IO STREAM LATENCY)
        if(arg_${option})
            string(TOLOWER --${option} flag)
            string(REPLACE _ - flag ${flag})
            list(APPEND options ${flag})
        endif()
    endforeach()
    foreach(option TARGET RAM TIME)
        if(DEFINED arg_${option})
            string(TOLOWER --${option} flag)
            list(APPEND options ${flag}=${arg_${option}})
        endif()
    endforeach()
    if(arg_BF16)
        list(APPEND options --precision=bf16)
    endif()

    zant_choose_program(program)
    if(TARGET zant_compiler)
        add_dependencies(${target} zant_compiler)
    endif()
    set(folder ${CMAKE_CURRENT_BINARY_DIR}/${target}_models)
    set(files ${folder}/${arg_NAME}.cpp ${folder}/${arg_NAME}.h ${folder}/${arg_NAME}.hpp)
    add_custom_command(OUTPUT ${files}
        COMMAND ${program} compile ${arg_MODEL} -o ${folder} --name ${arg_NAME} ${options}
        DEPENDS ${arg_MODEL} ${program}
        COMMENT "Compiling the model ${arg_NAME}" VERBATIM)
    target_sources(${target} PRIVATE ${files})
    # Models define the same static names.
    set_source_files_properties(${folder}/${arg_NAME}.cpp ${folder}/${arg_NAME}.dispatch.cpp
                                PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    target_include_directories(${target} SYSTEM PUBLIC $<BUILD_INTERFACE:${folder}>)
    # Not target_link_libraries, whose two signatures cannot both be used on one target.
    set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES zant::zant)
    if(arg_DISPATCH)
        zant_add_model_levels(${target} ${folder} ${arg_NAME} "${arg_DISPATCH}")
    endif()
endfunction()
