add_executable(residual main.cpp)
target_link_libraries(residual PRIVATE zant_native)
zant_add_model(residual MODEL residual.onnx NAME twin)
