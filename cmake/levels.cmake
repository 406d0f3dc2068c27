# The instruction sets that code can be compiled for beside the baseline, to be chosen between at run time.
# simd/processor.hpp has the test for each.
include_guard(GLOBAL)

# Sets `result` to those of the target's architecture, each better than the one before.
function(zant_levels result)
    set(processor "${CMAKE_SYSTEM_PROCESSOR}")
    if(APPLE AND CMAKE_OSX_ARCHITECTURES)
        set(processor "${CMAKE_OSX_ARCHITECTURES}")
    endif()
    set(${result} "" PARENT_SCOPE)
    if(NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
        return()
    elseif(processor MATCHES "^(x86_64|AMD64|amd64)$")
        set(levels avx2 avx2_vnni avx512 avx512_vnni avx512_vbmi avx512_bf16)
        if(CMAKE_SYSTEM_NAME STREQUAL Linux)
            list(APPEND levels avx512_amx)
        endif()
        set(${result} ${levels} PARENT_SCOPE)
    elseif(processor MATCHES "^(aarch64|arm64)$" AND CMAKE_SYSTEM_NAME MATCHES "Linux|Android")
        set(${result} neon_dot neon_bf16 PARENT_SCOPE)
    endif()
endfunction()

function(zant_adds_only_integers result level)
    string(REGEX MATCH "_(vnni|vbmi|dot)$" suffix ${level})
    set(${result} "${suffix}" PARENT_SCOPE)
endfunction()

# Writes `code` to `file`, and has `target` compile it for `level`.
function(zant_add_level_unit target file level code)
    set(baseline "")
    set(avx2 -march=x86-64 -mavx2 -mfma)
    set(avx2_vnni ${avx2} -mavxvnni)
    set(avx512 ${avx2} -mavx512f -mavx512cd -mavx512dq -mavx512bw -mavx512vl)
    set(avx512_vnni ${avx512} -mavx512vnni)
    set(avx512_vbmi ${avx512_vnni} -mavx512ifma -mavx512vbmi)
    set(avx512_bf16 ${avx512_vbmi} -mavx512bf16)
    set(avx512_amx ${avx512_bf16} -mamx-tile -mamx-bf16)
    set(neon_dot -march=armv8.2-a+dotprod)
    set(neon_bf16 -march=armv8.2-a+dotprod+bf16)

    # In every build type: unless the standard library's helpers are inlined, the linker may give this unit's copies to
    # the whole program.
    set(flags ${${level}} -O2 -finline -fno-lto)
    if(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL GNU AND level MATCHES ^avx)
        # There GCC aligns the stack to 16 bytes only, but spills wider vectors with aligned moves.
        list(APPEND flags -Wa,-muse-unaligned-vector-move)
    endif()

    file(CONFIGURE OUTPUT ${file} CONTENT "@code@" @ONLY)
    target_sources(${target} PRIVATE ${file})
    set_source_files_properties(${file} PROPERTIES COMPILE_OPTIONS "${flags}" SKIP_UNITY_BUILD_INCLUSION ON
                                SKIP_PRECOMPILE_HEADERS ON)
endfunction()
