// Arithmetic on two or three operands, which broadcast as in ONNX.
#pragma once

#include "operator.hpp"

namespace zant::inline ZANT_TARGET {

struct Add {
    static constexpr std::string_view onnx_name = "Add";
    static constexpr bool commutes = true;

    template <simd::Batch B>
    ZANT_INLINE B operator()(B a, B b) const {
        return a + b;
    }
};

struct Sub {
    static constexpr std::string_view onnx_name = "Sub";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B a, B b) const {
        return a - b;
    }
};

struct Mul {
    static constexpr std::string_view onnx_name = "Mul";
    static constexpr bool commutes = true;

    template <simd::Batch B>
    ZANT_INLINE B operator()(B a, B b) const {
        return a * b;
    }
};

struct Div {
    static constexpr std::string_view onnx_name = "Div";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B a, B b) const {
        return a / b;
    }
};

struct Pow {
    static constexpr std::string_view onnx_name = "Pow";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B a, B b) const {
        return pow(a, b);
    }
};

/// The remainder with the sign of `a`: ONNX's Mod with fmod = 1, the only one that it defines on floats.
struct Mod {
    static constexpr std::string_view onnx_name = "Mod";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B a, B b) const {
        return detail::lane_by_lane(a, b, [](float x, float y) { return __builtin_fmodf(x, y); });
    }
};

/// NaN if either operand is.
struct Max {
    static constexpr std::string_view onnx_name = "Max";
    static constexpr bool commutes = true;

    template <simd::Batch B>
    ZANT_INLINE B operator()(B a, B b) const {
        return maximum(a, b);
    }
};

/// NaN if either operand is.
struct Min {
    static constexpr std::string_view onnx_name = "Min";
    static constexpr bool commutes = true;

    template <simd::Batch B>
    ZANT_INLINE B operator()(B a, B b) const {
        return minimum(a, b);
    }
};

/// ONNX's Sum, for exactly two operands.
struct Sum : Add {
    static constexpr std::string_view onnx_name = "Sum";
};

/// ONNX's Mean, for exactly two operands.
struct Mean {
    static constexpr std::string_view onnx_name = "Mean";
    static constexpr bool commutes = true;

    template <simd::Batch B>
    ZANT_INLINE B operator()(B a, B b) const {
        return (a + b) * 0.5F;
    }
};

/// y = x where x >= 0, slope * x elsewhere.
struct PRelu {
    static constexpr std::string_view onnx_name = "PRelu";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x, B slope) const {
        return select(x < 0, slope * x, x);
    }
};

/// `yes` where the condition, a float, is not 0, and `no` elsewhere.
struct Where {
    static constexpr std::string_view onnx_name = "Where";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B condition, B yes, B no) const {
        return select(condition == 0, no, yes);
    }
};

/// y = x * scale + shift: a BatchNormalization, or the learned part of any normalization.
struct MulAdd {
    template <simd::Batch B>
    ZANT_INLINE B operator()(B x, B scale, B shift) const {
        return fma(x, scale, shift);
    }
};

}  // namespace zant::inline ZANT_TARGET
