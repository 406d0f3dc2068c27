# The tests of fused.hpp again, for other instruction sets and flags. Each variant is one translation unit, so that a
# kernel is instantiated once; names in these folders' tests must therefore differ from file to file.
include(CheckCXXSourceRuns)

set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)

function(add_variant name)
    cmake_parse_arguments(PARSE_ARGV 1 variant "" "NEEDS" "FLAGS;FOLDERS;SOURCES")
    if(NOT name IN_LIST ZANT_TEST_VARIANTS)
        return()
    endif()
    add_doctest(${name} simd kernels ops ${variant_FOLDERS})
    target_sources(${name}_test PRIVATE ${variant_SOURCES})
    set_target_properties(${name}_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
    target_compile_options(${name}_test PRIVATE -O2 ${variant_FLAGS})
    target_link_options(${name}_test PRIVATE ${variant_FLAGS})
    if(variant_NEEDS)
        run_only_with(${variant_NEEDS} ${name})
    endif()
endfunction()

# The test is always built, but runs only if this processor has the feature.
function(run_only_with feature test)
    check_cxx_source_runs("int main() { return !__builtin_cpu_supports(\"${feature}\"); }" cpu_has_${feature})
    if(NOT cpu_has_${feature})
        set_tests_properties(${test} PROPERTIES DISABLED ON)
    endif()
endfunction()

add_variant(sse2 FLAGS -march=x86-64)
add_variant(avx2 FLAGS -march=x86-64-v3 NEEDS avx2 SOURCES model/stream_test.cpp graph/allocations_test.cpp)
add_variant(avx512 FLAGS -march=x86-64-v4 NEEDS avx512vl)
add_variant(neon)
add_variant(scalar FLAGS -DZANT_NO_SIMD)
add_variant(wide FLAGS -march=native -Wno-psabi "-DZANT_SIMD_BACKEND=\"${CMAKE_CURRENT_SOURCE_DIR}/support/wide_backend.hpp\"")
add_variant(fast_math FLAGS -march=native -ffast-math)
add_variant(sanitized FLAGS -march=native -O1 ${sanitizers} FOLDERS core fusion)
