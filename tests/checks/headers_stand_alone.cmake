# Each header compiles as the only one of zant in a unit. For speed, the standard headers are precompiled.
cmake_minimum_required(VERSION 3.21)
set(compile ${COMPILER} -std=c++20 -DZANT_NO_SIMD -idirafter ${PROTOZERO_INCLUDE_DIR})

file(GLOB_RECURSE headers ${INCLUDE_DIR}/zant/*.hpp)
# A backend needs its instruction set, and only batch.hpp includes it.
list(FILTER headers EXCLUDE REGEX "/simd/backend_")

foreach(header IN LISTS headers)
    file(STRINGS ${header} lines REGEX "^#include <[a-z_]+>$")
    list(APPEND standard_includes ${lines})
endforeach()
list(REMOVE_DUPLICATES standard_includes)
list(JOIN standard_includes "\n" text)
file(WRITE standard_headers.hpp "${text}\n")
execute_process(COMMAND ${compile} -x c++-header standard_headers.hpp -o standard_headers.hpp.gch
                COMMAND_ERROR_IS_FATAL ANY)

foreach(header IN LISTS headers)
    file(WRITE alone.cpp "#include \"${header}\"\n")
    execute_process(COMMAND ${compile} -fsyntax-only -include standard_headers.hpp alone.cpp RESULT_VARIABLE failed)
    if(failed)
        message(SEND_ERROR "${header} does not compile alone")
    endif()
endforeach()
file(REMOVE standard_headers.hpp.gch)
