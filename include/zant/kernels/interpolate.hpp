// Resampling along one axis, from tables. Every mode of Resize is a few of these in a row.
#pragma once

#include <cstddef>
#include <cstdint>

#include "lines.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// y[j] = the sum over t of weights[j][t] * x[sources[j][t]], along each line. The inputs are x, `sources` (int32,
/// all in range) and `weights`.
struct InterpolateKernel {
    Lines lines;
    Index outputs = 0;
    Index taps = 1;

    /// A row is one position of the result, in all the lines that lie side by side.
    [[nodiscard]] constexpr Index rows() const { return lines.outer * outputs; }
    /// An item is about 8 KiB of results, which stay in L1 for the tail.
    [[nodiscard]] constexpr Index rows_per_item() const { return ceil_div(2048, lines.inner); }
    [[nodiscard]] constexpr Index items() const { return ceil_div(rows(), rows_per_item()); }
    [[nodiscard]] static constexpr Index scratch_floats() { return 0; }
    [[nodiscard]] constexpr double flops() const {
        return 2 * static_cast<double>(rows() * lines.inner) * static_cast<double>(taps);
    }

    struct Tables {
        const std::byte* sources;
        const float* weights;
    };

    void run(const Call& call, Range items) const {
        resample(call, {call.input<std::byte>(1), call.input(2)}, call.input(0), 0, items);
    }

    /// Resamples `x` into the output, from element `first` of that on. The tail runs after each item, which is still in
    /// L1.
    void resample(const Call& call, const Tables& tables, const float* x, Index first, Range items) const {
        for (Index item = items.begin; item < items.end; ++item) {
            const Range range{item * rows_per_item(), lesser((item + 1) * rows_per_item(), rows())};
            blend(tables, x, call.output() + first, range);
            finish_in_place(call.epilogue, {first + range.begin * lines.inner, first + range.end * lines.inner});
        }
    }

    /// Computes a range of rows.
    void blend(const Tables tables, const float* input, float* output, Range range) const {
        for (Index row = range.begin, count = 0; row < range.end; row += count) {
            const Index first = row % outputs;
            count = lesser(outputs - first, range.end - row);
            const float* x = input + row / outputs * lines.outer_step;
            float* y = output + row * lines.inner;
            if (lines.inner == 1) {
                blend_elements(tables, x, y, {first, first + count});
            } else {
                blend_rows(tables, x, y, {first, first + count});
            }
        }
    }

    struct Tap {
        const float* x;
        float weight;
    };

    [[nodiscard]] ZANT_INLINE Tap tap(const Tables tables, const float* x, Index entry) const {
        return {x + load_as<std::int32_t>(tables.sources, entry) * lines.step, load_one(tables.weights + entry)};
    }

    void blend_elements(const Tables tables, const float* x, float* y, Range positions) const {
        // Nearest and linear resizing get loops in which the count of taps is a constant.
        const auto blend_with = [&](Index count) ZANT_LAMBDA_INLINE {
            for (Index j = positions.begin; j < positions.end; ++j) {
                const auto term = [&](Index t) ZANT_LAMBDA_INLINE {
                    const Tap at = tap(tables, x, j * count + t);
                    return at.weight * load_one(at.x);
                };
                float sum = count > 1 ? term(0) + term(1) : term(0);
                for (Index t = 2; t < count; ++t) sum += term(t);
                *y++ = sum;
            }
        };
        if (taps == 1) {
            blend_with(1);
        } else if (taps == 2) {
            blend_with(2);
        } else {
            blend_with(taps);
        }
    }

    /// Each pass over a row adds two taps, so linear interpolation needs only one.
    void blend_rows(const Tables tables, const float* x, float* y, Range positions) const {
        for (Index j = positions.begin; j < positions.end; ++j, y += lines.inner) {
            for (Index t = 0; t < taps; t += 2) {
                const bool is_pair = t + 1 < taps;
                const Tap a = tap(tables, x, j * taps + t);
                const Tap b = is_pair ? tap(tables, x, j * taps + t + 1) : a;
                const auto mix = [&](Index i, Index count) ZANT_LAMBDA_INLINE {
                    Floats sum = load_up_to(a.x + i, count) * a.weight;
                    if (is_pair) sum = fma(load_up_to(b.x + i, count), b.weight, sum);
                    store_up_to(y + i, t == 0 ? sum : sum + load_up_to(y + i, count), count);
                };
                const Index size = lines.inner;
                Index i = 0;
                for (; i + lanes <= size; i += lanes) mix(i, lanes);
                if (i < size) mix(i, size - i);
            }
        }
    }
};
ZANT_FIELDS(InterpolateKernel, lines, outputs, taps)

}  // namespace zant::inline ZANT_TARGET::detail
