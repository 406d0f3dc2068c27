// Attention: Softmax(scale Q K + mask) V, a block of rows at a time, so that the scores never leave the cache.
//
//     for each matrix of the batch:          K and V are packed into panels, unless the last matrix had the same
//       for each block of about 48 queries:  one work item
//         leave out the last keys, if they are masked for the whole block
//         weights = exp(masked Q K)          in scratch, a whole row for each query (attention_scores.hpp)
//         multiply weights by V, divide each row by the sum of its weights, run the tail
//
// With a few queries, as in decoding, nothing is packed (attention_decoding.hpp).
#pragma once

#include "attention_decoding.hpp"
#include "product.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// What becomes of a query whose Softmax is not defined.
enum class UndefinedRows : std::uint8_t {
    /// It gives NaN.
    stay,
    /// It gives zeros, as after Where(IsNaN(weights), 0, weights).
    become_zero,
    /// Masked keys take no part at all, so a query without a key gives zeros. A NaN in a score stays.
    are_zero_if_masked,
};

/// What happens to the scores, in this order.
struct AttentionOptions {
    /// If not 0, a score x becomes softcap * tanh(x / softcap).
    float softcap = 0;
    AttentionMask first_mask{};
    bool has_second_mask = false;
    AttentionMask second_mask{};
    /// If not 0, the first query sees only this many keys, and each further query one more.
    Index causal_keys = 0;
    UndefinedRows undefined_rows = UndefinedRows::stay;

    [[nodiscard]] constexpr AttentionMask mask(Index position) const {
        return position == 0 ? first_mask : second_mask;
    }
};
ZANT_FIELDS(AttentionOptions, softcap, first_mask, has_second_mask, second_mask, causal_keys, undefined_rows)

/// The inputs are Q, K (already transposed), an optional mask, V, and a second mask if the options say so.
struct AttentionKernel {
    static constexpr bool uses_sink = true;
    /// `scores` is Q K + mask, with the scale as its alpha, and `mix` is weights times V. Their rows are the same.
    ProductKernel scores;
    ProductKernel mix;
    AttentionOptions options{};
    Matrices second_mask{};

    [[nodiscard]] constexpr Index keys() const { return scores.columns; }
    [[nodiscard]] constexpr Index items() const { return scores.batch.product() * scores.row_blocks(); }
    [[nodiscard]] constexpr double flops() const { return scores.flops() + mix.flops(); }

    /// Whether there are too few queries to repay the packing of K and V.
    [[nodiscard]] ZANT_NOINLINE constexpr bool is_thin() const {
        constexpr Index most_queries = 10;
        const bool has_dense_rows = scores.a.column == 1 && scores.b.row == 1 && mix.b.column == 1;
        if (has_dense_rows && scores.rows <= most_queries) return true;
        return scores.is_thin() && mix.is_thin() && scores.rows <= ThinProduct::most_rows;
    }

    // Scratch: [rows of Q][packed K][packed V][weights, with a spare row]
    [[nodiscard]] constexpr Index key_floats() const { return is_thin() ? 0 : round_up(scores.packed_floats(), 16); }
    [[nodiscard]] constexpr Index value_floats() const { return is_thin() ? 0 : round_up(mix.packed_floats(), 16); }
    /// An odd number of cache lines keeps the rows of weights in different sets of the cache.
    [[nodiscard]] constexpr Index weight_stride() const { return round_up(keys(), 16) | 16; }
    [[nodiscard]] constexpr Index scratch_floats() const {
        return scores.a_floats() + key_floats() + value_floats() + (rows_per_block(scores.rows) + 1) * weight_stride();
    }

    void run(const Call& call, Range items) const {
        const Index height = rows_per_block(scores.rows);
        const bool thin = is_thin();
        Head head{.packed_keys = call.scratch + scores.a_floats()};
        head.packed_values = head.packed_keys + key_floats();
        const Rect weights{head.packed_values + value_floats(), weight_stride(), 1};
        for (Index item = items.begin; item < items.end; ++item) {
            const Position at{item / scores.row_blocks(), item % scores.row_blocks() * height, 0};
            const Rect k = scores.matrix(call.input(1), scores.b, at.matrix);
            const Rect v = mix.matrix(call.input(3), mix.b, at.matrix);
            if (!thin && (k.data != head.k.data || v.data != head.v.data)) {
                scores.pack_columns(k, keys(), head.packed_keys);
                mix.pack_columns(v, mix.columns, head.packed_values);
                head.is_checked = false;
            }
            head.k = k;
            head.v = v;

            ScoreBlock block{weights, lesser(height, scores.rows - at.row), keys()};
            if (options.causal_keys > 0)
                block.keys = lesser(keys(), round_up(options.causal_keys + at.row + block.rows - 1, panel_width));
            const Index all_keys = std::exchange(block.keys, unmasked_keys(call, at, block, head));
            ScoreBlock::PerRow tops;
            score(call, at, head, block, tops);
            if (block.keys < all_keys && has_masked_row(tops, block.rows)) {
                block.keys = all_keys;
                score(call, at, head, block, tops);
            }
            ScoreBlock::PerRow sums;
            block.exponentiate(tops, sums);
            if (options.undefined_rows == UndefinedRows::become_zero) block.clear_nan_rows(sums);
            write_results(call, at, head, block, sums);
        }
    }

private:
    using Position = ProductKernel::Position;

    /// The keys and values of the current matrix.
    struct Head {
        Rect k{};
        Rect v{};
        float* packed_keys = nullptr;
        float* packed_values = nullptr;
        /// Whether `is_finite` has been found out.
        bool is_checked = false;
        bool is_finite = false;
    };

    [[nodiscard]] Index mask_count(const Call& call) const {
        return options.has_second_mask ? 2 : (call.input(2) != nullptr ? 1 : 0);
    }

    [[nodiscard]] Rect mask_at(const Call& call, Index mask, const Position& at) const {
        return scores.matrix(call.input(2 + 2 * mask), mask == 0 ? scores.c : second_mask, at.matrix).from(at.row, 0);
    }

    /// The keys of `block`, less those at the end whose weights are sure to be 0.
    [[nodiscard]] ZANT_NOINLINE Index unmasked_keys(const Call& call, const Position& at, const ScoreBlock& block,
                                                    Head& head) const {
        // Where a mask is only arithmetic, a NaN or an infinity under it still reaches the result. Looking for one
        // takes a few queries as long as their work.
        const bool is_arithmetic = options.undefined_rows != UndefinedRows::are_zero_if_masked;
        if (is_arithmetic && is_thin()) return block.keys;
        Index count = block.keys;
        for (Index i = 0; i < mask_count(call); ++i) {
            const AttentionMask mask = options.mask(i);
            // An ordinary number that replaces scores hides nothing, and uncovers what an earlier mask hid.
            const bool hides = mask.kind == AttentionMask::Kind::added || mask.fill <= AttentionMask::masked_score;
            count = hides ? mask.visible_keys(mask_at(call, i, at), block.rows, count) : block.keys;
        }
        if (count == block.keys || !is_arithmetic) return count;
        if (!std::exchange(head.is_checked, true)) {
            head.is_finite = are_finite(head.packed_keys, scores.depth * keys()) &&
                             are_finite(head.packed_values, keys() * mix.columns);
        }
        return head.is_finite ? count : block.keys;
    }

    ZANT_NOINLINE static bool are_finite(const float* values, Index count) {
        const auto size = [](Floats x) ZANT_LAMBDA_INLINE { return abs(x); };
        return first_lane(Lengthwise{count}.fold(values, 1, 0, size, Plus{})) < FLT_MAX;
    }

    /// A query that has only masked scores spreads its weight over them, so that none may be left out.
    static bool has_masked_row(const ScoreBlock::PerRow& tops, Index rows) {
        bool found = false;
        for (Index row = 0; row < rows; ++row) found = found || tops[row] < AttentionMask::masked_score / 2;
        return found;
    }

    /// Fills `block` with the masked scores, and finds the largest of each row.
    ZANT_NOINLINE void score(const Call& call, const Position& at, const Head& head, const ScoreBlock& block,
                             ScoreBlock::PerRow& tops) const {
        if (is_thin()) {
            const Rect q = scores.matrix(call.input(0), scores.a, at.matrix);
            score_cached_keys({q, head.k, block.scores, block.rows, scores.depth, block.keys, scores.alpha, false});
        } else {
            const MatrixRows queries{scores.a_stride(), block.rows};
            const Panels right{head.packed_keys, scores.depth, keys()};
            multiply(queries.times(scores.load_a(call, at, block.rows), block.rows, right), 0, block.keys, block.scores,
                     NoActivation{});
        }
        if (options.softcap != 0) block.cap(options.softcap);
        for (Index i = 0; i < mask_count(call); ++i) block.apply(options.mask(i), mask_at(call, i, at));
        block.keep_triangle(options.causal_keys > 0 ? options.causal_keys + at.row : block.keys);
        // Minus infinity less itself is NaN. Less a finite number, it gives a weight of 0.
        block.find_largest(tops, options.undefined_rows == UndefinedRows::stay ? -infinity() : Floats{-FLT_MAX});
    }

    ZANT_NOINLINE void write_results(const Call& call, const Position& at, const Head& head, const ScoreBlock& weights,
                                     const ScoreBlock::PerRow& sums) const {
        const Sink sink{call};
        const Index rows = weights.rows;
        const MatrixRows weight_rows{weights.scores.row_stride, rows};
        auto product = weight_rows.times(weights.scores.data, rows, {head.packed_values, keys(), mix.columns});
        product.segments.length = weights.keys;
        // The sink has room for a few long rows, so the values need not be read in pieces.
        const bool thin = is_thin();
        const Index width = thin ? 4 * block_columns : block_columns;
        for (Index column = 0; column < mix.columns; column += width) {
            const Block block{at.matrix * scores.rows + at.row, rows, column, lesser(width, mix.columns - column)};
            const Rect out = sink.open(block);
            if (thin) {
                mix_cached_values(
                    {weights.scores, head.v.from(0, column), out, rows, weights.keys, block.columns, 1, false});
            } else {
                multiply(product, column, block.columns, out, NoActivation{});
            }
            for (Index row = 0; row < rows; ++row) {
                // The largest weight is 1, so only a row without weights has a smaller sum.
                const Floats factor = 1 / at_least(Floats{sums[row]}, 0.5F);
                Lengthwise{block.columns}.map(out.at(row, 0), 1, out.at(row, 0), 1,
                                              [=](Floats x) { return x * factor; });
            }
            sink.close(block);
        }
    }
};
ZANT_FIELDS(AttentionKernel, scores, mix, options, second_mask)

/// The tensors of attention. All have the result's batch axes and then two more.
struct AttentionLayouts {
    Layout q;
    Layout k;
    Layout mask;
    Layout v;
    Layout second_mask;
};

ZANT_COLD constexpr AttentionKernel plan_attention(AttentionLayouts tensors, float scale,
                                                   const AttentionOptions& options) {
    // The single queries of heads that share their keys and values become the rows of one matrix.
    const Index heads = tensors.q.rank() - 3;
    if (heads >= 0 && tensors.q.shape[heads + 1] == 1 && tensors.k.strides[heads] == 0 &&
        tensors.v.strides[heads] == 0 && options.causal_keys == 0) {
        Dims swapped = row_major_order(heads + 3);
        swapped[heads] = heads + 1;
        swapped[heads + 1] = heads;
        tensors.q = transposed(tensors.q, swapped);
        tensors.mask = transposed(tensors.mask, swapped);
        tensors.second_mask = transposed(tensors.second_mask, swapped);
    }
    AttentionKernel kernel{batched_product(tensors.q, tensors.k, tensors.mask),
                           batched_product(dense(tensors.mask.shape), tensors.v, tensors.mask), options};
    kernel.scores.alpha = scale;
    if (options.has_second_mask) kernel.second_mask = batched_product(tensors.q, tensors.k, tensors.second_mask).c;
    return kernel;
}

}  // namespace zant::inline ZANT_TARGET::detail
