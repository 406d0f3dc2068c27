// Comparisons and logic within a chain of floats. They give 1 or 0, and take all but 0 for true, as `Where` does.
//
// In ONNX they give bool, so they do not belong in the walker's vocabulary.
#pragma once

#include "operator.hpp"

namespace zant::inline ZANT_TARGET {

struct Equal {
    static constexpr std::string_view onnx_name = "Equal";
    static constexpr bool commutes = true;

    template <simd::Batch B>
    ZANT_INLINE B operator()(B a, B b) const {
        return select(a == b, 1, 0);
    }
};

struct Greater {
    static constexpr std::string_view onnx_name = "Greater";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B a, B b) const {
        return select(a > b, 1, 0);
    }
};

struct GreaterOrEqual {
    static constexpr std::string_view onnx_name = "GreaterOrEqual";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B a, B b) const {
        return select(a >= b, 1, 0);
    }
};

struct Less {
    static constexpr std::string_view onnx_name = "Less";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B a, B b) const {
        return select(a < b, 1, 0);
    }
};

struct LessOrEqual {
    static constexpr std::string_view onnx_name = "LessOrEqual";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B a, B b) const {
        return select(a <= b, 1, 0);
    }
};

struct Not {
    static constexpr std::string_view onnx_name = "Not";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return select(x == 0, 1, 0);
    }
};

struct And {
    static constexpr std::string_view onnx_name = "And";
    static constexpr bool commutes = true;

    template <simd::Batch B>
    ZANT_INLINE B operator()(B a, B b) const {
        return select((a == 0) | (b == 0), 0, 1);
    }
};

struct Or {
    static constexpr std::string_view onnx_name = "Or";
    static constexpr bool commutes = true;

    template <simd::Batch B>
    ZANT_INLINE B operator()(B a, B b) const {
        return select((a == 0) & (b == 0), 0, 1);
    }
};

}  // namespace zant::inline ZANT_TARGET
