# Each header compiles as the only one of zant in a unit. For speed, the standard headers are precompiled.
# Of PARTS tests that run side by side, this one takes every header whose number leaves the remainder PART.
cmake_minimum_required(VERSION 3.21)
set(compile ${COMPILER} -std=c++20 -DZANT_NO_SIMD -idirafter ${PROTOZERO_INCLUDE_DIR})

file(GLOB_RECURSE headers ${INCLUDE_DIR}/zant/*.hpp)
# A backend needs its instruction set, and only batch.hpp or words.hpp includes it.
list(FILTER headers EXCLUDE REGEX "/simd/(backend|words)_")

foreach(header IN LISTS headers)
    file(STRINGS ${header} lines REGEX "^#include <[a-z_]+>$")
    list(APPEND standard_includes ${lines})
endforeach()
list(REMOVE_DUPLICATES standard_includes)
list(JOIN standard_includes "\n" text)
file(WRITE standard_${PART}.hpp "${text}\n")
execute_process(COMMAND ${compile} -x c++-header standard_${PART}.hpp -o standard_${PART}.hpp.gch
                COMMAND_ERROR_IS_FATAL ANY)

list(LENGTH headers count)
math(EXPR last "${count} - 1")
foreach(number RANGE ${PART} ${last} ${PARTS})
    list(GET headers ${number} header)
    file(WRITE alone_${PART}.cpp "#include \"${header}\"\n")
    execute_process(COMMAND ${compile} -fsyntax-only -include standard_${PART}.hpp alone_${PART}.cpp RESULT_VARIABLE failed)
    if(failed)
        message(SEND_ERROR "${header} does not compile alone")
    endif()
endforeach()
file(REMOVE standard_${PART}.hpp.gch)
