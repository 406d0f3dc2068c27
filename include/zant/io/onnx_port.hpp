// Reads the declarations of a graph's inputs and outputs.
#pragma once

#include <cstdint>
#include <string_view>

#include "../graph/source.hpp"
#include "onnx_schema.hpp"
#include "stored_type.hpp"
#include "wire.hpp"

namespace zant::inline ZANT_TARGET::detail {

ZANT_COLD inline void read_port_shape(std::string_view message, Port& port) {
    Shape shape;
    port.symbols.clear();
    for (WireField dim{message}; dim.next(proto::Shape::dim);) {
        // Exporters write unknown sizes as negative numbers, too. Zero is a real size.
        const std::int64_t size = integer_field(dim.bytes(), proto::Dim::value, -1);
        append_stored_axis(shape, size < 0 ? -1 : size);
        port.symbols.emplace_back(size < 0 ? bytes_field(dim.bytes(), proto::Dim::param) : "");
    }
    port.shape = shape;
}

/// Fills in the type and shape from a ValueInfoProto. Returns whether it declares an element type.
ZANT_COLD inline bool read_port_type(std::string_view value_info, Port& port) {
    std::string_view tensor_type;
    for (WireField field{bytes_field(value_info, proto::ValueInfo::type)}; field.next();) {
        switch (field.tag()) {
            case proto::Type::tensor: tensor_type = field.bytes(); break;
            case proto::Type::sequence: fail(no_sequence_ports);
            case proto::Type::map: fail("maps are not supported, only tensors");
            case proto::Type::opaque: fail("opaque values are not supported, only tensors");
            case proto::Type::optional: fail("optional values are not supported, only tensors");
            case proto::Type::sparse_tensor:
                if (!port.has_default) fail("sparse tensors are supported only as initializers");
                tensor_type = field.bytes();
                break;
            default: break;
        }
    }
    for (WireField shape{tensor_type}; shape.next(proto::TensorType::shape);) read_port_shape(shape.bytes(), port);

    const std::int64_t data_type = integer_field(tensor_type, proto::TensorType::elem_type);
    if (data_type == 0) return false;
    const StoredType type = stored_type(data_type);
    if (type.conversion == StoredType::Conversion::float16 && !port.has_default) {
        port.type = ElementType::float16;
        return true;
    }
    // Old exporters list every weight as an input, and weights are converted on loading.
    if (!type.is_native() && !port.has_default) fail_data_type(data_type);
    port.type = type.loaded;
    return true;
}

/// The values that pass a subgraph's ports bring their own types, of any kind. A declaration only matters for the scan
/// output of a loop without a turn, so one that cannot be read counts as none.
ZANT_COLD inline void read_subgraph_output(std::string_view value_info, Port& port) {
    try {
        port.is_untyped = !read_port_type(value_info, port);
    } catch (const Error&) {
        port.is_untyped = true;
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
