// Softmax and the normalizations: each line is reduced and then rescaled while it is in cache.
#pragma once

#include "../simd/math.hpp"
#include "lines.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// This may miss a NaN. Softmax still gives NaN for that line, through its sum.
ZANT_INLINE Floats largest_of(const auto& line, const float* x, Index step) {
    return line.fold(x, step, -infinity(), AsIs{}, [](Floats a, Floats b) { return at_least(a, b); });
}

ZANT_INLINE void softmax(const auto& line, const float* x, Index step, float* y, Index y_step) {
    const Floats top = largest_of(line, x, step);
    line.map(x, step, y, y_step, [=](Floats value) ZANT_LAMBDA_INLINE { return exp_of_negative(value - top); });
    const Floats scale = 1 / line.fold(y, y_step, 0, AsIs{}, Plus{});
    line.map(y, y_step, y, y_step, [=](Floats value) { return value * scale; });
}

ZANT_INLINE void log_softmax(const auto& line, const float* x, Index step, float* y, Index y_step) {
    const Floats top = largest_of(line, x, step);
    const Floats shift = log(
        line.fold(x, step, 0, [=](Floats value) ZANT_LAMBDA_INLINE { return exp_of_negative(value - top); }, Plus{}));
    line.map(x, step, y, y_step, [=](Floats value) { return opaque(value - top) - shift; });
}

/// How many lines `softmax_by_rows` takes at once.
inline constexpr Index softmax_columns = 128;

/// Softmax of `count` lines side by side, with each pass going row by row. A vector at a time down long, distant rows
/// would use a part of each cache line, and lose it before the next vector.
ZANT_NOINLINE inline void softmax_by_rows(const Lines& lines, const float* x, float* y, Index count) {
    // Sums are taken in bands, as `Crosswise` does.
    constexpr Index band = 128;
    constexpr Index vectors = softmax_columns / lanes;
    Floats tops[vectors];
    Floats totals[vectors];
    Floats sums[vectors];
    const auto for_each = [&](Index first, Index last, auto function) ZANT_LAMBDA_INLINE {
        for (Index i = first; i < last; ++i) {
            for (Index j = 0; j < count; j += lanes)
                function(x + i * lines.step + j, y + i * lines.inner + j, j / lanes, count - j);
        }
    };
    for (Floats& top : tops) top = -infinity();
    for (Floats& total : totals) total = 0;
    for_each(0, lines.length, [&](const float* from, float* /*to*/, Index v, Index left) ZANT_LAMBDA_INLINE {
        tops[v] = at_least(tops[v], load_up_to(from, left));
    });
    for (Index first = 0; first < lines.length; first += band) {
        for (Floats& sum : sums) sum = 0;
        for_each(first, lesser(first + band, lines.length),
                 [&](const float* from, float* to, Index v, Index left) ZANT_LAMBDA_INLINE {
                     const Floats power = exp_of_negative(load_up_to(from, left) - tops[v]);
                     sums[v] = sums[v] + power;
                     store_up_to(to, power, left);
                 });
        for (Index v = 0; v < vectors; ++v) totals[v] = totals[v] + sums[v];
    }
    for (Floats& total : totals) total = 1 / total;
    for_each(0, lines.length, [&](const float* /*from*/, float* to, Index v, Index left) ZANT_LAMBDA_INLINE {
        store_up_to(to, load_up_to(to, left) * totals[v], left);
    });
}

struct SoftmaxKernel {
    Lines lines;
    bool logarithm = false;

    [[nodiscard]] constexpr Index items() const { return lines.outer; }
    [[nodiscard]] static constexpr Index scratch_floats() { return 0; }
    [[nodiscard]] constexpr double flops() const { return 24 * lines.elements(); }

    void run(const Call& call, Range items) const {
        // Up to 8 rows stay in L1 however far apart they are.
        if (lanes > 1 && !logarithm && lines.inner >= softmax_columns && lines.length > 8) {
            const Index size = lines.length * lines.inner;
            for (Index i = items.begin; i < items.end; ++i) {
                for (Index j = 0; j < lines.inner; j += softmax_columns)
                    softmax_by_rows(lines, call.input(0) + i * lines.outer_step + j, call.output() + i * size + j,
                                    lesser(softmax_columns, lines.inner - j));
                finish_in_place(call.epilogue, {i * size, (i + 1) * size});
            }
            return;
        }
        map_lines(lines, call, items,
                  [&](const auto& line, const float* x, Index step, float* y, Index y_step) ZANT_LAMBDA_INLINE {
                      if (logarithm) {
                          log_softmax(line, x, step, y, y_step);
                      } else {
                          softmax(line, x, step, y, y_step);
                      }
                  });
    }
};
ZANT_FIELDS(SoftmaxKernel, lines, logarithm)

/// y = d / sqrt(max(weight * sum(d^2) + epsilon, floor)), where d is x, less its mean if `centered`.
/// A learned scale and bias are the step's tail.
struct NormalizeKernel {
    Lines lines;
    bool centered = true;
    float weight = 1;
    float epsilon = 0;
    float floor = 0;

    [[nodiscard]] constexpr Index items() const { return lines.outer; }
    [[nodiscard]] static constexpr Index scratch_floats() { return 0; }
    [[nodiscard]] constexpr double flops() const { return 6 * lines.elements(); }

    void run(const Call& call, Range items) const {
        map_lines(lines, call, items,
                  [&](const auto& line, const float* x, Index step, float* y, Index y_step) ZANT_LAMBDA_INLINE {
                      // The variance takes a second pass, since E[x^2] - E[x]^2 cancels where the mean is large. The
                      // mean is taken of the distances from the first element, which makes it exact for a constant
                      // line.
                      Floats mean = 0;
                      if (centered) {
                          const Floats origin = line.first(x);
                          const auto distance = [=](Floats value) { return opaque(value - origin); };
                          mean = origin + line.fold(x, step, 0, distance, Plus{}) / static_cast<float>(lines.length);
                      }
                      const auto square = [=](Floats value) { return (value - mean) * (value - mean); };
                      const Floats spread = fma(line.fold(x, step, 0, square, Plus{}), weight, epsilon);
                      const Floats scale = 1 / sqrt(at_least(spread, floor));
                      line.map(x, step, y, y_step, [=](Floats value) { return (value - mean) * scale; });
                  });
    }
};
ZANT_FIELDS(NormalizeKernel, lines, centered, weight, epsilon, floor)

}  // namespace zant::inline ZANT_TARGET::detail
