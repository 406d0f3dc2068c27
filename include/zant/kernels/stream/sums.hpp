// The register tile of a stream's products. A frame's terms are added in the same order whether it is multiplied alone
// or in a group, so the way in which a signal is split into blocks changes no bit of the result.
#pragma once

#include "frames.hpp"

namespace zant::inline ZANT_TARGET::detail::stream {

/// A register tile of `Rows` x `Vectors` sums. Each sum is split over `Accumulators` registers, which take the terms in
/// turn, so that even a single frame has enough independent multiply-adds to hide their latency.
template <Index Rows, Index Vectors, Index Accumulators>
class FrameSums {
public:
    /// Every row starts from `start(vector)`.
    template <class Start>
    ZANT_INLINE explicit FrameSums(Start start) {
        ZANT_UNROLL
        for (Index i = 0; i < Accumulators * Rows * Vectors; ++i)
            parts_[i] = i < Rows * Vectors ? start(i % Vectors) : 0;
    }

    /// Adds the product of `x`, which has `Rows` rows of `depth` floats, and of as many rows of `weights`. In each of
    /// those, a vector lies `offset(vector)` floats from the start.
    ZANT_INLINE void add(const float* x, Index x_stride, Index depth, const float* weights, Index weights_stride,
                         auto offset) {
        // The loop is unrolled to about this many multiply-adds for each row, which hides its own overhead.
        constexpr Index unrolled = 8;
        constexpr Index step = Accumulators * greater(unrolled / (Accumulators * Vectors), 1);
        const auto add_term = [&](Index k) ZANT_LAMBDA_INLINE {
            ZANT_UNROLL
            for (Index i = 0; i < Rows * Vectors; ++i) {
                Floats& sum = parts_[k % Accumulators * Rows * Vectors + i];
                sum = fma(load_one(x + i / Vectors * x_stride + k),
                          load(weights + k * weights_stride + offset(i % Vectors)), sum);
            }
        };
        ZANT_NO_UNROLL
        for (Index turns = depth / step; turns > 0; --turns, x += step, weights += step * weights_stride) {
            ZANT_UNROLL
            for (Index k = 0; k < step; ++k) add_term(k);
        }
        ZANT_UNROLL
        for (Index k = 0; k < step - 1; ++k) {
            if (k < depth % step) add_term(k);
        }
    }

    [[nodiscard]] ZANT_INLINE Floats total(Index row, Index vector) const {
        const auto part = [&](Index turn) ZANT_LAMBDA_INLINE { return parts_[(turn * Rows + row) * Vectors + vector]; };
        static_assert(Accumulators == 1 || Accumulators == 2 || Accumulators == 4);
        if constexpr (Accumulators == 4) return (part(0) + part(1)) + (part(2) + part(3));
        return Accumulators == 2 ? part(0) + part(1) : part(0);
    }

private:
    Floats parts_[Accumulators * Rows * Vectors];
};

/// How many accumulators each of `vectors` sums needs, so that a frame has about `chains` independent chains of
/// multiply-adds. Scalar targets get one, as they have few registers.
constexpr Index accumulators_for(Index vectors, Index chains) {
    const Index wanted = lanes == 1 ? 1 : ceil_div(chains, vectors);
    return wanted >= 4 ? 4 : (wanted >= 2 ? 2 : 1);
}

/// The size of the fewest equal parts of `count` that are no larger than `most`.
constexpr Index even_part(Index count, Index most) { return ceil_div(count, ceil_div(count, most)); }

}  // namespace zant::inline ZANT_TARGET::detail::stream
