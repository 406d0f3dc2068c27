// Max and average pooling. sliding.hpp has the loop nest with vectors along the channels, and separable_pool.hpp the
// one with vectors along the rows.
#pragma once

#include "../simd/math.hpp"
#include "separable_pool.hpp"
#include "sliding.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The reducer of max pooling.
struct Largest {
    ZANT_INLINE static Floats start(Index /*channel*/, auto /*read*/) { return -infinity(); }
    ZANT_INLINE static Floats weight(Index /*tap*/, Index /*channel*/, auto /*read*/) { return 0; }
    ZANT_INLINE static Floats add(Floats largest, Floats x, Floats /*weight*/) { return maximum(largest, x); }
    ZANT_INLINE static void finish(Floats (& /*largest*/)[tile_outputs], Index /*position*/) {}
};

/// The reducer of average pooling. `divisors` has one for each output of the run. Multiplying by reciprocals
/// would put the mean of equal integers just below them, which a Floor then shows.
struct DividedSum {
    const float* divisors;

    ZANT_INLINE static Floats start(Index /*channel*/, auto /*read*/) { return 0; }
    ZANT_INLINE static Floats weight(Index /*tap*/, Index /*channel*/, auto /*read*/) { return 0; }
    ZANT_INLINE static Floats add(Floats sum, Floats x, Floats /*weight*/) { return sum + x; }
    ZANT_INLINE void finish(Floats (&sums)[tile_outputs], Index position) const {
        ZANT_UNROLL
        for (Index i = 0; i < tile_outputs; ++i) sums[i] = sums[i] / divisors[position + i];
    }
};

constexpr Index pooling_items(const Window& window, bool is_separable) {
    return is_separable ? SeparablePooling{window}.items() : window.tiles();
}

constexpr Index pooling_scratch_floats(const Window& window, bool is_separable) {
    return is_separable ? SeparablePooling{window}.scratch_floats() : sliding_scratch_floats(window);
}

/// A NaN in a window gives NaN.
struct MaxPoolKernel {
    Window window;
    bool is_separable = false;

    [[nodiscard]] constexpr Index items() const { return pooling_items(window, is_separable); }
    [[nodiscard]] constexpr Index scratch_floats() const { return pooling_scratch_floats(window, is_separable); }
    [[nodiscard]] constexpr double flops() const { return pooling_flops(window); }

    template <class Activation>
    void run(const Call& call, Range items, const Activation& activation) const {
        if (is_separable) {
            run_separable<Largest>(call, items, AnyActivation{&activation});
            return;
        }
        for_each_output_run(window, call, items, {0, window.channels}, first_lane(-infinity()),
                            [&](const OutputRun& outputs, const SpatialTile& /*where*/) {
                                reduce_run(outputs, Largest{});
                                activate(outputs.out, outputs.block.rows, outputs.block.columns, activation);
                            });
    }

    template <class Reducer>
    void run_separable(const Call& call, Range items, const AnyActivation& activation) const {
        SeparablePooling{window}.run<Reducer>(call, items, activation, [](const SpatialTile&, float*) {});
    }
};
ZANT_FIELDS(MaxPoolKernel, window, is_separable)

struct AveragePoolKernel {
    Window window;
    /// Whether padding counts in the divisor. What `ceil_mode` lets hang over the padding never does.
    bool counts_padding = false;
    bool is_separable = false;

    [[nodiscard]] constexpr Index items() const { return pooling_items(window, is_separable); }
    /// Separable pooling keeps the counted taps of each float of a row after its own scratch.
    [[nodiscard]] constexpr Index scratch_floats() const {
        return pooling_scratch_floats(window, is_separable) +
               (is_separable ? SeparablePooling{window}.line_floats() : 0);
    }
    [[nodiscard]] constexpr double flops() const { return pooling_flops(window); }

    /// How many taps of the window of an output count in the divisor, along one axis.
    [[nodiscard]] Index counted_taps(const Axis& axis, Index position) const {
        const Range taps = counts_padding
                               ? axis.taps_within(axis.origin(position), -axis.pad, axis.input + axis.pad_after)
                               : axis.taps_within(axis.origin(position), 0, axis.input);
        return greater(taps.end - taps.begin, 1);
    }

    template <class Activation>
    void run(const Call& call, Range items, const Activation& activation) const {
        if (is_separable) {
            run_separable<DividedSum>(call, items, AnyActivation{&activation});
            return;
        }
        for_each_output_run(
            window, call, items, {0, window.channels}, 0, [&](const OutputRun& outputs, const SpatialTile& where) {
                float divisors[run_outputs];
                for (float& divisor : divisors) divisor = 1;
                const Index rows = counted_taps(window.depth, where.plane) * counted_taps(window.height, where.y);
                for (Index i = 0; i < where.columns; ++i) {
                    divisors[i] = static_cast<float>(rows * counted_taps(window.width, where.x + i));
                }
                reduce_run(outputs, DividedSum{divisors});
                activate(outputs.out, outputs.block.rows, outputs.block.columns, activation);
            });
    }

    template <class Reducer>
    void run_separable(const Call& call, Range items, const AnyActivation& activation) const {
        const SeparablePooling pooling{window};
        const Index size = pooling.pixel_floats();
        float* const counts = call.scratch + pooling.scratch_floats();
        Index counted_from = -1;
        pooling.run<Reducer>(call, items, activation, [&](const SpatialTile& tile, float* sums) {
            for (Index x = 0; x < tile.columns && counted_from != tile.x; ++x)
                fill(counts + x * size, size, static_cast<float>(counted_taps(window.width, tile.x + x)));
            counted_from = tile.x;
            const Index floats = tile.columns * size;
            for (Index y = 0; y < tile.rows; ++y, sums += floats) {
                const auto rows = static_cast<float>(counted_taps(window.depth, tile.plane) *
                                                     counted_taps(window.height, tile.y + y));
                for (Index i = 0; i < floats; i += lanes)
                    store_up_to(sums + i,
                                load_up_to(sums + i, floats - i) / (rows * load_up_to(counts + i, floats - i)),
                                floats - i);
            }
        });
    }
};
ZANT_FIELDS(AveragePoolKernel, window, counts_padding, is_separable)

}  // namespace zant::inline ZANT_TARGET::detail
