// The element types that files store, and their conversion to the types that tensors hold.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <string>
#include <string_view>

#include "../graph/data_types.hpp"
#include "../graph/limits.hpp"
#include "../graph/tensor.hpp"

namespace zant::inline ZANT_TARGET::detail {

struct StoredType {
    enum class Conversion : std::uint8_t { none, boolean, float16, bfloat16, float64, wide_unsigned, four_bits };

    /// Bytes per element in the file; with `four_bits`, per two elements.
    Index size = 0;
    ElementType loaded = ElementType::float32;
    Conversion conversion = Conversion::none;

    /// Whether a tensor holds this very type.
    [[nodiscard]] bool is_native() const { return conversion == Conversion::none || conversion == Conversion::boolean; }
};

/// Looks up a TensorProto.DataType, and declines those that no tensor can hold.
ZANT_COLD inline StoredType stored_type(std::int64_t code) {
    using Conversion = StoredType::Conversion;
    const std::string name = data_type_name(code);
    if (name == "bool") return {1, ElementType::boolean, Conversion::boolean};
    if (is_element_type(code)) return {size_of(static_cast<ElementType>(code)), static_cast<ElementType>(code)};
    if (name == "float16") return {2, ElementType::float32, Conversion::float16};
    if (name == "bfloat16") return {2, ElementType::float32, Conversion::bfloat16};
    if (name == "uint4") return {1, ElementType::uint8, Conversion::four_bits};
    if (name == "int4") return {1, ElementType::int8, Conversion::four_bits};
    if (name == "float64") return {8, ElementType::float32, Conversion::float64};
    if (name == "uint32") return {4, ElementType::int64, Conversion::wide_unsigned};
    if (name == "uint64") return {8, ElementType::int64, Conversion::wide_unsigned};
    fail_data_type(code);
}

/// Adds an axis whose size comes from a file.
ZANT_COLD inline void append_stored_axis(Shape& shape, std::int64_t size) {
    if (shape.size() == max_rank) fail("the shape has more than ", max_rank, " axes; ZANT_MAX_RANK raises the limit");
    shape.push_back(static_cast<Index>(size));
    if (shape.back() != size) fail("the size ", size, " is too large to address");
}

/// The bytes that a file needs for this tensor. Declines a tensor that is past the limits.
ZANT_COLD inline Index stored_bytes(const StoredType& type, const Shape& shape, const Limits& limits) {
    const Index bytes = checked_bytes(type.loaded, shape);
    if (bytes > limits.memory_bytes) {
        fail("the shape ", shape, " needs ", bytes, " bytes, but Limits::memory_bytes is ", limits.memory_bytes);
    }
    if (type.conversion == StoredType::Conversion::four_bits) return ceil_div(bytes, 2);
    Index stored = 0;
    if (__builtin_mul_overflow(shape.product(), type.size, &stored))
        fail("the shape ", shape, " is too large to address");
    return stored;
}

/// The bits of the float32 that equals a float16.
inline std::uint32_t widened_float16(std::uint32_t half) {
    const std::uint32_t sign = (half & 0x8000U) << 16U;
    const std::uint32_t exponent = (half >> 10U) & 0x1FU;
    const std::uint32_t fraction = half & 0x3FFU;
    if (exponent == 0) return sign | std::bit_cast<std::uint32_t>(static_cast<float>(fraction) * 0x1p-24F);
    return sign | ((exponent == 0x1F ? 0xFFU : exponent + 127 - 15) << 23U) | (fraction << 13U);
}

/// Converts one stored element, given as the low bits of `bits`, and writes it to `elements[position]`.
inline void store_element(const StoredType& type, std::uint64_t bits, std::byte* elements, Index position) {
    switch (type.conversion) {
        using enum StoredType::Conversion;
        case four_bits:
        case none: break;
        case boolean: bits = bits != 0 ? 1 : 0; break;
        case float16: bits = widened_float16(static_cast<std::uint16_t>(bits)); break;
        case bfloat16: bits <<= 16U; break;
        case float64: bits = std::bit_cast<std::uint32_t>(static_cast<float>(std::bit_cast<double>(bits))); break;
        case wide_unsigned:
            if (bits > INT64_MAX) fail("the uint64 value ", std::to_string(bits), " does not fit in int64");
    }
    const auto store = [&](auto value) { std::memcpy(elements + (position * sizeof value), &value, sizeof value); };
    switch (size_of(type.loaded)) {
        case 1: store(static_cast<std::uint8_t>(bits)); break;
        case 2: store(static_cast<std::uint16_t>(bits)); break;
        case 4: store(static_cast<std::uint32_t>(bits)); break;
        default: store(bits);
    }
}

/// Gives each 4-bit element a byte. They arrive at the tensor's start, two in a byte with the first in the low bits.
ZANT_COLD inline void spread_four_bits(const Tensor& tensor) {
    auto* const bytes = static_cast<std::uint8_t*>(tensor.data());
    const unsigned sign = tensor.type() == ElementType::int8 ? 8 : 0;
    for (Index i = tensor.size() - 1; i >= 0; --i)
        bytes[i] = static_cast<std::uint8_t>(((unsigned{bytes[i / 2]} >> (i % 2 * 4) & 0xFU) ^ sign) - sign);
}

inline std::uint64_t load_bits(std::string_view bytes, std::endian order) {
    const Index size = std::ssize(bytes);
    std::uint64_t bits = 0;
    for (Index i = 0; i < size; ++i) {
        bits = (bits << 8U) | static_cast<std::uint8_t>(bytes[order == std::endian::big ? i : size - 1 - i]);
    }
    return bits;
}

/// Converts consecutive stored elements, and writes them from `elements[first]` on.
ZANT_NOINLINE inline void store_elements(const StoredType& type, std::string_view stored, std::endian order,
                                         std::byte* elements, Index first = 0) {
    if (stored.empty()) return;
    using enum StoredType::Conversion;
    if ((type.conversion == none && order == std::endian::native) || type.conversion == four_bits) {
        std::memcpy(elements + (first * type.size), stored.data(), stored.size());
        return;
    }
    const Index count = std::ssize(stored) / type.size;
    for (Index i = 0; i < count; ++i) {
        store_element(type, load_bits(stored.substr(i * type.size, type.size), order), elements, first + i);
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
