// What reductions and normalizations share. A *line* is the elements that one result combines, such as a row of a
// softmax. The same formula runs on either of two layouts, through the `fold` and `map` of these types:
//
//     Lengthwise: a line is dense            Crosswise: neighbouring lines are
//     [ a0 a1 a2 a3 ][ a4 a5 a6 a7 ]         [ a0 b0 c0 d0 ] ... [ a1 b1 c1 d1 ] ...
#pragma once

#include <optional>

#include "call.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// An input as [outer][length][inner], with lines along `length` and a stride of 1 along `inner`. The output is dense
/// in the same order.
struct Lines {
    Index outer = 1;
    Index outer_step = 0;
    Index length = 1;
    Index step = 1;
    Index inner = 1;

    [[nodiscard]] constexpr bool lengthwise() const { return inner == 1 && step == 1; }
    [[nodiscard]] constexpr double elements() const { return static_cast<double>(outer * length * inner); }
};
ZANT_FIELDS(Lines, outer, outer_step, length, step, inner)

/// The lines along `axes` of a tensor traversed in `order`, if those axes are neighbours there and the strides allow.
constexpr std::optional<Lines> find_lines(const Layout& layout, const Dims& order, const Dims& axes) {
    Shape sizes{1, 1, 1};
    Index group = 0;
    for (const Index axis : order) {
        if (layout.shape[axis] == 1) continue;
        const bool along = contains(axes, axis);
        if (along && group == 2) return std::nullopt;
        group = along ? 1 : (group == 0 ? 0 : 2);
        sizes[group] *= layout.shape[axis];
    }
    const std::optional<Layout> merged = reshaped(transposed(layout, order), sizes);
    if (!merged || (sizes[2] > 1 && merged->strides[2] != 1)) return std::nullopt;
    return Lines{sizes[0], merged->strides[0], sizes[1], sizes[1] > 1 ? merged->strides[1] : sizes[2], sizes[2]};
}

/// One line that is dense in memory.
struct Lengthwise {
    Index length;

    ZANT_INLINE static Floats first(const float* x) { return load_one(x); }

    /// Combines `term(element)` over the line, and returns the result in every lane.
    template <class Term, class Combine>
    ZANT_INLINE Floats fold(const float* x, Index /*step*/, Floats neutral, Term term, Combine combine) const {
        return across_lanes(fold_vectors(x, neutral, term, combine), combine);
    }

    /// The same, but the lanes are still to be combined with each other.
    template <class Term, class Combine>
    ZANT_INLINE Floats fold_vectors(const float* x, Floats neutral, Term term, Combine combine) const {
        Floats sum = neutral;
        Index i = 0;
        if (length >= 4 * lanes) {
            Floats sums[4]{neutral, neutral, neutral, neutral};
            for (; i + 4 * lanes <= length; i += 4 * lanes) {
                ZANT_UNROLL
                for (Index v = 0; v < 4; ++v) sums[v] = combine(sums[v], term(load(x + i + v * lanes)));
            }
            sum = combine(combine(sums[0], sums[1]), combine(sums[2], sums[3]));
        }
        for (; i + lanes <= length; i += lanes) sum = combine(sum, term(load(x + i)));
        if (i < length) sum = combine(sum, keep_first(term(load_first(x + i, length - i)), length - i, neutral));
        return sum;
    }

    template <class Function>
    ZANT_INLINE void map(const float* x, Index /*step*/, float* y, Index /*y_step*/, Function function) const {
        Index i = 0;
        for (; i + lanes <= length; i += lanes) store(y + i, function(load(x + i)));
        if (i < length) store_first(y + i, function(load_first(x + i, length - i)), length - i);
    }
};

/// Up to `lanes` lines side by side, one in each lane.
struct Crosswise {
    Index length;
    Index count;

    ZANT_INLINE Floats first(const float* x) const { return load_up_to(x, count); }

    template <class Term, class Combine>
    ZANT_INLINE Floats fold(const float* x, Index step, Floats neutral, Term term, Combine combine) const {
        // Sums are taken in bands, since one long sum over an image has a rounding error that would show.
        constexpr Index band = 128;
        Floats total = neutral;
        for (Index first = 0; first < length; first += band) {
            const Index end = lesser(first + band, length);
            Floats even = neutral;
            Floats odd = neutral;
            Index i = first;
            for (; i + 2 <= end; i += 2) {
                even = combine(even, term(load_up_to(x + i * step, count)));
                odd = combine(odd, term(load_up_to(x + (i + 1) * step, count)));
            }
            if (i < end) even = combine(even, term(load_up_to(x + i * step, count)));
            total = combine(total, combine(even, odd));
        }
        return total;
    }

    template <class Function>
    ZANT_INLINE void map(const float* x, Index step, float* y, Index y_step, Function function) const {
        for (Index i = 0; i < length; ++i)
            store_up_to(y + i * y_step, function(load_up_to(x + i * step, count)), count);
    }
};

/// Up to `lanes` dense lines, transposed so that they lie side by side. On a line of a few vectors, combining the lanes
/// would take longer than all else.
struct ShortLines {
    static constexpr Index longest = 4 * lanes;

    Index count;
    /// [position][lane]. Lanes without a line hold zeros.
    float values[longest * lanes];

    static constexpr bool suit(const Lines& lines) {
        return lanes > 1 && lines.lengthwise() && lines.length <= longest && lines.outer >= lanes;
    }

    /// Takes the first lines of the range `outer`.
    ShortLines(const Lines& lines, const float* x, Range outer) : count{lesser(lanes, outer.end - outer.begin)} {
        if (count < lanes) fill(values, lines.length * lanes, 0);
        copy_rect(input_rect(x + outer.begin * lines.outer_step, 1, lines.outer_step), {values, lanes, 1}, lines.length,
                  count);
    }
};

using AsIs = NoActivation;
struct Plus {
    ZANT_INLINE Floats operator()(Floats a, Floats b) const { return a + b; }
};

/// Calls `function(line, x, x_step, y, y_step)` for all lines at the positions `outer`, and runs the tail over what it
/// wrote.
template <class Function>
ZANT_INLINE void map_lines(const Lines& lines, const Call& call, Range outer, Function function) {
    // The tail waits for this many results, which repay its call and are still in L1.
    constexpr Index tail_floats = 2048;
    const Index outer_size = lines.length * lines.inner;
    Index finished = outer.begin * outer_size;
    const auto crosswise = [&](const float* x, Index x_step, float* y, Index y_step, Index count)
                               __attribute__((noinline)) {
                                   for (Index j = 0; j < count; j += lanes)
                                       function(Crosswise{lines.length, count - j}, x + j, x_step, y + j, y_step);
                               };
    for (Index i = outer.begin, count = 1; i < outer.end; i += count) {
        const float* x = call.input(0) + i * lines.outer_step;
        float* y = call.output() + i * outer_size;
        if (ShortLines::suit(lines)) {
            ShortLines group{lines, call.input(0), {i, outer.end}};
            count = group.count;
            crosswise(group.values, lanes, group.values, lanes, lanes);
            copy_rect({group.values, 1, lanes}, {y, lines.length, 1}, count, lines.length);
        } else if (lines.lengthwise()) {
            function(Lengthwise{lines.length}, x, 1, y, 1);
        } else {
            crosswise(x, lines.step, y, lines.inner, lines.inner);
        }
        const Index written = (i + count) * outer_size;
        if (written - finished < tail_floats && i + count < outer.end) continue;
        finish_in_place(call.epilogue, {finished, written});
        finished = written;
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
