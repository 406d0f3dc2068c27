# Tests of the source and of what the compiler makes of it, where doctest tests what it computes.

# The script is named as the test is, less a number at its end.
function(add_script_test name)
    string(REGEX REPLACE "_[0-9]+$" "" script ${name})
    add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -DINCLUDE_DIR=${PROJECT_SOURCE_DIR}/include
             -DCOMPILER=${CMAKE_CXX_COMPILER} ${ARGN} -P ${CMAKE_CURRENT_SOURCE_DIR}/${script}.cmake)
endfunction()

if(native IN_LIST ZANT_TEST_VARIANTS)
    add_script_test(folder_order)
    add_script_test(rejected_chains)
    add_script_test(rejected_models)
endif()

if(headers IN_LIST ZANT_TEST_VARIANTS)
    foreach(part 0 1)
        add_script_test(headers_stand_alone_${part} -DPROTOZERO_INCLUDE_DIR=${PROTOZERO_INCLUDE_DIR} -DPART=${part} -DPARTS=2)
    endforeach()
endif()

if(linked IN_LIST ZANT_TEST_VARIANTS)
    # The wider unit comes first, so that the linker would prefer its copy of anything that both define.
    add_library(unit_avx2 OBJECT linked_unit.cpp)
    add_library(unit_sse2 OBJECT linked_unit.cpp)
    target_compile_options(unit_avx2 PRIVATE -O2 -march=x86-64-v3)
    target_compile_options(unit_sse2 PRIVATE -O2 -march=x86-64)
    target_link_libraries(unit_avx2 PRIVATE zant_strict)
    target_link_libraries(unit_sse2 PRIVATE zant_strict)

    add_executable(linked_test linked_program.cpp)
    target_link_libraries(linked_test PRIVATE unit_avx2 unit_sse2 test_main test_support)
    if(cpu_has_avx2)
        add_test(NAME linked COMMAND linked_test)
    endif()
    add_script_test(weak_symbols -DNM=${CMAKE_NM} -DOBJECT=$<TARGET_OBJECTS:unit_avx2> -DNAMESPACE=4zant4avx2)
endif()
