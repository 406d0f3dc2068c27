// Reductions of float tensors, global pooling among them. Dense lines are folded into a vector each, and a square of
// those is transposed to combine their lanes. For lines that lie side by side:
//
//     for each 256 neighbouring lines:      one work item
//       for each band of 32 rows:
//         for each vector of lines:         fold the band, and combine it with the result so far
#pragma once

#include <cstdint>

#include "../simd/math.hpp"
#include "lines.hpp"

namespace zant::inline ZANT_TARGET::detail {

enum class Reduction : std::uint8_t { sum, mean, sum_of_squares, product, largest, smallest, norm };

struct ReduceKernel {
    /// How many neighbouring lines make one item.
    static constexpr Index width = 256;

    Lines lines;
    Reduction reduction = Reduction::sum;
    /// A dense line may continue in further segments, as a channel does through the images of a batch.
    Index segments = 1;
    Index segment_step = 0;

    [[nodiscard]] constexpr Index pieces() const { return ceil_div(lines.inner, width); }
    [[nodiscard]] constexpr Index items() const { return lines.outer * pieces(); }
    [[nodiscard]] static constexpr Index scratch_floats() { return 0; }
    [[nodiscard]] constexpr double flops() const { return 4 * lines.elements() * static_cast<double>(segments); }

    void run(const Call& call, Range items) const {
        switch (reduction) {
            case Reduction::sum:
            case Reduction::mean: reduce(call, items, 0, AsIs{}, Plus{}); break;
            case Reduction::norm:
            case Reduction::sum_of_squares: reduce(call, items, 0, [](Floats x) { return x * x; }, Plus{}); break;
            case Reduction::product: reduce(call, items, 1, AsIs{}, [](Floats a, Floats b) { return a * b; }); break;
            case Reduction::largest:
                reduce(call, items, -infinity(), AsIs{}, [](Floats a, Floats b) { return maximum(a, b); });
                break;
            case Reduction::smallest:
                reduce(call, items, infinity(), AsIs{}, [](Floats a, Floats b) { return minimum(a, b); });
                break;
        }
        const Range results{first_result(items.begin), first_result(items.end)};
        for (Index i = results.begin; reduction == Reduction::norm && i < results.end; i += lanes) {
            store_up_to(call.output() + i, sqrt(load_up_to(call.output() + i, results.end - i)), results.end - i);
        }
        finish_in_place(call.epilogue, results);
    }

    [[nodiscard]] Index first_result(Index item) const {
        return pieces() == 1 ? item * lines.inner : item / pieces() * lines.inner + item % pieces() * width;
    }

    template <class Term, class Combine>
    ZANT_INLINE void reduce(const Call& call, Range items, Floats neutral, Term term, Combine combine) const {
        // Bands of rows read memory in order, and keep the rounding of long sums small.
        // Rows that are a multiple of 1 KiB apart share a few sets of L1, which then holds only a few of them.
        const Index band = lines.step % 256 == 0 && lines.length > 64 && lines.length <= 4096 ? 8 : 32;
        const Floats divisor = reduction == Reduction::mean ? static_cast<float>(lines.length * segments) : 1.0F;
        // If the input is too large for the caches, each vector prefetches its part of the next band.
        constexpr Index cache_floats = (2 << 20) / float_bytes;
        const bool is_large = pieces() == 1 && lines.outer * lines.length * lines.inner > cache_floats;
        if (lines.lengthwise()) {
            const Lengthwise line{lines.length};
            for (Index item = items.begin; item < items.end; item += lanes) {
                const Index count = lesser(lanes, items.end - item);
                float partial[lanes * lanes];
                ZANT_UNROLL
                for (Index i = 0; i < lanes; ++i) store(partial + i * lanes, neutral);
                for (Index segment = 0; segment < segments; ++segment) {
                    const float* x = call.input(0) + item * lines.outer_step + segment * segment_step;
                    for (Index i = 0; i < count; ++i) {
                        const Floats sum = line.fold_vectors(x + i * lines.outer_step, neutral, term, combine);
                        store(partial + i * lanes, segment == 0 ? sum : combine(sum, load(partial + i * lanes)));
                    }
                }
                Floats sums[lanes];
                load_transposed(partial, lanes, sums);
                ZANT_UNROLL
                for (Index i = lanes - 1; i > 0; --i) sums[(i - 1) / 2] = combine(sums[(i - 1) / 2], sums[i]);
                store_up_to(call.output() + item, sums[0] / divisor, count);
            }
            return;
        }
        for (Index item = items.begin, joined = 1; item < items.end; item += joined) {
            // Neighbouring items are joined while their results fit in L1, since longer rows stream faster.
            constexpr Index most_joined = 8;
            joined = lesser(lesser(items.end - item, pieces() - item % pieces()), most_joined);
            float* y = call.output() + first_result(item);
            const Index first = item % pieces() * width;
            const Index count = lesser(joined * width, lines.inner - first);
            const float* x = call.input(0) + item / pieces() * lines.outer_step + first;
            for (Index row = 0; row == 0 || row < lines.length; row += band) {
                for (Index j = 0; j < count; j += lanes) {
                    if (lanes > 1 && is_large) {
                        const auto next =
                            reinterpret_cast<std::uintptr_t>(x) + ((row + band) * lines.step + j * band) * float_bytes;
                        for (Index i = 0; i < band * lanes; i += 16) prefetch(next + i * float_bytes);
                    }
                    const Crosswise line{lesser(band, lines.length - row), count - j};
                    Floats sum = line.fold(x + row * lines.step + j, lines.step, neutral, term, combine);
                    if (row > 0) sum = combine(sum, load_up_to(y + j, count - j));
                    store_up_to(y + j, row + band < lines.length ? sum : sum / divisor, count - j);
                }
            }
        }
    }
};
ZANT_FIELDS(ReduceKernel, lines, reduction, segments, segment_step)

}  // namespace zant::inline ZANT_TARGET::detail
