// The positions, as int64, of the largest or smallest elements of lines.
#pragma once

#include "../simd/math.hpp"
#include "convert.hpp"
#include "lines.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The positions of the best `count` elements of each line, the best first. NaN is larger than any number.
///
/// Elements are compared by their *keys*, which are int64 for every type. Scratch holds the best entries so far, with
/// the worst of them first: sorted if they are few, and otherwise as a heap. Most groups of 32 keys have none that is
/// better than that worst one, which a few vector instructions show.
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

    /// A float's sign and magnitude as two's complement, which has the same order.
    ZANT_INLINE static std::int32_t ordered(std::int32_t bits) {
        const std::int32_t size = bits & INT32_MAX;
        const std::int32_t is_nan = -static_cast<std::int32_t>(size > 0x7F800000);
        return (((size ^ (bits >> 31)) - (bits >> 31)) & ~is_nan) | (INT32_MAX & is_nan);
    }

    /// A padded run of keys, which are larger for a better element.
    struct Keys {
        const std::byte* data;
        std::int64_t flip;

        ZANT_INLINE std::int64_t operator[](Index i) const { return load_as<std::int64_t>(data, i) ^ flip; }

        [[nodiscard]] ZANT_INLINE bool group_is_below(Index group, std::int64_t bound) const {
            std::int64_t below = -1;
            ZANT_UNROLL_VECTORS
            for (Index i = 0; i < run_group; ++i) below &= -static_cast<std::int64_t>((*this)[group + i] < bound);
            return below != 0;
        }
    };

    [[nodiscard]] Keys read_keys(RunReader& reader, const Call& call, Index first, Index step, Index size) const {
        TypedRun run = reader.read(type, call.input<std::byte>(0), first, step, size);
        if (type == ElementType::float32) {
            map_run<std::int32_t>([](std::int32_t bits) { return std::int64_t{ordered(bits)}; }, size, run.spare(),
                                  run.data);
            run.data = run.spare();
        } else {
            run.convert(ElementType::int64, size);
        }
        return {run.data, largest ? 0 : -1};
    }

    [[nodiscard]] ZANT_INLINE bool is_better(const Entry& a, const Entry& b) const {
        // Without branches, since the outcome is as good as random.
        const auto bit = [](bool truth) { return static_cast<unsigned>(truth); };
        return (bit(a.key > b.key) | (bit(a.key == b.key) & bit((a.position > b.position) == prefers_last))) != 0;
    }

    /// Puts `entry` at or below `place` in a heap whose top is its worst entry.
    ZANT_NOINLINE void sift_down(std::byte* heap, Index size, Index place, Entry entry) const {
        for (Index child = 2 * place + 1; child < size; place = child, child = 2 * place + 1) {
            if (child + 1 < size)
                child += static_cast<Index>(is_better(load_as<Entry>(heap, child), load_as<Entry>(heap, child + 1)));
            if (is_better(load_as<Entry>(heap, child), entry)) break;
            store_as(heap, place, load_as<Entry>(heap, child));
        }
        store_as(heap, place, entry);
    }

    /// Up to here, moving half of the entries is faster than the unpredictable steps through a heap.
    [[nodiscard]] constexpr bool is_sorted() const { return count <= 64; }

    /// Puts `entry`, which is the latest, at `place` or further on, among the better entries.
    ZANT_INLINE void insert(std::byte* best, Index place, Entry entry) const {
        if (!is_sorted()) {
            sift_down(best, count, place, entry);
            return;
        }
        for (const Index last = count - 1; place < last; ++place) {
            const auto next = load_as<Entry>(best, place + 1);
            if (prefers_last ? entry.key < next.key : entry.key <= next.key) break;
            store_as(best, place, next);
        }
        store_as(best, place, entry);
    }

    void run(const Call& call, Range items) const {
        // Lines go side by side if that is how they lie, or if they are too short to repay a call each.
        const bool are_apart = lines.inner == 1 && lines.length <= run_group;
        const Index result_step = are_apart ? count : 1;
        RunReader reader;
        for (Index item = items.begin, size = 0; item < items.end; item += size) {
            const Index outer = item / lines.inner;
            const Index inner = item % lines.inner;
            const Index first = outer * lines.outer_step + inner;
            std::byte* const y =
                call.output<std::byte>() + (outer * count * lines.inner + inner) * Index{sizeof(std::int64_t)};
            size = lesser(are_apart ? Places::width : lesser(Places::width, lines.inner - inner), items.end - item);
            if (count > Places::most || size < 8) {
                size = 1;
                rank_line(reader, call, first, y);
                continue;
            }
            Places places[1 + Places::most];
            for (std::int64_t& key : places[0].keys) key = INT64_MAX;
            for (std::int64_t& position : places[0].positions) position = 0;
            for (Index seen = 0; seen < lines.length; ++seen) {
                // Only a better key moves another down, so the search starts from the preferred end.
                const Index i = prefers_last ? lines.length - 1 - seen : seen;
                const Keys keys =
                    read_keys(reader, call, first + i * lines.step, are_apart ? lines.outer_step : 1, size);
                if (seen < count) places[seen + 1] = places[0];
                for (Index p = lesser(seen + 1, count); p > 0; --p)
                    offer(keys, i, size, p > seen, places[p - 1], places[p]);
            }
            for (Index p = 0; p < count; ++p) {
                for (Index j = 0; j < size; ++j)
                    store_as(y, p * lines.inner + j * result_step, places[p + 1].positions[j]);
            }
        }
    }

    void rank_line(RunReader& reader, const Call& call, Index first, std::byte* y) const {
        auto* best = reinterpret_cast<std::byte*>(call.scratch);
        for (Index start = 0; start < lines.length; start += RunReader::longest) {
            const Index size = lesser(RunReader::longest, lines.length - start);
            const Keys keys = read_keys(reader, call, first + start * lines.step, lines.step, size);
            Index i = 0;
            for (; i < lesser(size, count - start); ++i) insert(best, count - 1 - start - i, {keys[i], start + i});
            while (i < size) {
                const Index group = i & -run_group;
                const Index end = lesser(group + run_group, size);
                std::int64_t worst = load_as<Entry>(best).key;
                if (end - i == run_group && keys.group_is_below(group, worst)) i = end;
                for (; i < end; ++i) {
                    if (keys[i] < worst || (keys[i] == worst && !prefers_last)) continue;
                    insert(best, 0, {keys[i], start + i});
                    worst = load_as<Entry>(best).key;
                }
            }
        }
        for (Index last = count - 1; last >= 0; --last) {
            store_as(y, last * lines.inner, load_as<Entry>(best, is_sorted() ? count - 1 - last : 0).position);
            if (!is_sorted()) sift_down(best, last, 0, load_as<Entry>(best, last));
        }
    }

    /// The entries at one place, such as the second best, of lines that go side by side. Place 0 is better than all.
    struct Places {
        static constexpr Index width = 2 * run_group;
        static constexpr Index most = 8;

        std::int64_t keys[width];
        std::int64_t positions[width];
    };

    /// A step of an insertion sort, in each line and without branches. If the new entry beats the one in `place`, that
    /// place goes to the worse of the new entry and the one `above`.
    ZANT_NOINLINE static void offer(const Keys keys, std::int64_t position, Index size, bool is_vacant,
                                    const Places& __restrict above, Places& __restrict place) {
        const auto choose = [](std::int64_t mask, std::int64_t yes, std::int64_t no) {
            return no ^ ((yes ^ no) & mask);
        };
        const std::int64_t vacant = -static_cast<std::int64_t>(is_vacant);
        for (Index first = 0; first < size; first += run_group) {
            for (Index i = 0; i < run_group; ++i) {
                const Index j = first + i;
                const std::int64_t key = keys[j];
                const std::int64_t beats_above = -static_cast<std::int64_t>(key > above.keys[j]);
                const std::int64_t beats = -static_cast<std::int64_t>(key > place.keys[j]) | vacant;
                place.keys[j] = choose(beats, choose(beats_above, above.keys[j], key), place.keys[j]);
                place.positions[j] =
                    choose(beats, choose(beats_above, above.positions[j], position), place.positions[j]);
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
    [[nodiscard]] ZANT_INLINE Floats extreme_of(const Line& line, const float* x, Index step) const {
        const Floats sign = largest ? 1.0F : -1.0F;
        const auto oriented = [&](Floats value) { return value * sign; };
        return sign * line.fold(x, step, -infinity(), oriented, [](Floats a, Floats b) { return maximum(a, b); });
    }

    [[nodiscard]] Floats search_lengthwise(const float* x) const {
        const Floats extreme = extreme_of(Lengthwise{lines.length}, x, 1);
        Floats best = static_cast<float>(longest_line);
        for (Index i = 0; i < lines.length; i += lanes) {
            const Index left = lines.length - i;
            const Floats found = rating(load_up_to(x + i, left), extreme, lane_numbers() + static_cast<float>(i));
            best = at_most(best, left < lanes ? keep_first(found, left, best) : found);
        }
        return across_lanes(best, [](Floats a, Floats b) { return at_most(a, b); });
    }

    [[nodiscard]] Floats search_crosswise(const float* x, Index step, Index count) const {
        const Floats extreme = extreme_of(Crosswise{lines.length, count}, x, step);
        Floats best = static_cast<float>(longest_line);
        for (Index i = 0; i < lines.length; ++i) {
            best = at_most(best, rating(load_up_to(x + i * step, count), extreme, static_cast<float>(i)));
        }
        return best;
    }

    static void write(const Call& call, Index first, Index count, Floats ratings) {
        float positions[lanes];
        store(positions, abs(ratings));
        for (Index k = 0; k < count; ++k)
            store_as(call.output<std::byte>(), first + k, static_cast<std::int64_t>(positions[k]));
    }

    void run(const Call& call, Range items) const {
        if (ShortLines::suit(lines)) {
            for (Index item = items.begin; item < items.end; item += lanes) {
                const ShortLines group{lines, call.input(0), {item, items.end}};
                write(call, item, group.count, search_crosswise(group.values, lanes, lanes));
            }
            return;
        }
        for (Index item = items.begin; item < items.end; ++item) {
            const Index outer = pieces() == 1 ? item : item / pieces();
            const Index first = (item - outer * pieces()) * width;
            const float* x = call.input(0) + outer * lines.outer_step;
            for (Index j = first; j < lesser(first + width, lines.inner); j += lanes) {
                const Index count = lesser(lanes, lines.inner - j);
                write(call, outer * lines.inner + j, count,
                      lines.lengthwise() ? search_lengthwise(x) : search_crosswise(x + j, lines.step, count));
            }
        }
    }
};
ZANT_FIELDS(ArgExtremeKernel, lines, largest, prefers_last)

}  // namespace zant::inline ZANT_TARGET::detail
