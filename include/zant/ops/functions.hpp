// Mathematical functions of one operand. simd/math.hpp states their errors.
#pragma once

#include "operator.hpp"

namespace zant::inline ZANT_TARGET {

struct Neg {
    static constexpr std::string_view onnx_name = "Neg";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return -x;
    }
};

struct Abs {
    static constexpr std::string_view onnx_name = "Abs";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return abs(x);
    }
};

/// y = -1, 0 or 1.
struct Sign {
    static constexpr std::string_view onnx_name = "Sign";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return select(x > 0, 1, select(x < 0, -1, x));
    }
};

struct Floor {
    static constexpr std::string_view onnx_name = "Floor";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return floor(x);
    }
};

struct Ceil {
    static constexpr std::string_view onnx_name = "Ceil";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return ceil(x);
    }
};

/// Halves go to the even neighbour.
struct Round {
    static constexpr std::string_view onnx_name = "Round";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return round(x);
    }
};

struct Square {
    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return x * x;
    }
};

struct Sqrt {
    static constexpr std::string_view onnx_name = "Sqrt";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return sqrt(x);
    }
};

struct Reciprocal {
    static constexpr std::string_view onnx_name = "Reciprocal";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return 1 / x;
    }
};

/// y = 1 / sqrt(x).
struct Rsqrt {
    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return rsqrt(x);
    }
};

struct Exp {
    static constexpr std::string_view onnx_name = "Exp";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return exp(x);
    }
};

struct Log {
    static constexpr std::string_view onnx_name = "Log";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return log(x);
    }
};

struct Erf {
    static constexpr std::string_view onnx_name = "Erf";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return erf(x);
    }
};

struct Sin {
    static constexpr std::string_view onnx_name = "Sin";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return sin(x);
    }
};

struct Cos {
    static constexpr std::string_view onnx_name = "Cos";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return cos(x);
    }
};

}  // namespace zant::inline ZANT_TARGET
