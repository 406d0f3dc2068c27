// A tensor of a TFLite file: its declaration, and its elements if the file stores them.
#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

#include "../../graph/source.hpp"
#include "../stored_type.hpp"
#include "flat_table.hpp"
#include "schema.hpp"

namespace zant::inline ZANT_TARGET::detail::tflite {

struct FileTensor {
    std::string_view name;
    /// ONNX's number for its type.
    int data_type = 0;
    Shape shape;
    /// The shape again, with -1 for the sizes that may change. It may be empty.
    FlatList<std::int32_t> signature;
    /// An integer q stands for (q - zero point) * scale. Several of each run along `quantized_axis`.
    FlatList<float> scales;
    FlatList<std::int64_t> zero_points;
    Index quantized_axis = 0;
    /// Empty unless it is a constant.
    std::string_view stored;

    ZANT_COLD ZANT_NOINLINE FileTensor(const FlatFile& file, const FlatTable& model, const FlatTable& table)
        : name{table.bytes(field::Tensor::name)},
          data_type{onnx_data_type(table.byte(field::Tensor::type))},
          signature{table.list(field::Tensor::shape_signature)} {
        const FlatList<std::int32_t> sizes = table.list(field::Tensor::shape);
        for (Index axis = 0; axis < sizes.size; ++axis) append_stored_axis(shape, sizes[axis]);
        checked_bytes(ElementType::int64, shape);

        const FlatTable quantization = table.table(field::Tensor::quantization);
        if (table.has(field::Tensor::sparsity) || quantization.byte(field::Quantization::details_type) != 0)
            fail("tensor ", in_quotes(name), " is sparse or quantized in blocks, which is not supported");
        scales = quantization.list<float>(field::Quantization::scale);
        zero_points = quantization.list<std::int64_t>(field::Quantization::zero_point);
        quantized_axis = quantization.number(field::Quantization::quantized_dimension);

        // Buffer 0 is the empty one.
        const auto position = table.number<std::uint32_t>(field::Tensor::buffer);
        const FlatTable buffer = position > 0 ? model.table(field::Model::buffers, position) : FlatTable{};
        stored = buffer.bytes(field::Buffer::data);
        // An offset above 1 says that the elements follow the FlatBuffer.
        if (const auto offset = buffer.number<std::uint64_t>(field::Buffer::offset); offset > 1) {
            const auto size = buffer.number<std::uint64_t>(field::Buffer::size);
            if (offset > file.size || size > file.size - offset) fail_damaged("a tensor's elements lie outside it");
            stored = {reinterpret_cast<const char*>(file.bytes) + offset, static_cast<std::size_t>(size)};
        }
    }

    [[nodiscard]] Index rank() const { return shape.size(); }
    [[nodiscard]] bool is_constant() const { return !stored.empty() || shape.product() == 0; }
    [[nodiscard]] bool is(ElementType other) const { return data_type == static_cast<int>(other); }

    /// Constants of 16-bit floats are read as float32, and those of 4 bits as int8.
    [[nodiscard]] ZANT_COLD ZANT_NOINLINE ElementType type() const {
        if (is_element_type(data_type)) return static_cast<ElementType>(data_type);
        if (is_constant() && is_half(precision_of(data_type))) return ElementType::float32;
        if (is_constant() && precision_of(data_type) == Precision::int4) return ElementType::int8;
        fail("tensor ", in_quotes(name), " has the element type ", data_type_name(data_type),
             ", which is not supported");
    }

    /// Old files give some tensors of floats and of indices a scale, which means nothing.
    [[nodiscard]] ZANT_COLD bool has_scale() const {
        return scales.size > 0 && size_of(type()) <= 2 && !is(ElementType::boolean);
    }

    [[nodiscard]] ZANT_COLD ZANT_NOINLINE std::int64_t zero_point(Index position) const {
        const std::int64_t zero = zero_points.size > 0 ? zero_points[lesser(position, zero_points.size - 1)] : 0;
        const bool is_signed = type() == ElementType::int8 || type() == ElementType::int16;
        const std::int64_t count = std::int64_t{1} << 8 * size_of(type());
        const std::int64_t lowest = is_signed ? -count / 2 : 0;
        if (zero < lowest || zero >= lowest + count)
            fail("tensor ", in_quotes(name), " has the zero point ", zero, ", which is no value of ", type());
        return zero;
    }

    [[nodiscard]] ZANT_COLD ZANT_NOINLINE Tensor elements(const Limits& limits) const {
        const ElementType loaded = type();
        const StoredType form = stored_type(data_type);
        const Index bytes = stored_bytes(form, shape, limits);
        if (std::ssize(stored) < bytes)
            fail("tensor ", in_quotes(name), " of ", shape, " needs ", bytes, " bytes, but has ", stored.size());
        const Tensor tensor{loaded, shape};
        store_elements(form, stored.substr(0, bytes), std::endian::little, tensor.bytes().data());
        if (form.conversion == StoredType::Conversion::four_bits) spread_four_bits(tensor);
        return tensor;
    }
};

}  // namespace zant::inline ZANT_TARGET::detail::tflite
