// zant export
#pragma once

#include <zant/graph/explain/inspection.hpp>
#include <zant/io/onnx_export.hpp>

#include "inputs.hpp"

namespace cli {

ZANT_COLD inline int export_command(const Request& request) {
    using namespace zant::detail;
    const zant::OnnxModel model = load(request.model, request);
    const std::filesystem::path path = request.model;
    const std::vector<std::byte> original = read_file(path);
    if (is_tflite(original))
        fail(request.model, ": export needs an ONNX file, and this is a TFLite model; tf2onnx converts it");
    const Inspection inspection{model, input_shapes(model, request)};
    std::vector<ListedChain> chains;
    for (const auto& step : inspection.plan().steps) {
        std::vector<std::string> tensors;
        for (const Index source : inspection.chain(std::ssize(chains))) {
            const std::span<const std::string> outputs = inspection.plan().sources[source].outputs;
            tensors.insert(tensors.end(), outputs.begin(), outputs.end());
        }
        chains.push_back({step->name(), std::move(tensors)});
    }
    show_progress("Writing " + request.output);
    const std::string exported =
        OnnxExport::write(as_chars(original), path.parent_path(), chains, options_of(request).limits);
    write_file(request.output, std::as_bytes(std::span{exported}));
    return 0;
}

}  // namespace cli
