# The linker keeps one copy of a weak symbol, so each must be named for the instruction set or hold no vector code.
cmake_minimum_required(VERSION 3.21)
set(harmless
    # The one exception type that all units share; its destructor only calls the standard library's.
    "^_ZN4zant5ErrorD[012]Ev$"
    "^_ZT[VIS]N4zant5ErrorE$"
    # The compiler's own support for exceptions.
    "^DW\\.ref\\."
    "^__clang_call_terminate$")
list(JOIN harmless "|" harmless)

# Mangled, since nm gives up on long names.
execute_process(COMMAND ${NM} --no-demangle --defined-only ${OBJECT} OUTPUT_FILE symbols.txt COMMAND_ERROR_IS_FATAL ANY)
file(STRINGS symbols.txt symbols REGEX "^[0-9a-f]+ [WVu] ")
if(NOT symbols MATCHES ${NAMESPACE})
    message(FATAL_ERROR "${OBJECT} has no weak symbol in ${NAMESPACE}")
endif()

list(TRANSFORM symbols REPLACE "^[0-9a-f]+ . " "")
list(FILTER symbols EXCLUDE REGEX "${NAMESPACE}|${harmless}")
if(symbols)
    list(JOIN symbols "\n  " symbols)
    message(FATAL_ERROR "units of different instruction sets would share:\n  ${symbols}")
endif()
