// Activation functions. A NaN stays NaN through every one.
#pragma once

#include "operator.hpp"

namespace zant::inline ZANT_TARGET {

namespace detail {
/// A bound that is absent.
inline constexpr float unbounded = __builtin_huge_valf();
}  // namespace detail

/// y = x, held between min and max; max if min is the greater.
struct Clip {
    static constexpr std::string_view onnx_name = "Clip";
    static constexpr std::string_view attribute_names[]{"min", "max"};
    float min = -detail::unbounded;
    float max = detail::unbounded;

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return clamp(x, min, max);
    }

    [[nodiscard]] constexpr Clip in_registers() const { return *this; }

    /// Two clamps in a row are one: the second, applied to the bounds of the first.
    static constexpr Clip from(const auto& first, const auto& second) {
        const Clip inner = first.in_registers();
        const Clip outer = second.in_registers();
        const auto hold = [](float x, Clip bounds) {
            const float raised = x < bounds.min ? bounds.min : x;
            return raised > bounds.max ? bounds.max : raised;
        };
        return {hold(hold(inner.min, inner), outer), hold(inner.max, outer)};
    }
};

/// y = max(x, 0).
struct Relu {
    static constexpr std::string_view onnx_name = "Relu";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return at_least(x, 0);
    }

    static constexpr Clip in_registers() { return {0, detail::unbounded}; }
};

/// y = min(max(x, 0), 6).
struct Relu6 {
    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return clamp(x, 0, 6);
    }

    static constexpr Clip in_registers() { return {0, 6}; }
};

/// y = x where x >= 0, alpha * x elsewhere.
struct LeakyRelu {
    static constexpr std::string_view onnx_name = "LeakyRelu";
    static constexpr std::string_view attribute_names[]{"alpha"};
    float alpha = 0.01F;

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return select(x < 0, alpha * x, x);
    }
};

/// y = 1 / (1 + exp(-x)).
struct Sigmoid {
    static constexpr std::string_view onnx_name = "Sigmoid";
    static constexpr bool is_gate = true;

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return sigmoid(x);
    }
};

/// y = x * sigmoid(x).
struct Silu {
    static constexpr bool is_long = true;
    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return x * sigmoid(x);
    }

    static constexpr Silu in_registers() { return {}; }
};

/// y = x * sigmoid(alpha * x).
struct Swish {
    static constexpr std::string_view onnx_name = "Swish";
    static constexpr std::string_view attribute_names[]{"alpha"};
    float alpha = 1;

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return x * sigmoid(alpha * x);
    }
};

/// y = alpha * x + beta, held between 0 and 1.
struct HardSigmoid {
    static constexpr std::string_view onnx_name = "HardSigmoid";
    static constexpr std::string_view attribute_names[]{"alpha", "beta"};
    static constexpr bool is_gate = true;
    float alpha = 0.2F;
    float beta = 0.5F;

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return clamp(fma(x, alpha, beta), 0, 1);
    }
};

/// y = x * HardSigmoid(x).
struct HardGate {
    static constexpr bool is_long = true;
    float alpha = 0.2F;
    float beta = 0.5F;

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return x * HardSigmoid{alpha, beta}(x);
    }

    [[nodiscard]] constexpr HardGate in_registers() const { return *this; }
    static constexpr HardGate from(HardSigmoid gate, auto /*mul*/) { return {gate.alpha, gate.beta}; }
};

/// y = x * Relu6(x + 3) / 6.
struct HardSwish {
    static constexpr std::string_view onnx_name = "HardSwish";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return in_registers()(x);
    }

    static constexpr HardGate in_registers() { return {1.0F / 6, 0.5F}; }
};

struct Tanh {
    static constexpr std::string_view onnx_name = "Tanh";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return tanh(x);
    }
};

/// y = x where x >= 0, alpha * (exp(x) - 1) elsewhere.
struct Elu {
    static constexpr std::string_view onnx_name = "Elu";
    static constexpr std::string_view attribute_names[]{"alpha"};
    float alpha = 1;

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return select(x < 0, alpha * expm1(x), x);
    }
};

/// y = gamma * Elu(x).
struct Selu {
    static constexpr std::string_view onnx_name = "Selu";
    static constexpr std::string_view attribute_names[]{"alpha", "gamma"};
    float alpha = 1.67326319F;
    float gamma = 1.05070102F;

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return gamma * Elu{alpha}(x);
    }
};

/// y = log(1 + exp(x)).
struct Softplus {
    static constexpr std::string_view onnx_name = "Softplus";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return at_least(x, 0) + log1p(exp(-abs(x)));
    }
};

/// y = x * tanh(Softplus(x)).
struct Mish {
    static constexpr std::string_view onnx_name = "Mish";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        // With e = exp(x), the tanh is n / (n + 2) for n = e (e + 2). Beyond 20 that is 1, and n would overflow.
        const B e = exp(at_most(x, 20));
        const B n = e * (e + 2);
        return x * (n / (n + 2));
    }
};

/// y = x * (1 + erf(x / sqrt 2)) / 2.
struct Gelu {
    static constexpr std::string_view onnx_name = "Gelu";

    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return x * fma(erf(x * 0.707106781F), 0.5F, 0.5F);
    }
};

/// Gelu with approximate="tanh": y = x * (1 + tanh(u)) / 2 = x * sigmoid(2 u), u = sqrt(2 / pi) (x + 0.044715 x^3).
struct GeluTanh {
    template <simd::Batch B>
    ZANT_INLINE B operator()(B x) const {
        return x * sigmoid(x * fma(x * x, 0.0713548163F, 1.59576912F));
    }
};

}  // namespace zant::inline ZANT_TARGET
