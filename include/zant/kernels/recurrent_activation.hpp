// The activations that ONNX lets a recurrent cell choose from.
#pragma once

#include <cstdint>

#include "../simd/math.hpp"

namespace zant::inline ZANT_TARGET::detail {

struct CellActivation {
    enum class Kind : std::uint8_t {
        sigmoid,
        tanh,
        relu,
        softsign,
        softplus,
        leaky_relu,
        thresholded_relu,
        elu,
        affine,
        scaled_tanh,
        hard_sigmoid,
    };

    Kind kind = Kind::sigmoid;
    float alpha = 0;
    float beta = 0;
    /// If positive, the argument is first held between -clip and clip.
    float clip = 0;

    // A gate is usually a sigmoid, and any other value a tanh. That function is inlined, and the others take a call.
    [[nodiscard]] ZANT_INLINE Floats as_gate(Floats x) const { return is(Kind::sigmoid) ? sigmoid(x) : general(x); }
    [[nodiscard]] ZANT_INLINE Floats as_value(Floats x) const { return is(Kind::tanh) ? tanh(x) : general(x); }

    [[nodiscard]] ZANT_INLINE bool is(Kind usual) const {
        return __builtin_expect(static_cast<long>(kind == usual && clip <= 0), 1) != 0;
    }

    [[nodiscard]] ZANT_NOINLINE Floats general(Floats x) const {
        if (clip > 0) x = clamp(x, -clip, clip);
        switch (kind) {
            case Kind::sigmoid: return sigmoid(x);
            case Kind::tanh: return tanh(x);
            case Kind::relu: return at_least(x, 0);
            case Kind::softsign: return x / (1 + abs(x));
            case Kind::softplus: return at_least(x, 0) + log1p(exp(-abs(x)));
            case Kind::leaky_relu: return select(x < 0, alpha * x, x);
            case Kind::thresholded_relu: return select(x < alpha, 0, x);
            case Kind::elu: return select(x < 0, alpha * expm1(x), x);
            case Kind::affine: return fma(x, alpha, beta);
            case Kind::scaled_tanh: return alpha * tanh(beta * x);
            case Kind::hard_sigmoid: break;
        }
        return clamp(fma(x, alpha, beta), 0, 1);
    }
};
ZANT_FIELDS(CellActivation, kind, alpha, beta, clip)

}  // namespace zant::inline ZANT_TARGET::detail
