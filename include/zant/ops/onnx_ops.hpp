// The elementwise operators in `zant::onnx_ops`.
//
// Programs write `using namespace zant` beside their own `Softsign` or `Tan`, so no operator can be added to `zant`
// itself. The namespace is not called `ops`, since those programs may well keep their operators in one of that name.
#pragma once

#include "../simd/trigonometry.hpp"
#include "operator.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Above 0 for NaN, 0 for an infinity, and below 0 for the rest. It reads the bits, and so survives -ffast-math.
ZANT_INLINE Floats beyond_infinity(Floats x) {
    return Floats::from(native::to_floats(bits_of(opaque(abs(x))) - bits_of(infinity())));
}

}  // namespace zant::inline ZANT_TARGET::detail

namespace zant::inline ZANT_TARGET::onnx_ops {

struct Tan {
    static constexpr std::string_view onnx_name = "Tan";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return detail::tangent(x);
    }
};

struct Asin {
    static constexpr std::string_view onnx_name = "Asin";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return detail::arcsine(x, false);
    }
};

struct Acos {
    static constexpr std::string_view onnx_name = "Acos";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return detail::arcsine(x, true);
    }
};

struct Atan {
    static constexpr std::string_view onnx_name = "Atan";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return detail::arctangent(x);
    }
};

struct Sinh {
    static constexpr std::string_view onnx_name = "Sinh";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return detail::hyperbolic_sine(x);
    }
};

struct Cosh {
    static constexpr std::string_view onnx_name = "Cosh";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return detail::hyperbolic_cosine(x);
    }
};

struct Asinh {
    static constexpr std::string_view onnx_name = "Asinh";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return detail::hyperbolic_arcsine(x);
    }
};

struct Acosh {
    static constexpr std::string_view onnx_name = "Acosh";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return detail::hyperbolic_arccosine(x);
    }
};

struct Atanh {
    static constexpr std::string_view onnx_name = "Atanh";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return detail::hyperbolic_arctangent(x);
    }
};

/// y = x / (1 + |x|).
struct Softsign {
    static constexpr std::string_view onnx_name = "Softsign";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return x / (1 + abs(x));
    }
};

/// y = x where x >= 0, alpha * (exp(x / alpha) - 1) elsewhere.
struct Celu {
    static constexpr std::string_view onnx_name = "Celu";
    static constexpr std::string_view attribute_names[]{"alpha"};
    float alpha = 1;

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return select(x < 0, alpha * expm1(x / alpha), x);
    }
};

/// y = x where x > alpha, 0 elsewhere.
struct ThresholdedRelu {
    static constexpr std::string_view onnx_name = "ThresholdedRelu";
    static constexpr std::string_view attribute_names[]{"alpha"};
    float alpha = 1;

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return select(x > alpha, x, 0);
    }
};

/// y = x + bias where x < -lambd, x - bias where x > lambd, 0 elsewhere.
struct Shrink {
    static constexpr std::string_view onnx_name = "Shrink";
    static constexpr std::string_view attribute_names[]{"bias", "lambd"};
    float bias = 0;
    float lambd = 0.5F;

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return select(x < -lambd, x + bias, select(x > lambd, x - bias, 0));
    }
};

// These three give 1 or 0, as the operators of logic.hpp do.

struct IsNaN {
    static constexpr std::string_view onnx_name = "IsNaN";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return select(detail::beyond_infinity(x) > 0, 1, 0);
    }
};

/// Each attribute is 1 or 0.
struct IsInf {
    static constexpr std::string_view onnx_name = "IsInf";
    static constexpr std::string_view attribute_names[]{"detect_negative", "detect_positive"};
    float detect_negative = 1;
    float detect_positive = 1;

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return select(detail::beyond_infinity(x) == 0, select(x < 0, detect_negative, detect_positive), 0);
    }
};

struct Xor {
    static constexpr std::string_view onnx_name = "Xor";
    static constexpr bool commutes = true;

    template <simd::Batch B>
    ZANT_INLINE B operator()(B a, B b) const {
        return select(a == 0, select(b == 0, 0, 1), select(b == 0, 1, 0));
    }
};

}  // namespace zant::inline ZANT_TARGET::onnx_ops
