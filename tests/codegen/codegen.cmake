# Tests of the code that the zant program writes. Included, since zant_add_model works on a target of its own folder.
enable_language(C)
set(models ${CMAKE_CURRENT_BINARY_DIR}/models)

add_executable(write_models codegen/write_models.cpp)
target_link_libraries(write_models PRIVATE zant_strict test_support)
set(files image sequence voice odd halves hostile double triple suppression)
list(TRANSFORM files REPLACE ".+" "${models}/\\0.onnx")
add_custom_command(OUTPUT ${files} COMMAND write_models ${models} DEPENDS write_models VERBATIM)

zant_add_model(codegen_test MODEL ${models}/image.onnx NAME image SHAPES batch=2)
zant_add_model(codegen_test MODEL ${models}/sequence.onnx NAME sequence MAX batch=3 length=20)
zant_add_model(codegen_test MODEL ${models}/voice.onnx NAME voice STREAM TIME samples LATENCY)
zant_add_model(codegen_test MODEL ${models}/halves.onnx NAME halves)
zant_add_model(codegen_test MODEL ${models}/hostile.onnx NAME hostile)

zant_choose_program(program)
function(add_program_test name)
    add_test(NAME codegen_${name}
             COMMAND ${CMAKE_COMMAND} -DZANT=${program} -DMODELS=${models} -DSOURCE_DIR=${PROJECT_SOURCE_DIR}
                     -DWORK_DIR=${CMAKE_CURRENT_BINARY_DIR}/codegen_${name} -DCOMPILER=${CMAKE_CXX_COMPILER} ${ARGN}
                     -P ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${name}.cmake)
endfunction()

add_program_test(output)
add_program_test(plain_object -DC_COMPILER=${CMAKE_C_COMPILER} -DNM=${CMAKE_NM})
add_program_test(other_project -DGENERATOR=${CMAKE_GENERATOR})

# What each release wrote must build and run as it is. See "Stored code" in docs/architecture.md.
# The releases and their models are named and not searched for, so that a missing file stops the build.
set(stored_0.1.0 net)
set(stored_0.2.0 net bounded bf16 plain dsp helium signal)
foreach(release 0.1.0 0.2.0)
    set(folder ${CMAKE_CURRENT_LIST_DIR}/stored/${release})
    set(copy ${CMAKE_CURRENT_BINARY_DIR}/stored/${release})
    configure_file(${folder}/main.cpp.frozen ${copy}/main.cpp COPYONLY)
    add_executable(stored_${release} ${copy}/main.cpp)
    foreach(name IN LISTS stored_${release})
        foreach(file ${name}.h ${name}.hpp ${name}.cpp)
            configure_file(${folder}/${file}.frozen ${copy}/${file} COPYONLY)
        endforeach()
        target_sources(stored_${release} PRIVATE ${copy}/${name}.cpp)
    endforeach()
    target_include_directories(stored_${release} PRIVATE ${CMAKE_CURRENT_LIST_DIR}/stored)
    target_link_libraries(stored_${release} PRIVATE zant_native lightly_optimized)
    add_test(NAME codegen_stored_${release} COMMAND stored_${release})
endforeach()
