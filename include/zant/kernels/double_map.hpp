// Elementwise work in float64, and rounding to the 16-bit float types. Models compute sizes, tables and thresholds this
// way, so the loop is a plain scalar one.
#pragma once

#include "typed_map.hpp"

namespace zant::inline ZANT_TARGET::detail {

enum class DoubleFunction : std::uint8_t {
    none,
    to_float16,
    to_bfloat16,
    /// An int64 that sorts as the number does, with NaN above all others.
    sort_key,
    abs,
    sign,
    floor,
    ceil,
    round,
    sqrt,
    reciprocal,
    exp,
    log,
    erf,
    sin,
    cos,
    tanh,
    sigmoid,
};

/// The nearest number of a format with `steps` values between two powers of two. Halves go to the even neighbour.
inline double rounded_to_format(double x, double steps, double least_normal, double largest) {
    const auto power = std::bit_cast<double>(std::bit_cast<std::uint64_t>(x) & std::uint64_t{0x7FF} << 52U);
    const double unit = (power < least_normal ? least_normal : (power > largest ? 0x1p128 : power)) / steps;
    const double nearest = __builtin_nearbyint(x / unit) * unit;
    return __builtin_fabs(nearest) > largest ? __builtin_copysign(__builtin_huge_val(), x) : nearest;
}

/// y = function(operation(a, b, c)). The grid's tensors are y and the operands, and each may have any type.
struct DoubleMapKernel {
    Elements elements;
    Operation operation = Operation::identity;
    DoubleFunction function = DoubleFunction::none;
    ElementType types[4]{};
    Index tensors = 0;

    [[nodiscard]] constexpr Index items() const { return elements.items(); }
    [[nodiscard]] static constexpr Index scratch_floats() { return 0; }
    [[nodiscard]] static constexpr double flops() { return 0; }

    void run(const Call& call, Range items) const {
        for_each_block(*call.epilogue.grid, elements.of(items), [&](const Block& block) {
            RawRect rects[4]{};
            for (Index t = 0; t < tensors; ++t) rects[t] = raw_rect(call.epilogue, t, size_of(types[t]), block);
            for (Index row = 0; row < block.rows; ++row) {
                for (Index column = 0; column < block.columns; ++column) {
                    double x[4]{};
                    for (Index t = 1; t < tensors; ++t)
                        x[t] = read(types[t], rects[t].data, rects[t].position(row, column));
                    write(rects[0].data, rects[0].position(row, column), apply(combine(x[1], x[2], x[3])));
                }
            }
        });
    }

    static double read(ElementType type, const std::byte* from, Index position) {
        if (type == float64_type) return load_as<double>(from, position);
        if (type == ElementType::float32) return load_as<float>(from, position);
        return static_cast<double>(load_integer(type, from, position));
    }

    /// Converts to an integer as a Cast of float32 does.
    void write(std::byte* to, Index position, double y) const {
        if (function == DoubleFunction::sort_key) {
            const auto size = std::bit_cast<std::int64_t>(y) & INT64_MAX;
            store_as(to, position, y < 0 ? -size : size);
        } else if (types[0] == float64_type) {
            store_as(to, position, y);
        } else if (types[0] == ElementType::float32) {
            store_as(to, position, static_cast<float>(y));
        } else if (types[0] == ElementType::boolean) {
            store_as(to, position, y != 0);
        } else {
            const std::int64_t whole = truncated_to_int64(y);
            const std::int64_t held = whole < INT32_MIN ? INT32_MIN : (whole > INT32_MAX ? INT32_MAX : whole);
            store_integer(types[0], to, position, types[0] == ElementType::int64 ? whole : held);
        }
    }

    [[nodiscard]] double combine(double a, double b, double c) const {
        switch (operation) {
            case Operation::identity: return a;
            case Operation::equal: return a == b ? 1 : 0;
            case Operation::less: return a < b ? 1 : 0;
            case Operation::less_or_equal: return a <= b ? 1 : 0;
            case Operation::add: return a + b;
            case Operation::subtract: return a - b;
            case Operation::multiply: return a * b;
            case Operation::maximum: return a < b || __builtin_isnan(b) != 0 ? b : a;
            case Operation::minimum: return b < a || __builtin_isnan(b) != 0 ? b : a;
            case Operation::select: return a != 0 ? b : c;
            case Operation::divide: return a / b;
            case Operation::remainder: return __builtin_fmod(a, b);
            default: return __builtin_pow(a, b);
        }
    }

    [[nodiscard]] double apply(double x) const {
        switch (function) {
            case DoubleFunction::to_float16: return rounded_to_format(x, 0x1p10, 0x1p-14, 0x1.FFCp15);
            case DoubleFunction::to_bfloat16: return rounded_to_format(x, 0x1p7, 0x1p-126, 0x1.FEp127);
            case DoubleFunction::abs: return __builtin_fabs(x);
            case DoubleFunction::sign: return x > 0 ? 1 : (x < 0 ? -1 : x);
            case DoubleFunction::floor: return __builtin_floor(x);
            case DoubleFunction::ceil: return __builtin_ceil(x);
            case DoubleFunction::round: return __builtin_nearbyint(x);
            case DoubleFunction::sqrt: return __builtin_sqrt(x);
            case DoubleFunction::reciprocal: return 1 / x;
            case DoubleFunction::exp: return __builtin_exp(x);
            case DoubleFunction::log: return __builtin_log(x);
            case DoubleFunction::erf: return __builtin_erf(x);
            case DoubleFunction::sin: return __builtin_sin(x);
            case DoubleFunction::cos: return __builtin_cos(x);
            case DoubleFunction::tanh: return __builtin_tanh(x);
            case DoubleFunction::sigmoid: return 1 / (1 + __builtin_exp(-x));
            default: return x;
        }
    }
};
ZANT_FIELDS(DoubleMapKernel, elements, operation, function, types, tensors)

}  // namespace zant::inline ZANT_TARGET::detail
