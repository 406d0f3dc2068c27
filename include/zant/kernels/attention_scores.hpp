// What attention does to a block of scores between its two products: the masks, and the Softmax.
#pragma once

#include <cfloat>
#include <cstdint>

#include "../simd/math.hpp"
#include "lines.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Lane i of the result combines the lanes of `vectors[i]`. That takes far fewer shuffles than one vector at a time.
template <class Combine>
ZANT_INLINE Floats each_across_lanes(const Floats (&vectors)[lanes], Combine combine) {
    Floats tree[2 * lanes - 1];
    ZANT_UNROLL
    for (Index i = 0; i < 2 * lanes - 1; ++i) {
        const Index left = 2 * (i - lanes);
        tree[i] = i < lanes ? vectors[i] : combine(evens(tree[left], tree[left + 1]), odds(tree[left], tree[left + 1]));
    }
    return tree[2 * lanes - 2];
}

/// How a tensor masks the scores: it is added to them, or it is the condition of a Where between them and `fill`.
struct AttentionMask {
    /// Exporters write minus infinity or the lowest float. Beside an ordinary score, this too gives a weight of 0.
    static constexpr float masked_score = -1e30F;

    enum class Kind : std::uint8_t { added, fills_where_false, fills_where_true };
    Kind kind = Kind::added;
    float fill = 0;

    /// `hidden` where the tensor's element `x` hides a score or replaces it, and `visible` elsewhere.
    ZANT_INLINE Floats choose(Floats x, Floats hidden, Floats visible) const {
        if (kind == Kind::added) return select(x <= masked_score, hidden, visible);
        return kind == Kind::fills_where_false ? select(x == 0, hidden, visible) : select(x == 0, visible, hidden);
    }

    [[nodiscard]] ZANT_NOINLINE bool hides_all(const float* x, Index count) const {
        Floats visible = 0;
        for (Index i = 0; i < count; i += lanes)
            visible = visible + keep_first(choose(load_up_to(x + i, count - i), 0, 1), count - i, 0);
        return first_lane(across_lanes(visible, Plus{})) == 0;
    }

    /// How many of the first `keys` remain if those at the end, which `mask` hides from all its rows, are left out.
    [[nodiscard]] Index visible_keys(const Rect& mask, Index rows, Index keys) const {
        constexpr Index step = 16;
        if (mask.column_stride != 1) return keys;
        Index end = 0;
        // In a causal mask the last row sees the most, so that the others are only checked.
        for (Index row = mask.row_stride == 0 ? 0 : rows - 1; row >= 0 && end < keys; --row) {
            if (end > 0 && hides_all(mask.at(row, end), keys - end)) continue;
            Index first = (keys - 1) / step * step;
            while (first > end && hides_all(mask.at(row, first), lesser(step, keys - first))) first -= step;
            end = lesser(first + step, keys);
        }
        return end;
    }
};
ZANT_FIELDS(AttentionMask, kind, fill)

/// The scores of up to `block_rows` queries, in scratch. Each row has room for whole vectors, and one more row follows.
struct ScoreBlock {
    /// A number for each row, with room for a whole last vector.
    using PerRow = float[block_rows + 16];

    Rect scores;
    Index rows;
    Index keys;

    /// Squeezes the scores into the range from -`limit` to `limit`.
    ZANT_NOINLINE void cap(float limit) const {
        for (Index row = 0; row < rows; ++row) {
            float* const y = scores.at(row, 0);
            for (Index i = 0; i < keys; i += lanes) store(y + i, limit * tanh(load(y + i) / limit));
        }
    }

    ZANT_NOINLINE void apply(AttentionMask mask, const Rect& tensor) const {
        if (mask.kind == AttentionMask::Kind::added) {
            combine(tensor, Plus{});
        } else {
            combine(tensor,
                    [=](Floats score, Floats x) ZANT_LAMBDA_INLINE { return mask.choose(x, mask.fill, score); });
        }
    }

    /// Row r keeps its first `visible` + r scores. All others, up to a whole vector, become minus infinity.
    ZANT_NOINLINE void keep_triangle(Index visible) const {
        for (Index row = 0; row < rows; ++row) {
            float* const y = scores.at(row, 0);
            const Index kept = lesser(visible + row, keys);
            for (Index i = kept / lanes * lanes; i < keys; i += lanes)
                store(y + i, keep_first(load(y + i), kept - i, -infinity()));
        }
    }

    /// Finds each row's largest score, but no less than `least`. It may miss a NaN, which still reaches the row's sum.
    ZANT_NOINLINE void find_largest(PerRow& tops, Floats least) const {
        const auto larger = [](Floats a, Floats b) ZANT_LAMBDA_INLINE { return at_least(a, b); };
        const Lengthwise line{round_up(keys, lanes)};
        reduce(tops, larger, [&](Index row) ZANT_LAMBDA_INLINE {
            return line.fold_vectors(scores.at(row, 0), least, AsIs{}, larger);
        });
    }

    /// Turns the scores into weights that are still to be divided by their `sums`.
    ZANT_NOINLINE void exponentiate(const PerRow& tops, PerRow& sums) const {
        const Index count = keys;
        reduce(sums, Plus{}, [&](Index row) ZANT_LAMBDA_INLINE {
            float* const y = scores.at(row, 0);
            const Floats top = tops[row];
            Floats sum = 0;
            for (Index i = 0; i < count; i += lanes) {
                const Floats power = exp_of_negative(load(y + i) - top);
                store(y + i, power);
                sum = sum + power;
            }
            return sum;
        });
    }

    /// A Softmax is NaN in a whole row or nowhere in it.
    void clear_nan_rows(PerRow& sums) const {
        for (Index row = 0; row < rows; ++row) {
            // The bits are tested, since -ffast-math assumes that no float is NaN.
            const auto bits = load_as<std::uint32_t>(reinterpret_cast<const std::byte*>(sums), row);
            if ((bits & 0x7FFFFFFFU) <= 0x7F800000U) continue;
            fill(scores.at(row, 0), keys, 0);
            sums[row] = 0;
        }
    }

private:
    template <class Function>
    ZANT_INLINE void combine(const Rect& other, Function function) const {
        const Index count = keys;
        const Rect spare = scores.from(rows, 0);
        for (Index row = 0; row < rows; ++row) {
            if (other.column_stride != 1) copy_rect(other.from(row, 0), spare, 1, count);
            const float* const x = other.column_stride != 1 ? spare.data : other.at(row, 0);
            float* const y = scores.at(row, 0);
            Index i = 0;
            for (; i + lanes <= count; i += lanes) store(y + i, function(load(y + i), load(x + i)));
            if (i < count) store(y + i, function(load(y + i), load_first(x + i, count - i)));
        }
    }

    /// Combines the lanes of `of_row(row)` for each row.
    template <class Combine, class Function>
    ZANT_INLINE void reduce(PerRow& results, Combine combine_lanes, Function of_row) const {
        for (Index first = 0; first < rows; first += lanes) {
            Floats parts[lanes];
            ZANT_NO_UNROLL
            for (Index i = 0; i < lanes; ++i) parts[i] = first + i < rows ? of_row(first + i) : Floats{0};
            store(results + first, each_across_lanes(parts, combine_lanes));
        }
    }
};

}  // namespace zant::inline ZANT_TARGET::detail
