// Loads an ONNX or a TFLite model and runs it on the kernels of <zant/fused.hpp>. See docs/onnx.md.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

#include "codegen/compile.hpp"              // IWYU pragma: export
#include "graph/session.hpp"                // IWYU pragma: export
#include "graph/stream/stream_session.hpp"  // IWYU pragma: export
#include "io/model_file.hpp"
#include "io/tensor_file.hpp"  // IWYU pragma: export

namespace zant::inline ZANT_TARGET {

/// Reads a model, and any weights that it keeps in files beside it.
template <class Vocabulary = Standard>
OnnxModel load_onnx(const std::filesystem::path& path, const LoadOptions& options = {}) {
    return detail::Introspection::load(detail::read_onnx_file(path, options.limits, detail::read_model),
                                       detail::catalog_of(Vocabulary{}), options, path.string());
}

/// Reads a model from memory, which is not needed afterwards.
template <class Vocabulary = Standard>
OnnxModel load_onnx(std::span<const std::byte> bytes, const LoadOptions& options = {}) {
    return detail::Introspection::load(detail::read_model(bytes, std::nullopt, options.limits),
                                       detail::catalog_of(Vocabulary{}), options, "");
}

}  // namespace zant::inline ZANT_TARGET
