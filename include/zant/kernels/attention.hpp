// Attention: Softmax(scale Q K + mask) V, a block of rows at a time, so that the scores never leave the cache.
//
//     for each matrix of the batch:          K and V are packed into panels
//       for each block of about 48 queries:  one work item
//         weights = softmax(mask + Q K)      in scratch, a whole row for each query
//         multiply weights by V, run the tail
//
// With a query or two, as in decoding, both products are thin, and nothing is packed.
#pragma once

#include "normalize.hpp"
#include "product.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The inputs are Q, K (already transposed), an optional mask, and V.
struct AttentionKernel {
    static constexpr bool uses_sink = true;
    /// `scores` is Q K + mask, with the scale as its alpha, and `mix` is weights times V. Their rows are the same.
    ProductKernel scores;
    ProductKernel mix;

    [[nodiscard]] constexpr Index keys() const { return scores.columns; }
    [[nodiscard]] constexpr Index items() const { return scores.batch.product() * scores.row_blocks(); }
    [[nodiscard]] constexpr double flops() const { return scores.flops() + mix.flops(); }

    // Scratch: [rows of Q][packed K][packed V][weights, with 8 more rows for the register tile to read]
    [[nodiscard]] constexpr Index key_floats() const { return round_up(scores.packed_floats(), 16); }
    [[nodiscard]] constexpr Index value_floats() const { return round_up(mix.packed_floats(), 16); }
    /// An odd number of cache lines keeps the rows of weights in different sets of the cache.
    [[nodiscard]] constexpr Index weight_stride() const { return round_up(keys(), 16) | 16; }
    [[nodiscard]] constexpr Index scratch_floats() const {
        return scores.a_floats() + key_floats() + value_floats() + (rows_per_block(scores.rows) + 8) * weight_stride();
    }

    void run(const Call& call, Range items) const {
        const Sink sink{call};
        const Index height = rows_per_block(scores.rows);
        float* const packed_keys = call.scratch + scores.a_floats();
        float* const packed_values = packed_keys + key_floats();
        const Rect weights{packed_values + value_floats(), weight_stride(), 1};
        const MatrixRows queries{scores.a_stride(), height};
        const MatrixRows weight_rows{weights.row_stride, height};
        const bool is_thin = scores.is_thin() && mix.is_thin() && height <= ThinProduct::most_rows;
        const bool has_mask = call.input(2) != nullptr;
        for (Index item = items.begin; item < items.end; ++item) {
            const ProductKernel::Position at{item / scores.row_blocks(), item % scores.row_blocks() * height, 0};
            const Rect k = scores.matrix(call.input(1), scores.b, at.matrix);
            const Rect v = mix.matrix(call.input(3), mix.b, at.matrix);
            if (!is_thin && (item == items.begin || at.row == 0)) {
                scores.pack_columns(k, keys(), packed_keys);
                mix.pack_columns(v, mix.columns, packed_values);
            }
            const Index rows = lesser(height, scores.rows - at.row);
            if (has_mask)
                copy_rect(scores.matrix(call.input(2), scores.c, at.matrix).from(at.row, 0), weights, rows, keys());
            if (is_thin) {
                const Rect q = scores.matrix(call.input(0), scores.a, at.matrix);
                ThinProduct{q, k, weights, rows, scores.depth, keys(), scores.alpha, has_mask}.compute();
            } else {
                auto product = queries.times(scores.load_a(call, at, rows), rows, {packed_keys, scores.depth, keys()});
                if (has_mask) product.start = {weights.data, weights.row_stride};
                multiply(product, 0, keys(), weights, NoActivation{});
            }
            for (Index row = 0; row < rows; ++row)
                softmax(Lengthwise{keys()}, weights.at(row, 0), 1, weights.at(row, 0), 1);
            const auto product = weight_rows.times(weights.data, rows, {packed_values, keys(), mix.columns});
            for (Index column = 0; column < mix.columns; column += block_columns) {
                const Block block{at.matrix * scores.rows + at.row, rows, column,
                                  lesser(block_columns, mix.columns - column)};
                if (is_thin) {
                    ThinProduct{weights, v.from(0, column), sink.open(block), rows, keys(), block.columns, 1, false}
                        .compute();
                } else {
                    multiply(product, column, block.columns, sink.open(block), NoActivation{});
                }
                sink.close(block);
            }
        }
    }
};
ZANT_FIELDS(AttentionKernel, scores, mix)

/// All the layouts have the result's batch axes and then two more.
constexpr AttentionKernel plan_attention(const Layout& q, const Layout& k, const Layout& mask, const Layout& v,
                                         float scale) {
    AttentionKernel kernel{batched_product(q, k, mask), batched_product(dense(mask.shape), v, mask)};
    kernel.scores.alpha = scale;
    return kernel;
}

}  // namespace zant::inline ZANT_TARGET::detail
