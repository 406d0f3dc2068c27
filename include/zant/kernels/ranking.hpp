// The positions, as int64, of the largest or smallest elements of lines.
#pragma once

#include "../simd/math.hpp"
#include "lines.hpp"
#include "typed.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The positions of the best `count` elements of each line, the best first. NaN is larger than any number. A heap in
/// scratch holds the best so far.
struct TopKKernel {
    Lines lines;
    ElementType type = ElementType::float32;
    /// From 1 to the lines' length.
    Index count = 1;
    bool largest = true;
    /// Which of equal elements is the better.
    bool prefers_last = false;

    struct Entry {
        std::int64_t key;
        std::int64_t position;
    };

    [[nodiscard]] constexpr Index items() const { return lines.outer * lines.inner; }
    [[nodiscard]] constexpr Index scratch_floats() const { return count * Index{sizeof(Entry)} / float_bytes; }
    [[nodiscard]] constexpr double flops() const { return 64 * lines.elements(); }

    /// An integer that is larger for a better element. A float's sign and magnitude become two's complement.
    [[nodiscard]] ZANT_INLINE std::int64_t key(const std::byte* x, Index position) const {
        std::int64_t value = 0;
        if (type == ElementType::float32) {
            const auto bits = load_as<std::int32_t>(x, position);
            const std::int32_t size = bits & INT32_MAX;
            value = size > 0x7F800000 ? INT32_MAX : (size ^ (bits >> 31)) - (bits >> 31);
        } else {
            value = load_integer(type, x, position);
        }
        return largest ? value : ~value;
    }

    [[nodiscard]] ZANT_INLINE bool is_better(const Entry& a, const Entry& b) const {
        return a.key != b.key ? a.key > b.key : (a.position > b.position) == prefers_last;
    }

    /// Puts `entry` at or below `place` in a heap whose top is its worst entry.
    ZANT_NOINLINE void sift_down(std::byte* heap, Index size, Index place, Entry entry) const {
        for (Index child = 2 * place + 1; child < size; place = child, child = 2 * place + 1) {
            if (child + 1 < size && is_better(load_as<Entry>(heap, child), load_as<Entry>(heap, child + 1))) ++child;
            if (is_better(load_as<Entry>(heap, child), entry)) break;
            store_as(heap, place, load_as<Entry>(heap, child));
        }
        store_as(heap, place, entry);
    }

    void run(const Call& call, Range items) const {
        auto* heap = reinterpret_cast<std::byte*>(call.scratch);
        for (Index item = items.begin; item < items.end; ++item) {
            const Index outer = item / lines.inner;
            const Index inner = item % lines.inner;
            const auto entry = [&](Index i) {
                return Entry{key(call.input<std::byte>(0), outer * lines.outer_step + inner + i * lines.step), i};
            };
            for (Index i = count - 1; i >= 0; --i) sift_down(heap, count, i, entry(i));
            for (Index i = count; i < lines.length; ++i) {
                if (const Entry next = entry(i); is_better(next, load_as<Entry>(heap))) sift_down(heap, count, 0, next);
            }
            for (Index last = count - 1; last >= 0; --last) {
                store_as(call.output<std::byte>(), (outer * count + last) * lines.inner + inner,
                         load_as<Entry>(heap).position);
                sift_down(heap, last, 0, load_as<Entry>(heap, last));
            }
        }
    }
};
ZANT_FIELDS(TopKKernel, lines, type, count, largest, prefers_last)

/// The position of the largest or smallest float of each line, or of its NaN. One pass finds the value, and a second
/// its position.
struct ArgExtremeKernel {
    /// Positions are held in floats, which are exact up to here.
    static constexpr Index longest_line = Index{1} << 24;
    /// How many neighbouring lines make one item.
    static constexpr Index width = 16;

    Lines lines;
    bool largest = true;
    bool prefers_last = false;

    [[nodiscard]] constexpr Index pieces() const { return ceil_div(lines.inner, width); }
    [[nodiscard]] constexpr Index items() const { return lines.outer * pieces(); }
    [[nodiscard]] static constexpr Index scratch_floats() { return 0; }
    [[nodiscard]] constexpr double flops() const { return 8 * lines.elements(); }

    /// What the search minimizes: the position of a match, negated if the last is wanted, or else a large number.
    [[nodiscard]] ZANT_INLINE Floats rating(Floats x, Floats extreme, Floats position) const {
        return select((x == extreme) | (x != x), prefers_last ? -position : position, static_cast<float>(longest_line));
    }

    template <class Line>
    [[nodiscard]] ZANT_INLINE Floats extreme_of(const Line& line, const float* x) const {
        const Floats sign = largest ? 1.0F : -1.0F;
        const auto oriented = [&](Floats value) { return value * sign; };
        return sign * line.fold(x, lines.step, -infinity(), oriented, [](Floats a, Floats b) { return maximum(a, b); });
    }

    [[nodiscard]] Floats search_lengthwise(const float* x) const {
        const Floats extreme = extreme_of(Lengthwise{lines.length}, x);
        Floats best = static_cast<float>(longest_line);
        for (Index i = 0; i < lines.length; i += lanes) {
            const Index left = lines.length - i;
            const Floats found = rating(load_up_to(x + i, left), extreme, lane_numbers() + static_cast<float>(i));
            best = at_most(best, left < lanes ? keep_first(found, left, best) : found);
        }
        return across_lanes(best, [](Floats a, Floats b) { return at_most(a, b); });
    }

    [[nodiscard]] Floats search_crosswise(const float* x, Index count) const {
        const Floats extreme = extreme_of(Crosswise{lines.length, count}, x);
        Floats best = static_cast<float>(longest_line);
        for (Index i = 0; i < lines.length; ++i) {
            best = at_most(best, rating(load_up_to(x + i * lines.step, count), extreme, static_cast<float>(i)));
        }
        return best;
    }

    void run(const Call& call, Range items) const {
        for (Index item = items.begin; item < items.end; ++item) {
            const Index outer = pieces() == 1 ? item : item / pieces();
            const Index first = (item - outer * pieces()) * width;
            const float* x = call.input(0) + outer * lines.outer_step;
            for (Index j = first; j < lesser(first + width, lines.inner); j += lanes) {
                const Index count = lesser(lanes, lines.inner - j);
                float positions[lanes];
                store(positions, abs(lines.lengthwise() ? search_lengthwise(x) : search_crosswise(x + j, count)));
                for (Index k = 0; k < count; ++k) {
                    store_as(call.output<std::byte>(), outer * lines.inner + j + k,
                             static_cast<std::int64_t>(positions[k]));
                }
            }
        }
    }
};
ZANT_FIELDS(ArgExtremeKernel, lines, largest, prefers_last)

}  // namespace zant::inline ZANT_TARGET::detail
