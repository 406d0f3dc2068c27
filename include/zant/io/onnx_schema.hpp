// The field numbers of onnx.proto that zant uses.
#pragma once

#include <cstdint>

#include "../core/config.hpp"

namespace zant::inline ZANT_TARGET::detail::proto {

struct Model {
    static constexpr std::uint32_t ir_version = 1, graph = 7, opset_import = 8, functions = 25;
};

struct Opset {
    static constexpr std::uint32_t domain = 1, version = 2;
};

struct Function {
    static constexpr std::uint32_t name = 1, input = 4, output = 5, node = 7, doc_string = 8, opset_import = 9,
                                   domain = 10, default_attribute = 11, overload = 13;
};

struct Graph {
    static constexpr std::uint32_t node = 1, name = 2, initializer = 5, input = 11, output = 12, value_info = 13,
                                   sparse_initializer = 15;
};

struct Node {
    static constexpr std::uint32_t input = 1, output = 2, name = 3, op_type = 4, attribute = 5, domain = 7,
                                   overload = 8;
};

struct Attribute {
    static constexpr std::uint32_t name = 1, f = 2, i = 3, s = 4, t = 5, g = 6, floats = 7, ints = 8, strings = 9,
                                   type = 20, ref_attr_name = 21, sparse_tensor = 22;
};

struct ValueInfo {
    static constexpr std::uint32_t name = 1, type = 2;
};

struct Type {
    static constexpr std::uint32_t tensor = 1, sequence = 4, map = 5, opaque = 7, sparse_tensor = 8, optional = 9;
};

struct TensorType {
    static constexpr std::uint32_t elem_type = 1, shape = 2;
};

struct Shape {
    static constexpr std::uint32_t dim = 1;
};

struct Dim {
    static constexpr std::uint32_t value = 1, param = 2;
};

struct Tensor {
    static constexpr std::uint32_t dims = 1, data_type = 2, segment = 3, float_data = 4, int32_data = 5, int64_data = 7,
                                   name = 8, raw_data = 9, double_data = 10, uint64_data = 11, external_data = 13,
                                   data_location = 14;
};

struct SparseTensor {
    static constexpr std::uint32_t values = 1, indices = 2, dims = 3;
};

struct Entry {
    static constexpr std::uint32_t key = 1, value = 2;
};

/// The values of `Attribute::type`.
struct AttributeType {
    static constexpr std::int64_t real = 1, integer = 2, string = 3, tensor = 4, graph = 5, reals = 6, integers = 7,
                                  strings = 8;
};

/// The value of `Tensor::data_location` for data in another file.
inline constexpr std::int64_t external_location = 1;

}  // namespace zant::inline ZANT_TARGET::detail::proto
