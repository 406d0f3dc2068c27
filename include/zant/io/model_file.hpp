// Reads a model of either format, which its content tells.
#pragma once

#include <filesystem>
#include <new>
#include <optional>
#include <span>

#include "onnx_reader.hpp"

// A program that reads only ONNX builds without FlatBuffers, as it did before zant read TFLite.
#if __has_include(<flatbuffers/flatbuffers.h>)
#include "tflite/reader.hpp"
#endif

namespace zant::inline ZANT_TARGET::detail {

/// A TFLite file begins with a small offset and a signature. An ONNX file may have those letters in the same place, as
/// the name of its producer, but the byte before them is then that name's length.
inline bool is_tflite(std::span<const std::byte> bytes) {
    return bytes.size() >= 8 && as_chars(bytes).substr(3, 5) == std::string_view{"\0TFL3", 5};
}

/// The result owns all its data. An ONNX model's external data is looked for in `folder`, and declined without one.
ZANT_COLD inline SourceGraph read_model(std::span<const std::byte> bytes,
                                        const std::optional<std::filesystem::path>& folder, const Limits& limits,
                                        const MappedFile* mapping = nullptr) try {
    if (!is_tflite(bytes)) return read_onnx(bytes, folder, limits, mapping);
#if __has_include(<flatbuffers/flatbuffers.h>)
    return tflite::Reader::read(bytes, limits);
#else
    fail("this is a TFLite model, and zant was built without the headers of FlatBuffers (libflatbuffers-dev)");
#endif
} catch (const std::bad_alloc&) {
    fail("there is not enough memory to load the model");
}

}  // namespace zant::inline ZANT_TARGET::detail
