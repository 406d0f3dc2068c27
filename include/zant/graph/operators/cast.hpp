// Cast and CastLike.
#pragma once

#include <cmath>

#include "typed_map.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// A float type of ONNX that tensors hold as float32.
struct FloatFormat {
    std::int64_t code;
    const char* name;
    int digits;
    int highest_exponent;

    /// The nearest value that the format has.
    [[nodiscard]] ZANT_COLD float rounded(float x) const {
        if (!std::isfinite(x) || x == 0) return x;
        const int unit = std::max(std::ilogb(x), 1 - highest_exponent) - (digits - 1);
        const double nearest = std::ldexp(std::nearbyint(std::ldexp(static_cast<double>(x), -unit)), unit);
        return std::ilogb(nearest) > highest_exponent ? std::copysign(HUGE_VALF, x) : static_cast<float>(nearest);
    }
};

inline constexpr FloatFormat other_float_formats[]{
    {10, "float16", 11, 15}, {11, "float64", 53, 1023}, {16, "bfloat16", 8, 127}};

/// Converts to a TensorProto.DataType. Like a weight, a constant may have a float type that zant does not compute in.
ZANT_COLD inline ValueId cast_to_code(Builder& builder, ValueId x, std::int64_t code) {
    if (code == static_cast<int>(ElementType::boolean) ||
        (code >= static_cast<int>(ElementType::float32) && code <= static_cast<int>(ElementType::int64))) {
        return cast(builder, x, static_cast<ElementType>(code));
    }
    for (const FloatFormat& format : other_float_formats) {
        if (format.code != code) continue;
        const ValueId real = cast(builder, x, ElementType::float32);
        const Tensor exact = builder.graph()[real].constant;
        if (!exact) fail("only a constant can be cast to ", format.name, "; zant computes in float32");
        const Tensor result = builder.allocate(ElementType::float32, exact.shape());
        for (Index i = 0; i < exact.size(); ++i) result.values<float>()[i] = format.rounded(exact.values<float>()[i]);
        return builder.constant(result);
    }
    fail("the element type number ", code,
         " is not supported; zant computes with float32, bool, int8 to int64, uint8 and uint16");
}

inline constexpr OperatorEntry cast_operators[]{
    {"Cast", [](Import& in) { in.output(cast_to_code(in, in.input(0), in.integer("to"))); }},
    {"CastLike", [](Import& in) { in.output(cast(in, in.input(0), in.type(1))); }, 2},
};

}  // namespace zant::inline ZANT_TARGET::detail
