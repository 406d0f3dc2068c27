# What zant compile writes, and what it declines.
cmake_minimum_required(VERSION 3.21)
file(REMOVE_RECURSE ${WORK_DIR})

function(compile model folder)
    execute_process(COMMAND ${ZANT} compile ${MODELS}/${model}.onnx -o ${WORK_DIR}/${folder} ${ARGN}
                    COMMAND_ERROR_IS_FATAL ANY)
endfunction()

compile(image first --shape x=1x3x16x16)
compile(image second --shape x=1x3x16x16)
compile(image small --shape x=1x3x16x16 --small)
compile(hostile hostile)
foreach(name net.h net.hpp net.cpp)
    file(SHA256 ${WORK_DIR}/first/${name} first)
    file(SHA256 ${WORK_DIR}/second/${name} second)
    if(NOT first STREQUAL second)
        message(SEND_ERROR "${name} differs between two runs")
    endif()

    file(READ ${WORK_DIR}/hostile/${name} text)
    if(text MATCHES "[^\n -~]|\n#error|\\\\\n|\\?\\?")
        message(SEND_ERROR "a name has left its comment in ${name}: ${CMAKE_MATCH_0}")
    endif()
endforeach()

file(READ ${WORK_DIR}/first/net.hpp fast)
file(READ ${WORK_DIR}/small/net.hpp small)
if(NOT fast MATCHES Winograd OR small MATCHES Winograd)
    message(SEND_ERROR "Winograd's algorithm should be used unless --small is given")
endif()

function(declines model cause)
    execute_process(COMMAND ${ZANT} compile ${MODELS}/${model}.onnx -o ${WORK_DIR}/declined ${ARGN}
                    RESULT_VARIABLE status ERROR_VARIABLE message)
    if(NOT status EQUAL 2 OR NOT message MATCHES "${cause}" OR EXISTS ${WORK_DIR}/declined)
        message(SEND_ERROR "${model} ${ARGN} should fail with '${cause}' and write nothing; status ${status}: ${message}")
    endif()
endfunction()

declines(suppression "node \"nms\".*depends on the data")
declines(image "1x4x16x16" --shape x=1x4x16x16)
foreach(name 1net my-net ../net "a b")
    declines(double "must be a C identifier" --name ${name})
endforeach()
