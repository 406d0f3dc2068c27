# How zant's own programs are compiled. None of this reaches a project that links zant::zant.
#
#     zant_strict      the library, with warnings
#     zant_native      the same, optimized for this machine, with threads
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_library(zant_strict INTERFACE)
target_link_libraries(zant_strict INTERFACE zant::zant)
target_compile_options(zant_strict INTERFACE
    -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion $<$<BOOL:${ZANT_WERROR}>:-Werror>)

add_library(zant_native INTERFACE)
target_link_libraries(zant_native INTERFACE zant_strict)
target_compile_options(zant_native INTERFACE $<$<NOT:$<CONFIG:Debug>>:-O2>)
if(NOT CMAKE_CROSSCOMPILING)
    target_compile_options(zant_native INTERFACE -march=native)
endif()
zant_use_threads(zant_native)

# For the tests that call the compiler themselves.
get_property(PROTOZERO_INCLUDE_DIR GLOBAL PROPERTY ZANT_PROTOZERO_DIR)
