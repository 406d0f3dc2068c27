# No case of ONNX's backend tests gives a wrong result, and none is declined without one of these reasons.
set(reasons "unsupported operators" "is of opset [0-9]+, but" "element type [a-z0-9]+ is not supported"
            "are not supported, only tensors" "training.mode" "engines disagree" "only inside a graph"
            "Scan of opset 8")
list(JOIN reasons "|" reasons)

# The Bernoulli cases expect the very numbers that NumPy drew.
file(GLOB node_cases ${DATA}/node/*)
list(FILTER node_cases EXCLUDE REGEX "/test_bernoulli[^/]*$")

foreach(flags "" "--no-fuse;--threads;2")
    execute_process(COMMAND ${ZANT} check ${node_cases} ${DATA}/pytorch-converted ${DATA}/pytorch-operator ${DATA}/simple
                            --atol 1e-5 ${flags}
                    OUTPUT_VARIABLE output ERROR_VARIABLE declined)
    message(STATUS "${output}")
    # Debian 12's package, ONNX 1.12, has this many that zant can run.
    if(NOT output MATCHES "([0-9]+) of [0-9]+ cases hold, 0 differ" OR CMAKE_MATCH_1 LESS 711)
        message(FATAL_ERROR "too few cases hold, or some differ")
    endif()
    string(REGEX REPLACE "zant: [^\n]*(${reasons})[^\n]*\n" "" declined "${declined}")
    if(declined MATCHES "zant: [^\n]*")
        message(FATAL_ERROR "declined for another reason: ${CMAKE_MATCH_0}")
    endif()
endforeach()
