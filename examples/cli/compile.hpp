// zant compile
#pragma once

#include "inputs.hpp"

namespace cli {

ZANT_COLD inline int compile_command(const Request& request) {
    const zant::OnnxModel model = load(request.model, request);
    zant::CompileOptions options{request.name};
    options.maxima = parse_maxima(request.maxima);
    for (const InputFacts& input : input_shapes(model, request, options.maxima)) {
        options.shapes.push_back(input.is_given ? std::optional{input.shape} : std::nullopt);
    }
    zant::compile_to_cpp(model, request.output, options);
    return 0;
}

}  // namespace cli
