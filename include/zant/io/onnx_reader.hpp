// Reads an ONNX model into a `SourceGraph`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <new>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "../graph/limits.hpp"
#include "../graph/source.hpp"
#include "file.hpp"
#include "foreign_format.hpp"
#include "onnx_graph.hpp"

namespace zant::inline ZANT_TARGET::detail {

ZANT_COLD inline IndexByName read_model_opsets(std::string_view model) {
    IndexByName opsets = read_opsets(model, proto::Model::opset_import);
    if (opsets.empty()) {
        // Opsets came with version 3 of the format; before it, there was only the first.
        const std::int64_t version = integer_field(model, proto::Model::ir_version);
        if (version != 1 && version != 2) fail_damaged("the model imports no opset");
        opsets[""] = 1;
    }
    return opsets;
}

/// The result owns all its data. External data is looked for in `folder`, and declined without one.
ZANT_COLD inline SourceGraph read_onnx(std::span<const std::byte> bytes,
                                       const std::optional<std::filesystem::path>& folder, const Limits& limits,
                                       const MappedFile* mapping = nullptr) {
    const std::string_view model = as_chars(bytes);
    try {
        const std::string_view message = bytes_field(model, proto::Model::graph);
        if (message.empty()) fail_damaged("the model has no graph");
        OnnxGraphReader reader{model, read_model_opsets(model), folder, limits, mapping};
        SourceGraph graph = reader.read_graph(message, CallScope{}, 0);
        if (graph.outputs.empty()) fail("the graph has no outputs");
        return graph;
    } catch (const Error&) {
        decline_foreign_format(model, "an ONNX model");
        throw;
    } catch (const std::bad_alloc&) {
        fail("there is not enough memory to load the model");
    }
}

/// Gives a file's bytes to `read`. Errors begin with the path.
ZANT_COLD inline SourceGraph read_onnx_file(const std::filesystem::path& path, const Limits& limits,
                                            decltype(&read_onnx) read = read_onnx) try {
    const InputFile file{path};
    if (file.size() >= INT32_MAX) {
        constexpr Index signature_bytes = 64;
        decline_foreign_format(as_chars(file.read(0, signature_bytes)), "an ONNX model");
        fail("the file has ", file.size(),
             " bytes, but a model's file stays under 2 GiB; larger ONNX models use external data");
    }
    const MappedFile mapping{file};
    return read(mapping.bytes(), path.parent_path(), limits, &mapping);
} catch (const Error& error) {
    fail(path.string(), ": ", error.what());
}

}  // namespace zant::inline ZANT_TARGET::detail
