# The tests of fused.hpp again, for other instruction sets and flags. Each variant is one translation unit, so that a
# kernel is instantiated once; names in these folders' tests must therefore differ from file to file.
include(CheckCXXSourceRuns)

set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)

# A variant that this processor cannot run is not built. The runtime's build compiles every instruction set all the same.
if(avx2 IN_LIST ZANT_TEST_VARIANTS OR avx512 IN_LIST ZANT_TEST_VARIANTS OR avx_vnni IN_LIST ZANT_TEST_VARIANTS
   OR linked IN_LIST ZANT_TEST_VARIANTS)
    foreach(feature avx2 avxvnni avx512vl)
        check_cxx_source_runs("int main() { return !__builtin_cpu_supports(\"${feature}\"); }" cpu_has_${feature})
    endforeach()
endif()

function(add_variant name)
    cmake_parse_arguments(PARSE_ARGV 1 variant "" "NEEDS" "FLAGS;FOLDERS;SOURCES")
    if(NOT name IN_LIST ZANT_TEST_VARIANTS OR (variant_NEEDS AND NOT cpu_has_${variant_NEEDS}))
        return()
    endif()
    add_doctest(${name} simd kernels ops ${variant_FOLDERS})
    target_sources(${name}_test PRIVATE ${variant_SOURCES})
    set_target_properties(${name}_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
    target_compile_options(${name}_test PRIVATE -O2 ${variant_FLAGS})
    target_link_options(${name}_test PRIVATE ${variant_FLAGS})
endfunction()

# For instruction sets that add only integer instructions.
function(add_integer_variant name)
    if(name IN_LIST ZANT_TEST_VARIANTS)
        add_executable(${name}_test kernels/quantized_test.cpp)
        target_link_libraries(${name}_test PRIVATE test_main test_support)
        target_compile_options(${name}_test PRIVATE -O1 ${ARGN})
        add_test(NAME ${name} COMMAND ${name}_test)
    endif()
endfunction()

if(cpu_has_avxvnni)
    add_integer_variant(avx_vnni -march=x86-64-v3 -mavxvnni)
endif()
add_integer_variant(neon_dot -march=armv8.2-a+dotprod)
if(TARGET neon_dot_test)
    set_tests_properties(neon_dot PROPERTIES ENVIRONMENT QEMU_CPU=cortex-a76)
endif()

# On x86 the native tests run the instructions for bfloat16 if the processor has them.
if(neon_bf16 IN_LIST ZANT_TEST_VARIANTS)
    add_executable(neon_bf16_test kernels/bf16_test.cpp)
    target_link_libraries(neon_bf16_test PRIVATE test_main test_support)
    target_compile_options(neon_bf16_test PRIVATE -O1 -march=armv8.2-a+dotprod+bf16)
    add_test(NAME neon_bf16 COMMAND neon_bf16_test)
    set_tests_properties(neon_bf16 PROPERTIES ENVIRONMENT QEMU_CPU=max)
endif()

add_variant(sse2 FLAGS -march=x86-64 -O1)
# On a processor with nothing beyond AVX2, the native tests are these.
if(cpu_has_avx512vl OR cpu_has_avxvnni)
    add_variant(avx2 FLAGS -march=x86-64-v3 NEEDS avx2 SOURCES model/stream_test.cpp graph/allocations_test.cpp)
endif()
add_variant(avx512 FLAGS -march=x86-64-v4 NEEDS avx512vl)
add_variant(neon)
if(TARGET neon_test)
    # A Raspberry Pi 4, which has no dot products.
    set_tests_properties(neon PROPERTIES ENVIRONMENT QEMU_CPU=cortex-a72)
endif()
add_variant(scalar FLAGS -DZANT_NO_SIMD -O1)
add_variant(wide FLAGS -march=native -Wno-psabi "-DZANT_SIMD_BACKEND=\"${CMAKE_CURRENT_SOURCE_DIR}/support/wide_backend.hpp\"")
add_variant(fast_math FLAGS -march=native -ffast-math)
add_variant(sanitized FLAGS -march=native -O1 ${sanitizers} FOLDERS core fusion)
