// Matrix products: Gemm, MatMul and fully connected layers.
//
//     for each matrix of the batch:
//       for each group of columns:             its panels of B stay in L2, and are packed here if B is not a constant
//         for each block of about 48 rows:     one work item; its rows of A are copied if they are not dense
//           multiply, activate, run the tail
//
// A *thin* product packs nothing (thin_product.hpp). Its work items are up to 4 rows of 128 columns.
// A few rows times packed weights wait for the memory, and read it in another order (streamed_product.hpp).
#pragma once

#include <type_traits>

#include "streamed_product.hpp"
#include "thin_product.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The strides of a batch of matrices.
struct Matrices {
    Dims batch;
    Index row = 0;
    Index column = 0;
};
ZANT_FIELDS(Matrices, batch, row, column)

/// Y = activation(alpha A B + beta C). The inputs are A, B (packed, or as it arrives) and an optional C.
struct ProductKernel {
    Dims batch;
    Index rows = 0;
    Index depth = 0;
    Index columns = 0;
    Matrices a;
    Matrices b;
    Matrices c;
    /// Whether B comes from `pack`. It is then one matrix for the whole batch, already multiplied by alpha.
    bool packed = false;
    float alpha = 1;
    float beta = 1;

    [[nodiscard]] constexpr Index packed_floats() const { return depth * columns + packing_slack; }
    [[nodiscard]] constexpr auto packing() const {
        return Packing<5>{{depth, columns, b.row, b.column, __builtin_bit_cast(std::int32_t, alpha)}};
    }
    [[nodiscard]] constexpr bool packing_only_moves() const { return alpha == 1; }

    constexpr void pack(const float* weights, float* to) const {
        if (std::is_constant_evaluated()) {
            pack_panels(to, depth, columns,
                        [&](Index k, Index n) { return alpha * weights[k * b.row + n * b.column]; });
            clear_slack(to + depth * columns);
        } else {
            pack_columns(input_rect(weights, b.row, b.column), columns, to);
        }
    }

    /// Whether B is read where it lies: if the matrices are tiny, if A has a row or two, or if there is one term.
    [[nodiscard]] constexpr bool is_thin() const {
        if (packed || depth == 0) return false;
        if (rows <= 8 && depth <= 8 && columns <= 8 && rows * depth * columns <= 64) return true;
        if (b.column == 1 && columns >= 32) return rows <= 2 || depth == 1;
        return b.row == 1 && a.column == 1 && rows <= ThinProduct::most_rows && depth >= 16 && columns >= 4;
    }

    /// Whether whole blocks of columns go to `StreamedProduct`. From two full register tiles on, the usual loops hide
    /// the memory's time as well. AVX-512's tile reads four panels at once anyway.
    [[nodiscard]] constexpr bool is_streamed() const { return lanes == 8 && packed && rows < 12 && depth >= 64; }

    /// Columns go in groups whose panels stay in L2 while all the rows pass by.
    [[nodiscard]] constexpr Index group_columns() const {
        constexpr Index floats_in_l2 = 48 << 10;
        // With a single block of rows, the groups are the only work items, so they are narrower.
        const Index widest = rows > block_rows ? 1024 : 256;
        const Index fitting = floats_in_l2 / greater(depth, 1) / block_columns * block_columns;
        return lesser(columns, clamped(fitting, block_columns, widest));
    }

    [[nodiscard]] constexpr Index row_blocks() const { return ceil_div(rows, rows_per_block(rows)); }
    [[nodiscard]] constexpr Index groups() const { return ceil_div(columns, group_columns()); }

    static constexpr Index thin_columns = 128;
    [[nodiscard]] constexpr Index items() const {
        if (is_thin())
            return batch.product() * ceil_div(rows, ThinProduct::most_rows) * ceil_div(columns, thin_columns);
        return batch.product() * groups() * row_blocks();
    }

    [[nodiscard]] constexpr double flops() const {
        return 2 * static_cast<double>(batch.product() * rows * columns) * static_cast<double>(depth);
    }

    [[nodiscard]] constexpr bool gathers_a() const { return a.column != 1 && depth > 1; }
    [[nodiscard]] constexpr Index a_stride() const { return gathers_a() ? depth : a.row; }
    /// Whether C is a plain bias, which the register tile can read as it is.
    [[nodiscard]] constexpr bool c_is_bias() const {
        return c.row == 0 && (c.column == 1 || columns == 1) && beta == 1;
    }

    // Scratch: [rows of A][panels of B][block of beta C, with 8 more rows for the register tile to read]
    [[nodiscard]] constexpr Index a_floats() const {
        return gathers_a() ? round_up(rows_per_block(rows) * depth, 16) : 0;
    }
    [[nodiscard]] constexpr Index b_floats() const {
        return packed ? 0 : round_up(depth * group_columns() + packing_slack, 16);
    }
    [[nodiscard]] constexpr Index scratch_floats() const {
        if (is_thin()) return 0;
        return a_floats() + b_floats() + (c_is_bias() ? 0 : (rows_per_block(rows) + 8) * block_columns);
    }

    template <class Activation>
    void run(const Call& call, Range items, const Activation& activation) const {
        if (is_thin()) {
            run_thin(call, items, &activation, [](const void* erased, const Rect& out, const Block& block) {
                activate(out, block.rows, block.columns, *static_cast<const Activation*>(erased));
            });
            return;
        }
        const Sink sink{call};
        const Index height = rows_per_block(rows);
        const Index width = group_columns();
        const MatrixRows left{a_stride(), height};
        Panels right{call.input(1), depth, columns};
        Position at = position_of(items.begin);
        for (Index item = items.begin; item < items.end; ++item) {
            const Index last = lesser(at.column + width, columns);
            if (!packed && (item == items.begin || at.row == 0)) right = load_b(call, at, last - at.column);
            const Index count = lesser(height, rows - at.row);
            Multiplication<float> m = left.times(load_a(call, at, count), count, right);
            const Index step = sink.direct() && c_is_bias() && !is_streamed() ? width : block_columns;
            for (Index column = at.column; column < last; column += step) {
                const Block block{at.matrix * rows + at.row, count, column, lesser(step, last - column)};
                if (call.input(2) != nullptr) m.start = load_c(call, at, block);
                const Rect out = sink.open(block);
                if (is_streamed() && block.columns == block_columns) {
                    stream_block<Float32Weights>(m, column, out);
                    activate(out, count, block_columns, activation);
                } else {
                    multiply(m, packed ? column : column - at.column, block.columns, out, activation);
                }
                sink.close(block);
            }
            at.row += height;
            if (at.row >= rows) at = last < columns ? Position{at.matrix, 0, last} : Position{at.matrix + 1, 0, 0};
        }
    }

    /// A template, so that only a unit which runs a product compiles it.
    template <class Weights>
    ZANT_NOINLINE void stream_block(const Multiplication<float>& m, Index column, const Rect& out) const {
        if constexpr (lanes == 8) {
            for (Index row = 0; row < rows; ++row) {
                if (m.start.data == nullptr) {
                    fill(out.at(row, 0), block_columns, 0);
                } else {
                    copy_row(m.start.data + row * m.start.stride, out.at(row, 0), block_columns);
                }
            }
            const auto* const panels = reinterpret_cast<const std::byte*>(m.right.data + column * depth);
            StreamedProduct<Weights>{input_rect(m.left.base, a_stride(), 1), panels, out, rows, depth}.add_block();
        }
    }

    /// The activation's type is erased, so that this is compiled once.
    ZANT_NOINLINE void run_thin(const Call& call, Range items, const void* activation,
                                void (*apply)(const void* activation, const Rect& out, const Block& block)) const {
        constexpr Index height = ThinProduct::most_rows;
        const Sink sink{call};
        const Index across = ceil_div(columns, thin_columns);
        const Index down = ceil_div(rows, height);
        Position at{items.begin / across / down, items.begin / across % down * height,
                    items.begin % across * thin_columns};
        for (Index item = items.begin; item < items.end;) {
            // Neighbouring items are joined, as far as the sink has room, since longer rows of B stream faster.
            const Index count = lesser(height, rows - at.row);
            const Index joined = lesser(items.end - item, count > 2 ? 8 : 16);
            const Block block{at.matrix * rows + at.row, count, at.column,
                              lesser(joined * thin_columns, columns - at.column)};
            const Rect out = sink.open(block);
            const bool has_c = call.input(2) != nullptr;
            if (has_c) {
                copy_rect(matrix(call.input(2), c, at.matrix).from(at.row, at.column), out, count, block.columns);
                for (Index row = 0; row < count && beta != 1; ++row) {
                    for (Index j = 0; j < block.columns; ++j) *out.at(row, j) *= beta;
                }
            }
            ThinProduct{matrix(call.input(0), a, at.matrix).from(at.row, 0),
                        matrix(call.input(1), b, at.matrix).from(0, at.column),
                        out,
                        count,
                        depth,
                        block.columns,
                        alpha,
                        has_c}
                .compute();
            apply(activation, out, block);
            sink.close(block);
            item += ceil_div(block.columns, thin_columns);
            at.column += block.columns;
            if (at.column == columns)
                at = at.row + count < rows ? Position{at.matrix, at.row + count, 0} : Position{at.matrix + 1, 0, 0};
        }
    }

    /// Where a work item begins.
    struct Position {
        Index matrix;
        Index row;
        Index column;
    };

    [[nodiscard]] Position position_of(Index item) const {
        if (item == 0) return {0, 0, 0};  // Spares a small layer the divisions.
        const Index group = item / row_blocks();
        return {group / groups(), item % row_blocks() * rows_per_block(rows), group % groups() * group_columns()};
    }

    [[nodiscard]] Rect matrix(const float* data, const Matrices& strides, Index position) const {
        return input_rect(data + offset_of(position, batch, strides.batch, batch.size()), strides.row, strides.column);
    }

    /// Returns `count` dense rows of A, which are `a_stride` apart.
    [[nodiscard]] const float* load_a(const Call& call, const Position& at, Index count) const {
        const Rect source = matrix(call.input(0), a, at.matrix).from(at.row, 0);
        if (!gathers_a()) return source.data;
        copy_rect(source, {call.scratch, depth, 1}, count, depth);
        return call.scratch;
    }

    [[nodiscard]] Panels load_b(const Call& call, const Position& at, Index count) const {
        const Rect source = matrix(call.input(1), b, at.matrix).from(0, at.column);
        // Two register tiles of rows would not repay the packing, so they read a row-major B in place.
        constexpr Index few_rows = 12;
        if (rows <= few_rows && b.column == 1 && b.row != 0 && count % panel_width == 0 && alpha == 1) {
            return {source.data, depth, count, b.row};
        }
        float* panels = call.scratch + a_floats();
        pack_columns(source, count, panels);
        return {panels, depth, count};
    }

    [[nodiscard]] InitialSums load_c(const Call& call, const Position& at, const Block& block) const {
        const Rect source = matrix(call.input(2), c, at.matrix).from(at.row, block.column);
        if (c_is_bias()) return {source.data, 0};
        float* scaled = call.scratch + a_floats() + b_floats();
        const Index count = c.row == 0 ? 1 : block.rows;
        copy_rect(source, {scaled, block_columns, 1}, count, block.columns);
        scale(scaled, count * block_columns, beta);
        return {scaled, c.row == 0 ? 0 : block_columns};
    }

    void pack_columns(Rect source, Index count, float* to) const {
        pack_panels(to, depth, count, source);
        clear_slack(to + depth * count);
        scale(to, depth * count, alpha);
    }

    /// Rounds `count` up to whole vectors; the callers' buffers have room for that.
    static void scale(float* values, Index count, float factor) {
        if (factor == 1) return;
        for (Index i = 0; i < count; i += lanes) store(values + i, load(values + i) * factor);
    }
};
ZANT_FIELDS(ProductKernel, batch, rows, depth, columns, a, b, c, packed, alpha, beta)

/// Y = A B + C, matrix by matrix, for layouts that all have the result's batch axes and then two more.
constexpr ProductKernel batched_product(const Layout& a, const Layout& b, const Layout& c) {
    const Index rank = a.rank();
    const auto matrices = [&](const Layout& layout) {
        return Matrices{part(layout.strides, 0, rank - 2), layout.strides[rank - 2], layout.strides[rank - 1]};
    };
    return {part(a.shape, 0, rank - 2),
            a.shape[rank - 2],
            a.shape[rank - 1],
            b.shape[rank - 1],
            matrices(a),
            matrices(b),
            matrices(c)};
}

/// The same with as few matrices as possible.
constexpr ProductKernel plan_product(const Layout& a, const Layout& b, const Layout& c, bool packed) {
    ProductKernel kernel = batched_product(a, b, c);
    kernel.packed = packed;
    if (kernel.rows == 1) kernel.c.row = 0;
    // A batch axis along which B stays the same is just more rows, if A and C continue at their row strides.
    Index axes = kernel.batch.size();
    for (; axes > 0; --axes) {
        const Index axis = axes - 1;
        if (a.shape[axis] == 1) continue;
        if (b.strides[axis] != 0) break;
        if (kernel.rows == 1) {
            kernel.a.row = a.strides[axis];
            kernel.c.row = c.strides[axis];
        }
        if (a.strides[axis] != kernel.rows * kernel.a.row || c.strides[axis] != kernel.rows * kernel.c.row) break;
        kernel.rows *= a.shape[axis];
    }
    kernel.batch = part(a.shape, 0, axes);
    kernel.a.batch = part(a.strides, 0, axes);
    kernel.b.batch = part(b.strides, 0, axes);
    kernel.c.batch = part(c.strides, 0, axes);
    return kernel;
}

}  // namespace zant::inline ZANT_TARGET::detail
