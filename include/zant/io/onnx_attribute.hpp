// Reads the numbers and strings of ONNX's AttributeProto.
#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

#include "../graph/source.hpp"
#include "onnx_schema.hpp"
#include "wire.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Whether a field holds the value of an attribute of this type. Some writers fill the other fields with zeros.
inline bool holds_attribute_value(std::uint32_t tag, std::int64_t type) {
    // From `f` to `strings`, the schema numbers the fields in the order of their types. Old files give no type.
    return type == 0 || tag - proto::Attribute::f + proto::AttributeType::real == type;
}

/// The messages in an attribute that need the rest of the model to be read.
struct NestedMessages {
    std::string_view tensor;
    std::string_view sparse_tensor;
    std::string_view graph;
};

/// Other kinds of value are skipped: only unsupported operators have them, and an error that names the operator helps
/// more.
ZANT_COLD inline NestedMessages read_attribute_values(std::string_view message, SourceAttribute& attribute) {
    const std::int64_t type = integer_field(message, proto::Attribute::type);
    NestedMessages nested;
    for (WireField field{message}; field.next();) {
        if (field.tag() == proto::Attribute::sparse_tensor) nested.sparse_tensor = field.bytes();
        if (!holds_attribute_value(field.tag(), type)) continue;
        switch (field.tag()) {
            case proto::Attribute::f:
            case proto::Attribute::floats:
                for (WireNumber number{field, WireType::fixed32}; number.next();) {
                    attribute.floats.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(number.bits())));
                }
                break;
            case proto::Attribute::i:
            case proto::Attribute::ints:
                for (WireNumber number{field, WireType::varint}; number.next();)
                    attribute.ints.push_back(number.integer());
                break;
            case proto::Attribute::s:
            case proto::Attribute::strings: attribute.strings.emplace_back(field.bytes()); break;
            case proto::Attribute::t: nested.tensor = field.bytes(); break;
            case proto::Attribute::g: nested.graph = field.bytes(); break;
            default: break;
        }
    }
    // Writers that follow proto3 leave out a value that is zero or empty.
    if (type == proto::AttributeType::real && attribute.floats.empty()) attribute.floats.push_back(0);
    if (type == proto::AttributeType::integer && attribute.ints.empty()) attribute.ints.push_back(0);
    if (type == proto::AttributeType::string && attribute.strings.empty()) attribute.strings.emplace_back("");
    return nested;
}

}  // namespace zant::inline ZANT_TARGET::detail
