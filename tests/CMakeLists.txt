set(ZANT_TEST_VARIANTS native CACHE STRING "Any of: native (all tests), headers, linked, fuzz, and those in variants.cmake")
option(ZANT_TEST_PROGRAM "Run the tests of the zant program" ON)

find_package(doctest 2.4.9 REQUIRED)
find_package(Threads REQUIRED)

add_library(test_main OBJECT main.cpp)
target_link_libraries(test_main PUBLIC zant_strict doctest::doctest Threads::Threads)
target_compile_definitions(test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)

# The reference loops and random cases are compiled once, whatever flags the kernels get.
file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
target_link_libraries(test_support PRIVATE zant_strict doctest::doctest)
target_compile_definitions(test_support PRIVATE ZANT_NO_SIMD)
target_compile_options(test_support PRIVATE -O2)

# A doctest program, from every *_test.cpp in the given folders.
function(add_doctest name)
    list(TRANSFORM ARGN APPEND /*_test.cpp OUTPUT_VARIABLE patterns)
    file(GLOB sources CONFIGURE_DEPENDS ${patterns})
    add_executable(${name}_test ${sources})
    target_link_libraries(${name}_test PRIVATE test_main test_support)
    add_test(NAME ${name} COMMAND ${name}_test)
endfunction()

# The *_test.py of the current folder, with `variable` set to a program. They need onnx and Pillow.
function(add_python_test name variable program)
    # Debian installs those for its own Python, which need not be the first on the path.
    find_program(ZANT_TEST_PYTHON python3 HINTS /usr/bin REQUIRED)
    add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E env ${variable}=${program}
                                  ${ZANT_TEST_PYTHON} -B -m unittest discover -s ${CMAKE_CURRENT_SOURCE_DIR} -p *_test.py)
endfunction()

if(native IN_LIST ZANT_TEST_VARIANTS)
    file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cpp)
    list(TRANSFORM folders REPLACE "/.*" "")
    list(REMOVE_DUPLICATES folders)
    if(sanitized IN_LIST ZANT_TEST_VARIANTS)
        # That variant builds and runs these.
        list(REMOVE_ITEM folders core fusion kernels ops simd)
    endif()
    foreach(folder IN LISTS folders)
        add_doctest(${folder} ${folder})
        target_link_libraries(${folder}_test PRIVATE zant_native)
    endforeach()
    # Most of the time for these two goes to optimizing the tests' own code. The kernels' tests, and the program that
    # tests/cli runs, are optimized as users build them. At -O1, GCC takes an empty std::optional for uninitialized.
    add_library(lightly_optimized INTERFACE)
    target_compile_options(lightly_optimized INTERFACE "$<IF:$<CXX_COMPILER_ID:GNU>,-O1;-Wno-maybe-uninitialized,-O0>")
    foreach(folder graph io)
        target_link_libraries(${folder}_test PRIVATE lightly_optimized)
    endforeach()
    foreach(folder io model)
        target_sources(${folder}_test PRIVATE graph/allocations_test.cpp)
    endforeach()
    # These folders' units share most of their kernels, which one unit compiles once.
    foreach(folder fusion kernels simd)
        if(folder IN_LIST folders)
            set_target_properties(${folder}_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
        endif()
    endforeach()
    include(codegen/codegen.cmake)
    add_subdirectory(examples)
    if(ZANT_TEST_PROGRAM)
        add_subdirectory(cli)
    endif()
endif()

include(variants.cmake)
add_subdirectory(checks)
if(fuzz IN_LIST ZANT_TEST_VARIANTS)
    add_subdirectory(fuzz)
endif()
