// Rotary position embedding: element i of each half of a head's features is one point, which is turned by an angle.
//
//     for each row of the grid:              one head of one token
//       y[i]        = x[i] cos[i] - x[half + i] sin[i]
//       y[half + i] = x[half + i] cos[i] + x[i] sin[i]
#pragma once

#include "call.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The grid is the result, x, the cosines and the sines. The result has dense rows.
struct RotaryKernel {
    Index rows = 0;
    Index half = 0;
    /// Where the second half's cosines and sines begin: at `half`, or at 0 if both halves have the same.
    Index second_angles = 0;

    static constexpr Index item_rows = 64;

    [[nodiscard]] constexpr Index items() const { return ceil_div(rows, item_rows); }
    /// A dense row for each of the three operands.
    [[nodiscard]] constexpr Index scratch_floats() const { return 3 * 2 * half; }
    [[nodiscard]] constexpr double flops() const { return 6 * static_cast<double>(rows * half); }

    void run(const Call& call, Range items) const {
        // A row with other strides is copied. The heads of a token follow each other, and share that copy.
        const float* copied[3]{};
        const auto dense_row = [&](Index operand, const Rect& from, Index count) -> const float* {
            if (from.column_stride == 1) return from.data;
            float* const to = call.scratch + operand * 2 * half;
            if (std::exchange(copied[operand], from.data) != from.data) copy_rect(from, {to, count, 1}, 1, count);
            return to;
        };
        const Range elements{items.begin * item_rows * 2 * half, lesser(items.end * item_rows, rows) * 2 * half};
        for_each_block(*call.epilogue.grid, elements, [&](const Block& block) {
            Rect tensors[4];
            for (Index t = 0; t < 4; ++t) tensors[t] = call.epilogue.rect(t, block.row, 0);
            for (Index row = 0; row < block.rows; ++row) {
                rotate(dense_row(0, tensors[1].from(row, 0), 2 * half),
                       dense_row(1, tensors[2].from(row, 0), half + second_angles),
                       dense_row(2, tensors[3].from(row, 0), half + second_angles), tensors[0].at(row, 0));
            }
        });
    }

private:
    ZANT_INLINE void rotate(const float* x, const float* cosines, const float* sines, float* y) const {
        const Index width = half;
        const Index second = second_angles;
        const auto turn = [&](Index i, Index count) ZANT_LAMBDA_INLINE {
            const auto read = [=](const float* from) ZANT_LAMBDA_INLINE { return load_up_to(from + i, count); };
            const Floats a = read(x);
            const Floats b = read(x + width);
            store_up_to(y + i, a * read(cosines) - b * read(sines), count);
            store_up_to(y + width + i, b * read(cosines + second) + a * read(sines + second), count);
        };
        Index i = 0;
        for (; i + lanes <= width; i += lanes) turn(i, lanes);
        if (i < width) turn(i, width - i);
    }
};
ZANT_FIELDS(RotaryKernel, rows, half, second_angles)

}  // namespace zant::inline ZANT_TARGET::detail
