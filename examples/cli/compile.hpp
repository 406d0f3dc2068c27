// zant compile
#pragma once

#include "inputs.hpp"

namespace cli {

ZANT_COLD inline int compile_command(const Request& request) {
    const zant::OnnxModel model = load(request.model, request);
    zant::CompileOptions options{request.name};
    options.maxima = parse_maxima(request.maxima);
    if (request.stream) {
        options.stream = {request.time, request.latency};
        options.shapes = ShapeOptions{model.inputs(), request.shapes}.partly_open();
    } else {
        for (const InputFacts& input : input_shapes(model, request, options.maxima))
            options.shapes.push_back(input.is_given ? std::optional{input.shape} : std::nullopt);
    }
    options.target = zant::detail::core_named(request.target);
    options.ram_bytes = request.ram_bytes;
    const zant::detail::GeneratedCode code = zant::detail::generate_cpp(model, options);
    zant::detail::write_generated(code, request.output);
    clear_progress();
    std::fputs(code.report().c_str(), stdout);
    return 0;
}

}  // namespace cli
