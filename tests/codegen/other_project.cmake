# zant_add_model in a user's project.
cmake_minimum_required(VERSION 3.21)
file(REMOVE_RECURSE ${WORK_DIR})

macro(run)
    execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
endmacro()

function(configure folder)
    run(${CMAKE_COMMAND} -G ${GENERATOR} -S ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/consumer -B ${WORK_DIR}/${folder}
        -DCMAKE_CXX_COMPILER=${COMPILER} -DCMAKE_CXX_FLAGS=-DZANT_NO_SIMD ${ARGN})
endfunction()

function(expect folder model result)
    file(COPY_FILE ${MODELS}/${model}.onnx ${WORK_DIR}/${folder}/net.onnx)
    file(TOUCH ${WORK_DIR}/${folder}/net.onnx)
    run(${CMAKE_COMMAND} --build ${WORK_DIR}/${folder})
    run(${WORK_DIR}/${folder}/consumer)
    if(NOT output STREQUAL result)
        message(SEND_ERROR "with ${model}.onnx, the ${folder} project prints ${output} and not ${result}")
    endif()
endfunction()

configure(subdirectory -DZANT_SOURCE_DIR=${SOURCE_DIR} -DZANT_PROGRAM=${ZANT})
expect(subdirectory double 14)
expect(subdirectory triple 21)

run(${CMAKE_COMMAND} -G ${GENERATOR} -S ${SOURCE_DIR} -B ${WORK_DIR}/library -DCMAKE_CXX_COMPILER=${COMPILER})
run(${CMAKE_COMMAND} --install ${WORK_DIR}/library --prefix ${WORK_DIR}/prefix)
# Where a build with the examples would have installed it.
file(MAKE_DIRECTORY ${WORK_DIR}/prefix/bin)
file(COPY_FILE ${ZANT} ${WORK_DIR}/prefix/bin/zant)
configure(installed -DCMAKE_PREFIX_PATH=${WORK_DIR}/prefix)
expect(installed double 14)
