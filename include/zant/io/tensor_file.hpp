// Reads and writes single tensors as files.
#pragma once

#include <cstddef>
#include <filesystem>
#include <new>
#include <optional>
#include <span>

#include "../graph/limits.hpp"
#include "../graph/tensor.hpp"
#include "file.hpp"
#include "foreign_format.hpp"
#include "npy.hpp"
#include "tensor_proto.hpp"

namespace zant::inline ZANT_TARGET {

namespace detail {

ZANT_COLD inline Tensor parse_tensor_proto(std::span<const std::byte> bytes, const Limits& limits = {}) {
    ExternalData no_external_data{std::nullopt, limits};
    return decode_tensor_proto(as_chars(bytes), no_external_data, limits);
}

/// Tells .npy from TensorProto by the content.
ZANT_COLD inline Tensor parse_tensor(std::span<const std::byte> bytes, const Limits& limits = {}) {
    if (as_chars(bytes).starts_with(npy_signature)) return parse_npy(bytes, limits);
    try {
        return parse_tensor_proto(bytes, limits);
    } catch (const Error& error) {
        decline_foreign_format(as_chars(bytes), "a .npy or TensorProto file");
        fail("this is not a .npy file, and as a TensorProto: ", error.what());
    }
}

}  // namespace detail

/// Reads a NumPy .npy or an ONNX TensorProto .pb file. float16, bfloat16 and float64 become float32; uint32 and uint64
/// become int64. `Tensor::converted` gives the float16 back exactly.
ZANT_COLD inline Tensor read_tensor(const std::filesystem::path& path, const Limits& limits = {}) try {
    const detail::InputFile file{path};
    return detail::parse_tensor(file.read(0, file.size()), limits);
} catch (const Error& error) {
    detail::fail(path.string(), ": ", error.what());
} catch (const std::bad_alloc&) {
    detail::fail(path.string(), ": there is not enough memory to load the tensor");
}

/// Replaces the file whole or not at all.
ZANT_COLD inline void write_npy(const std::filesystem::path& path, const Tensor& tensor) {
    detail::write_file(path, detail::npy_bytes(tensor));
}

}  // namespace zant::inline ZANT_TARGET
