// Reads ONNX's TensorProto.
#pragma once

#include <bit>
#include <cstdint>
#include <iterator>
#include <string_view>

#include "external_data.hpp"
#include "mapped_file.hpp"
#include "onnx_schema.hpp"
#include "stored_type.hpp"
#include "wire.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Where a TensorProto without `raw_data` keeps its elements.
struct TypedField {
    std::uint32_t tag;
    WireType encoding;
};

inline TypedField typed_field(const StoredType& type) {
    using enum StoredType::Conversion;
    if (type.conversion == float64 || type.loaded == float64_type)
        return {proto::Tensor::double_data, WireType::fixed64};
    if (type.conversion == wide_unsigned) return {proto::Tensor::uint64_data, WireType::varint};
    if (type.loaded == ElementType::int64) return {proto::Tensor::int64_data, WireType::varint};
    if (type.loaded == ElementType::float32 && type.conversion == none) {
        return {proto::Tensor::float_data, WireType::fixed32};
    }
    return {proto::Tensor::int32_data, WireType::varint};
}

/// Counts the elements in the typed field, and stores them unless `elements` is null.
ZANT_NOINLINE inline Index scan_typed_field(std::string_view message, const StoredType& type, std::byte* elements) {
    const auto [tag, encoding] = typed_field(type);
    Index count = 0;
    for (WireField field{message}; field.next(tag);) {
        if (encoding != WireType::varint && field.has_bytes()) {
            // Packed floating-point numbers look like raw data, which is quicker to read.
            if (std::ssize(field.bytes()) % type.size != 0) fail_damaged("a number is malformed");
            if (elements != nullptr) store_elements(type, field.bytes(), std::endian::little, elements, count);
            count += std::ssize(field.bytes()) / type.size;
            continue;
        }
        for (WireNumber number{field, encoding}; number.next(); ++count) {
            if (elements != nullptr) store_element(type, number.bits(), elements, count);
        }
    }
    return count;
}

/// A model's matrix of float16 with this many elements stays float16. A smaller one fits the cache either way, and as
/// float32 it can take a scale or a bias into its weights.
inline constexpr Index least_float16_weights = Index{1} << 14;

/// float64 and float16 become float32, except that a tensor `of_model` keeps all float64 and large matrices of float16.
/// `mapping` is the file that holds `message`, if any.
ZANT_COLD inline Tensor decode_tensor_proto(std::string_view message, ExternalData& external, const Limits& limits,
                                            bool of_model = false, const MappedFile* mapping = nullptr) {
    Shape shape;
    std::int64_t data_type = 0;
    std::string_view raw;
    bool is_external = false;
    for (WireField field{message}; field.next();) {
        switch (field.tag()) {
            case proto::Tensor::dims:
                for (WireNumber size{field, WireType::varint}; size.next();) append_stored_axis(shape, size.integer());
                break;
            case proto::Tensor::data_type: data_type = field.integer(); break;
            case proto::Tensor::raw_data: raw = field.bytes(); break;
            case proto::Tensor::data_location: is_external = field.integer() == proto::external_location; break;
            case proto::Tensor::segment: fail("tensors in segments are not supported");
            default: break;
        }
    }
    if (data_type == 0) fail_damaged("the tensor has no element type");
    StoredType type = stored_type(data_type);
    if (of_model && type.conversion == StoredType::Conversion::float64) type = {8, float64_type};
    if (of_model && type.conversion == StoredType::Conversion::float16 && shape.size() == 2 &&
        checked_bytes(ElementType::uint8, shape) >= least_float16_weights) {
        type = {float16_bytes, ElementType::float16};
    }
    const bool has_pairs = type.conversion == StoredType::Conversion::four_bits;
    const auto finished = [&](Tensor tensor) {
        if (has_pairs) spread_four_bits(tensor);
        return tensor;
    };
    if (is_external) return finished(external.read(message, type, shape));

    const Index needed = stored_bytes(type, shape, limits);
    if (!raw.empty()) {
        if (std::ssize(raw) != needed) {
            fail("the shape ", shape, " needs ", needed, " bytes of ", data_type_name(data_type),
                 ", but the file holds ", raw.size());
        }
        Tensor tensor{type.loaded, shape};
        // In pieces, so that a large tensor is never in memory twice.
        constexpr Index piece_bytes = Index{1} << 20;
        for (Index done = 0; done < needed; done += piece_bytes) {
            const std::string_view piece = raw.substr(done, piece_bytes);
            store_elements(type, piece, std::endian::little, tensor.bytes().data(), done / type.size);
            if (mapping != nullptr) mapping->let_go(piece);
        }
        return finished(tensor);
    }
    if (const Index count = scan_typed_field(message, type, nullptr); count != needed / type.size) {
        fail("the shape ", shape, " needs ", needed / type.size, " elements, but the file holds ", count);
    }
    Tensor tensor{type.loaded, shape};
    scan_typed_field(message, type, tensor.bytes().data());
    if (mapping != nullptr) mapping->let_go(message);
    return finished(tensor);
}

}  // namespace zant::inline ZANT_TARGET::detail
