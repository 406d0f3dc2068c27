# The compiled library. See docs/runtime.md.
#
#     zant_dispatch    the kernels for each instruction set; a walker that links it chooses between them
#     zant::runtime    such a walker, behind <zant/runtime.h>
include_guard(GLOBAL)
include(${CMAKE_CURRENT_LIST_DIR}/levels.cmake)

# Gives what links `target` the threads of an Executor. See core/executor.hpp.
function(zant_use_threads target)
    if(WIN32)
        find_package(OpenMP QUIET COMPONENTS CXX)
        if(TARGET OpenMP::OpenMP_CXX)
            target_link_libraries(${target} INTERFACE OpenMP::OpenMP_CXX)
        endif()
    elseif(UNIX)
        target_compile_options(${target} INTERFACE -pthread)
        target_link_libraries(${target} INTERFACE -pthread)
    endif()
endfunction()

# The arguments go to add_library: without SHARED or STATIC, BUILD_SHARED_LIBS decides.
function(zant_define_runtime)
    set(folder ${CMAKE_CURRENT_BINARY_DIR}/zant_units)
    zant_levels(levels)
    list(TRANSFORM levels REPLACE ".+" "EACH(\\0)" OUTPUT_VARIABLE each)
    list(JOIN each " " each)
    file(CONFIGURE OUTPUT ${folder}/choice.cpp @ONLY CONTENT
         "#define ZANT_LEVELS(EACH) @each@\n#include <zant/runtime/choice.cpp>\n")
    file(CONFIGURE OUTPUT ${folder}/interface.cpp CONTENT "#include <zant/runtime/interface.cpp>\n")

    add_library(zant_dispatch STATIC ${folder}/choice.cpp)
    target_link_libraries(zant_dispatch PUBLIC zant::zant)
    target_compile_definitions(zant_dispatch INTERFACE ZANT_DISPATCH)
    foreach(level IN ITEMS baseline ${levels})
        set(code "#define ZANT_LEVEL ${level}\n")
        zant_adds_only_integers(only_integers ${level})
        if(only_integers)
            string(APPEND code "#define ZANT_INTEGERS_ONLY\n")
        elseif(level MATCHES "_(bf16|amx)$")
            string(APPEND code "#define ZANT_BF16_ONLY\n")
        elseif(level STREQUAL baseline)
            string(APPEND code "#define ZANT_LEVEL_HAS_BF16\n")
        endif()
        zant_add_level_unit(zant_dispatch ${folder}/${level}.cpp ${level} "${code}#include <zant/runtime/level.cpp>\n")
    endforeach()
    zant_use_threads(zant_dispatch)

    add_library(zant_runtime ${ARGN} ${folder}/interface.cpp)
    add_library(zant::runtime ALIAS zant_runtime)
    get_property(include_dir GLOBAL PROPERTY ZANT_INCLUDE_DIR)
    target_include_directories(zant_runtime SYSTEM INTERFACE $<BUILD_INTERFACE:${include_dir}>)
    target_link_libraries(zant_runtime PRIVATE zant_dispatch)
    target_compile_options(zant_runtime PRIVATE $<$<CONFIG:>:-O2>)
    set_target_properties(zant_runtime PROPERTIES OUTPUT_NAME zant EXPORT_NAME runtime DEFINE_SYMBOL ZANT_EXPORTS)

    foreach(target zant_dispatch zant_runtime)
        # A project may have turned them off, but the walker reports by exceptions.
        target_compile_options(${target} PRIVATE -fexceptions -frtti)
        set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON UNITY_BUILD OFF
                              CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
    endforeach()
endfunction()
