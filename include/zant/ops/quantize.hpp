// The conversions between real numbers and the integers that stand for them.
//
// Within a chain an integer is a float with a whole value. Only the tensors at its ends have an integer type.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <type_traits>

#include "../core/element.hpp"
#include "../core/message.hpp"
#include "../simd/float16.hpp"
#include "operator.hpp"

namespace zant::inline ZANT_TARGET {

namespace detail {

template <class T>
concept QuantizedElement = std::is_integral_v<T> && sizeof(T) <= 2 && !std::is_same_v<std::remove_const_t<T>, bool>;

/// Whether a type has 8 or 16 bits.
constexpr bool is_quantized(ElementType type) { return type >= ElementType::uint8 && type <= ElementType::int16; }
constexpr bool is_byte(ElementType type) { return type == ElementType::uint8 || type == ElementType::int8; }

constexpr float lowest_of(ElementType type) {
    return type == ElementType::int8 ? -128.0F : (type == ElementType::int16 ? -32768.0F : 0.0F);
}
constexpr float highest_of(ElementType type) { return lowest_of(type) + (is_byte(type) ? 255.0F : 65535.0F); }

/// Tests the bits, because -ffast-math would remove a comparison with NaN or infinity.
constexpr void check_scale(float scale, Fault& fault) {
    const std::uint32_t size = __builtin_bit_cast(std::uint32_t, scale) & 0x7FFFFFFFU;
    if (size == 0 || size >= 0x7F800000U) fault.report("a scale is ", scale, ", but must be finite and not zero");
}

/// y = x, where one of the two is a tensor of float16. The tail converts it as it reads or writes.
struct CastFloat16 {
    static constexpr std::string_view label = "Cast";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return x;
    }
};

/// y = the float16 nearest to x, as a float32.
struct RoundToFloat16 {
    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return from_float16(to_float16(x));
    }
};

}  // namespace detail

/// y = (x - zero_point) * scale.
struct DequantizeLinear {
    float scale = 1;
    float zero_point = 0;

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return detail::opaque(x - zero_point) * scale;
    }
};

/// y = round(x / scale) + zero_point, held between min and max. Halves go to the even neighbour.
struct QuantizeLinear {
    float scale = 1;
    float zero_point = 0;
    float min = 0;
    float max = 255;

    constexpr QuantizeLinear() = default;

    /// As in ONNX, the zero point's type is the result's, and the default is uint8.
    template <detail::QuantizedElement T = std::uint8_t>
    constexpr explicit QuantizeLinear(float step, T zero = 0)
        : QuantizeLinear{step, static_cast<float>(zero), detail::lowest_of(detail::element_type_of<T>()),
                         detail::highest_of(detail::element_type_of<T>())} {}

    constexpr QuantizeLinear(float step, float zero, float lowest, float highest)
        : scale{step}, zero_point{zero}, min{lowest}, max{highest} {}

    /// The narrowest type that holds its range, if one of 8 or 16 bits does.
    [[nodiscard]] constexpr std::optional<ElementType> result_type() const {
        for (const ElementType type :
             {ElementType::uint8, ElementType::int8, ElementType::uint16, ElementType::int16}) {
            if (min >= detail::lowest_of(type) && max <= detail::highest_of(type)) return type;
        }
        return std::nullopt;
    }

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        // Where the scale arrives at run time, an earlier operator has divided by it.
        const B steps = detail::opaque(clamp(scale == 1 ? x : x / scale, min - zero_point, max - zero_point));
        return detail::opaque(detail::opaque(steps + detail::integer_rounder) - (detail::integer_rounder - zero_point));
    }
};

/// A convolution or a product that reads the integers behind its input. `DequantizeLinear, Op` is rewritten to it.
template <class Op>
struct OnIntegers {
    static constexpr Index anchor_operands = 1;
    static constexpr bool reads_integers = true;
    static constexpr std::string_view label = Op::onnx_name == "Conv" ? "IntegerConv" : "IntegerMatMul";

    DequantizeLinear input{};
    Op op{};

    static constexpr OnIntegers from(const DequantizeLinear& first, const Op& second) { return {first, second}; }
};

}  // namespace zant::inline ZANT_TARGET
