// The matrix products of a stream. A frame's terms are added in the same order whether it is multiplied alone or in a
// group, so the way in which a signal is split into blocks changes no bit of the result.
//
//     for each panel of output channels:       packed weights: [panel][bias, then each tap and input channel][width]
//       start a register tile of frames x width from the bias
//       for each tap, and each input channel:
//         tile += the frames' values of that channel * one row of the panel
//       hand each vector of the tile to `finish`
#pragma once

#include "frames.hpp"

namespace zant::inline ZANT_TARGET::detail::network {

/// A register tile of `Rows` x `Vectors` sums. Each sum is split over `Accumulators` registers, which take the terms in
/// turn, so that even a single frame has enough independent multiply-adds to hide their latency.
template <Index Rows, Index Vectors, Index Accumulators>
class Sums {
public:
    /// Every row starts from `start(vector)`.
    template <class Start>
    ZANT_INLINE explicit Sums(Start start) {
        ZANT_UNROLL
        for (Index i = 0; i < Accumulators * Rows * Vectors; ++i)
            parts_[i] = i < Rows * Vectors ? start(i % Vectors) : 0;
    }

    /// Adds the product of `x`, which is `Rows` x `Depth`, and `weights`, which is `Depth` rows of `Vectors` vectors.
    template <Index Depth, Index Stride = row_floats(Depth)>
    ZANT_INLINE void add(const float* x, const float* weights) {
        // The loop is unrolled to about this many multiply-adds for each row, which hides its own overhead.
        constexpr Index unrolled = 8;
        constexpr Index step = Accumulators * greater(unrolled / (Accumulators * Vectors), 1);
        ZANT_NO_UNROLL
        for (Index k = 0; k + step <= Depth; k += step, x += step, weights += step * Vectors * lanes)
            add_terms<step, Stride>(x, weights);
        add_terms<Depth % step, Stride>(x, weights);
    }

    [[nodiscard]] ZANT_INLINE Floats total(Index row, Index vector) const {
        const auto part = [&](Index turn) ZANT_LAMBDA_INLINE { return parts_[(turn * Rows + row) * Vectors + vector]; };
        static_assert(Accumulators == 1 || Accumulators == 2 || Accumulators == 4);
        if constexpr (Accumulators == 4) return (part(0) + part(1)) + (part(2) + part(3));
        return Accumulators == 2 ? part(0) + part(1) : part(0);
    }

private:
    template <Index Count, Index Stride>
    ZANT_INLINE void add_terms([[maybe_unused]] const float* x, [[maybe_unused]] const float* weights) {
        ZANT_UNROLL
        for (Index k = 0; k < Count; ++k) {
            ZANT_UNROLL
            for (Index i = 0; i < Rows * Vectors; ++i) {
                Floats& sum = parts_[k % Accumulators * Rows * Vectors + i];
                sum = fma(load_one(x + i / Vectors * Stride + k), load(weights + (k * Vectors + i % Vectors) * lanes),
                          sum);
            }
        }
    }

    Floats parts_[Accumulators * Rows * Vectors];
};

/// How many accumulators each of `vectors` sums needs, so that a frame has about `chains` independent chains of
/// multiply-adds. Scalar targets get one, as they have few registers.
constexpr Index accumulators_for(Index vectors, Index depth, Index chains) {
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

/// A bias, and weights from `Taps` frames of `Depth` channels to `Columns` channels, packed in panels as wide as a
/// tile.
template <Index Taps, Index Depth, Index Columns>
struct FrameMatrix {
    /// The widest tile whose sums, with all their accumulators, fit in the registers for a whole group of frames.
    static constexpr Index most_vectors = registers >= 32 ? 3 : 2;
    /// The chains of multiply-adds for one frame. A group of frames has as many for each, which limits the number.
    static constexpr Index chains = 4;
    static constexpr Index vectors = even_part(ceil_div(Columns, lanes), most_vectors);
    static constexpr Index width = vectors * lanes;
    static constexpr Index panel_floats = (1 + Taps * Depth) * width;
    static constexpr Index floats = ceil_div(Columns, width) * panel_floats;

    /// Packs the values of `bias(column)` and `weight(tap, channel, column)`. The last panel is padded with zeros.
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
        for (Index first = 0; first < Columns; first += width, packed += panel_floats) {
            Sums<Rows, vectors, accumulators_for(vectors, Depth, chains)> sums{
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
