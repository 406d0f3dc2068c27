// The products of a stream. A frame's terms are added in the same order alone as in a group, so that the split of a
// signal into blocks changes no bit of the result.
#pragma once

#include "frames.hpp"

namespace zant::inline ZANT_TARGET::detail::network {

/// A register tile. Each result has `Turns` partial sums, so that a single frame does not wait on one chain of them.
template <Index Rows, Index Vectors, Index Turns>
class Sums {
public:
    /// Every row starts from `start(vector)`.
    template <class Start>
    ZANT_INLINE explicit Sums(Start start) {
        ZANT_UNROLL
        for (Index i = 0; i < Turns * Rows * Vectors; ++i) parts_[i] = i < Rows * Vectors ? start(i % Vectors) : 0;
    }

    /// Adds the rows of `x`, of `Depth` channels, times `Depth` rows of `Vectors` vectors.
    template <Index Depth, Index Stride = row_floats(Depth)>
    ZANT_INLINE void add(const float* x, const float* weights) {
        constexpr Index step = Turns * greater(8 / (Turns * Vectors), 1);
        ZANT_NO_UNROLL
        for (Index k = 0; k + step <= Depth; k += step, x += step, weights += step * Vectors * lanes)
            add_terms<step, Stride>(x, weights);
        add_terms<Depth % step, Stride>(x, weights);
    }

    [[nodiscard]] ZANT_INLINE Floats total(Index row, Index vector) const {
        const auto part = [&](Index turn) ZANT_LAMBDA_INLINE { return parts_[(turn * Rows + row) * Vectors + vector]; };
        static_assert(Turns == 1 || Turns == 2 || Turns == 4);
        if constexpr (Turns == 4) return (part(0) + part(1)) + (part(2) + part(3));
        return Turns == 2 ? part(0) + part(1) : part(0);
    }

private:
    template <Index Count, Index Stride>
    ZANT_INLINE void add_terms([[maybe_unused]] const float* x, [[maybe_unused]] const float* weights) {
        ZANT_UNROLL
        for (Index k = 0; k < Count; ++k) {
            ZANT_UNROLL
            for (Index i = 0; i < Rows * Vectors; ++i) {
                Floats& sum = parts_[k % Turns * Rows * Vectors + i];
                sum = fma(load_one(x + i / Vectors * Stride + k), load(weights + (k * Vectors + i % Vectors) * lanes),
                          sum);
            }
        }
    }

    Floats parts_[Turns * Rows * Vectors];
};

/// How many partial sums give `vectors` results about `chains` chains. Without vectors, registers are scarcer than
/// time.
constexpr Index turns_for(Index vectors, Index depth, Index chains) {
    const Index wanted = lanes == 1 ? 1 : lesser(ceil_div(chains, vectors), depth / 2);
    return wanted >= 4 ? 4 : (wanted >= 2 ? 2 : 1);
}

/// The size of the fewest equal parts of `count` that are no larger than `most`.
constexpr Index even_part(Index count, Index most) { return ceil_div(count, ceil_div(count, most)); }

/// Calls `function.template operator()<Rows>(first)` for groups of frames, and then for single ones.
template <class Function>
ZANT_INLINE void for_each_group(Index frames, Function function) {
    Index first = 0;
    ZANT_NO_UNROLL
    for (; first + frames_together <= frames; first += frames_together)
        function.template operator()<frames_together>(first);
    ZANT_NO_UNROLL
    for (; first < frames; ++first) function.template operator()<1>(first);
}

/// A bias, and weights from `Taps` rows of `Depth` channels to `Columns`. They are packed in strips as wide as a tile.
template <Index Taps, Index Depth, Index Columns>
struct FrameMatrix {
    static constexpr Index vectors = even_part(ceil_div(Columns, lanes), registers >= 32 ? 3 : 2);
    static constexpr Index width = vectors * lanes;
    static constexpr Index strip_floats = (1 + Taps * Depth) * width;
    static constexpr Index floats = ceil_div(Columns, width) * strip_floats;

    /// From `bias(column)` and `weight(tap, channel, column)`.
    static constexpr void pack(float* to, auto bias, auto weight) {
        for (Index first = 0; first < Columns; first += width) {
            for (Index n = first; n < first + width; ++n) *to++ = n < Columns ? bias(n) : 0;
            for (Index k = 0; k < Taps * Depth; ++k) {
                for (Index n = first; n < first + width; ++n) *to++ = n < Columns ? weight(k / Depth, k % Depth, n) : 0;
            }
        }
    }

    /// Multiplies `Rows` frames, whose taps begin at `rows_of(tap)`, and calls `finish(sum, row, column)`.
    template <Index Rows, Index Stride = row_floats(Depth)>
    ZANT_INLINE static void multiply(const float* packed, auto rows_of, auto finish) {
        ZANT_NO_UNROLL
        for (Index first = 0; first < Columns; first += width, packed += strip_floats) {
            Sums<Rows, vectors, turns_for(vectors, Depth, 4)> sums{
                [&](Index v) ZANT_LAMBDA_INLINE { return load(packed + v * lanes); }};
            ZANT_NO_UNROLL
            for (Index tap = 0; tap < Taps; ++tap)
                sums.template add<Depth, Stride>(rows_of(tap), packed + (1 + tap * Depth) * width);
            ZANT_UNROLL
            for (Index i = 0; i < Rows * vectors; ++i) {
                const Index column = first + i % vectors * lanes;
                if (row_floats(Columns) % width == 0 || column < Columns)
                    finish(sums.total(i / vectors, i % vectors), i / vectors, column);
            }
        }
    }
};

}  // namespace zant::inline ZANT_TARGET::detail::network
