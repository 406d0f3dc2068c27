// Gather and scatter: reading and writing at indices that come from a tensor.
//
// The grid has the shape of the tensor that is walked in order: a gather's result, or a scatter's updates. The tensor
// that is indexed has a stride of 0 in it along the axes that the indices choose, and the indices add the offset. So
// one kernel serves indices of slices, of single elements and of tuples.
#pragma once

#include "typed_map.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// If several threads find a bad index, the first one's is reported.
inline void report_bad_index(BadIndex& bad, std::int64_t index, Index size) {
    if (__atomic_test_and_set(&bad.found, __ATOMIC_RELAXED)) return;
    bad.index = index;
    bad.size = size;
}

/// A negative index counts from the end. One that is out of range is reported, and the result is false.
ZANT_INLINE bool resolve_index(std::int64_t& index, Index size, BadIndex& bad) {
    if (static_cast<std::uint64_t>(index) < static_cast<std::uint64_t>(size)) [[likely]] {
        return true;
    }
    if (index < -size || index >= size) {
        report_bad_index(bad, index, size);
        return false;
    }
    index += size;
    return true;
}

/// Runs of elements to move, one for each tuple of indices: run i is row i of `to` and of `from`. The indexed one of
/// those is moved on by `offsets[i]` elements.
struct IndexedRuns {
    static constexpr Index most = 256;

    RawRect to;
    RawRect from;
    Index count;
    Index length;
    const Index* offsets;

    /// Calls `function(to, from)` with the addresses of each run. It works on local copies, since the compiler would
    /// load members again after each bytewise store.
    template <bool Scatters>
    ZANT_INLINE void for_each(Index bytes, auto function) const {
        const IndexedRuns runs = *this;
        for (Index i = 0; i < runs.count; ++i) {
            function(runs.to.data + (i * runs.to.row_stride + (Scatters ? runs.offsets[i] : 0)) * bytes,
                     runs.from.data + (i * runs.from.row_stride + (Scatters ? 0 : runs.offsets[i])) * bytes);
        }
    }

    /// Copies runs of `Size` to 2 `Size` bytes, each in two moves that may overlap.
    template <bool Scatters, std::size_t Size>
    ZANT_INLINE void copy_short(Index bytes) const {
        for_each<Scatters>(bytes, [last = length * bytes - Index{Size}](std::byte* target, const std::byte* source) {
            __builtin_memcpy(target, source, Size);
            __builtin_memcpy(target + last, source + last, Size);
        });
    }

    template <bool Scatters>
    ZANT_NOINLINE void copy(Index bytes) const {
        const bool is_dense = length == 1 || (to.column_stride == 1 && from.column_stride == 1);
        const Index size = length * bytes;
        if (length == 1 && bytes == float_bytes) {
            for_each<Scatters>(float_bytes, [](std::byte* target, const std::byte* source) {
                __builtin_memcpy(target, source, float_bytes);
            });
        } else if (is_dense && bytes == float_bytes && size > 32) {
            for_each<Scatters>(float_bytes, [floats = length](std::byte* target, const std::byte* source) {
                copy_row(reinterpret_cast<const float*>(source), reinterpret_cast<float*>(target), floats);
            });
        } else if (!is_dense || size > 32) {
            for_each<Scatters>(bytes, [&](std::byte* target, std::byte* source) {
                copy_raw_rect(bytes, {source, 0, from.column_stride}, {target, 0, to.column_stride}, 1, length);
            });
        } else if (size >= 16) {
            copy_short<Scatters, 16>(bytes);
        } else if (size >= 8) {
            copy_short<Scatters, 8>(bytes);
        } else if (size >= 4) {
            copy_short<Scatters, 4>(bytes);
        } else if (size >= 2) {
            copy_short<Scatters, 2>(bytes);
        } else {
            copy_short<Scatters, 1>(bytes);
        }
    }
};

/// How a tuple of indices, in the grid's tensor 2, chooses a place.
struct Indexing {
    /// int32 or int64.
    ElementType type = ElementType::int64;
    /// From one index of a tuple to the next.
    Index step = 0;
    /// The sizes and strides of the indexed axes.
    Dims sizes;
    Dims strides;

    /// Sets `offsets` from `count` tuples, which are `distance` apart. The result is false at a bad index.
    template <class T>
    ZANT_NOINLINE bool find(const std::byte* indices, Index distance, Index count, Index* __restrict offsets,
                            BadIndex& bad) const {
        for (Index axis = 0; axis < sizes.size(); ++axis) {
            const Index size = sizes[axis];
            const Index stride = strides[axis];
            const std::byte* const first = indices + axis * step * Index{sizeof(T)};
            for (Index i = 0; i < count; ++i) {
                auto index = std::int64_t{load_as<T>(first, i * distance)};
                if (!resolve_index(index, size, bad)) return false;
                offsets[i] = static_cast<Index>(index) * stride + (axis > 0 ? offsets[i] : 0);
            }
        }
        return true;
    }

    /// Covers a range of the grid's tensors 0 and 1 with calls of `function(IndexedRuns)`. Stops at a bad index.
    template <class Function>
    ZANT_INLINE void for_each_run(const Call& call, Range range, Index bytes, Function function) const {
        bool is_good = true;
        Index offsets[IndexedRuns::most];
        for_each_block(*call.epilogue.grid, range, [&](const Block& block) {
            const RawRect to = raw_rect(call.epilogue, 0, bytes, block);
            const RawRect from = raw_rect(call.epilogue, 1, bytes, block);
            const RawRect indices = raw_rect(call.epilogue, 2, size_of(type), block);
            // If a row shares one tuple, it is a run. Otherwise each of its elements is.
            const bool by_rows = indices.column_stride == 0;
            const Index tuples = by_rows ? block.rows : block.columns;
            for (Index row = 0; row < (by_rows ? 1 : block.rows); ++row) {
                for (Index first = 0; first < tuples && is_good; first += IndexedRuns::most) {
                    const auto runs_of = [&](const RawRect& rect, Index size) {
                        const Index distance = by_rows ? rect.row_stride : rect.column_stride;
                        return RawRect{rect.data + (row * rect.row_stride + first * distance) * size, distance,
                                       rect.column_stride};
                    };
                    const Index count = lesser(IndexedRuns::most, tuples - first);
                    const RawRect own = runs_of(indices, size_of(type));
                    is_good = type == ElementType::int64
                                  ? find<std::int64_t>(own.data, own.row_stride, count, offsets, *call.bad_index)
                                  : find<std::int32_t>(own.data, own.row_stride, count, offsets, *call.bad_index);
                    if (is_good)
                        function(IndexedRuns{runs_of(to, bytes), runs_of(from, bytes), count,
                                             by_rows ? block.columns : 1, offsets});
                }
            }
        });
    }
};
ZANT_FIELDS(Indexing, type, step, sizes, strides)

/// The grid's tensors are the result, the data and the indices.
struct GatherKernel {
    Elements elements;
    Index element_bytes = float_bytes;
    Indexing indexing;

    [[nodiscard]] constexpr Index items() const { return elements.items(); }
    [[nodiscard]] static constexpr Index scratch_floats() { return 0; }
    [[nodiscard]] static constexpr double flops() { return 0; }

    void run(const Call& call, Range items) const {
        if (element_bytes == float_bytes && indexing.sizes.size() == 1 && call.epilogue.grid->column_stride(2) != 0) {
            for_each_block(*call.epilogue.grid, elements.of(items), [&](const Block& block) {
                if (indexing.type == ElementType::int64) {
                    gather_singly<std::int64_t>(call, block);
                } else {
                    gather_singly<std::int32_t>(call, block);
                }
            });
            return;
        }
        indexing.for_each_run(call, elements.of(items), element_bytes,
                              [&](const IndexedRuns& runs) { runs.copy<false>(element_bytes); });
    }

    /// Gathers groups of a dense table's floats, up to the first with an index that is negative or too large. Returns
    /// how many.
    template <class T>
    static Index gather_from_table(const std::byte* table, Index size, const std::byte* indices, std::byte* to,
                                   Index count) {
        constexpr Index group = 4;
        // The processor's own prefetch loses its way where the indices jump, as they do from row to row of an image.
        constexpr Index ahead = 96;
        Index done = 0;
        for (; done + group <= count; done += group) {
            prefetch(reinterpret_cast<std::uintptr_t>(table) +
                     static_cast<std::uintptr_t>(load_as<T>(indices, lesser(done + ahead, count - 1))) * float_bytes);
            ZANT_UNROLL
            for (Index i = done; i < done + group; ++i) {
                const T index = load_as<T>(indices, i);
                if (static_cast<std::uint64_t>(index) >= static_cast<std::uint64_t>(size)) return done;
                store_as(to, i, load_as<std::uint32_t>(table, static_cast<Index>(index)));
            }
        }
        return done;
    }

    /// Floats that each have their own index take one loop, in which the loads of indices and of data overlap.
    template <class T>
    ZANT_NOINLINE void gather_singly(const Call& call, const Block block) const {
        const Index size = indexing.sizes[0];
        const Index stride = indexing.strides[0];
        const RawRect to = raw_rect(call.epilogue, 0, float_bytes, block);
        const RawRect from = raw_rect(call.epilogue, 1, float_bytes, block);
        const RawRect indices = raw_rect(call.epilogue, 2, sizeof(T), block);
        BadIndex& bad = *call.bad_index;
        for (Index row = 0; row < block.rows; ++row) {
            Index column = 0;
            if (to.column_stride == 1 && indices.column_stride == 1 && from.column_stride == 0 && stride == 1) {
                column = gather_from_table<T>(from.data + from.position(row, 0) * float_bytes, size,
                                              indices.data + indices.position(row, 0) * Index{sizeof(T)},
                                              to.data + to.position(row, 0) * float_bytes, block.columns);
            }
            for (; column < block.columns; ++column) {
                auto index = std::int64_t{load_as<T>(indices.data, indices.position(row, column))};
                if (!resolve_index(index, size, bad)) return;
                store_as(
                    to.data, to.position(row, column),
                    load_as<std::uint32_t>(from.data, from.position(row, column) + static_cast<Index>(index) * stride));
            }
        }
    }
};
ZANT_FIELDS(GatherKernel, elements, element_bytes, indexing)

/// The grid's tensors are the result, which holds the data already, the updates and the indices.
struct ScatterKernel {
    Index updates = 0;
    ElementType type = ElementType::float32;
    /// `identity` replaces; `add`, `multiply`, `maximum` and `minimum` combine.
    Operation reduction = Operation::identity;
    Indexing indexing;

    /// Indices may repeat, so the updates run in order on one thread.
    [[nodiscard]] static constexpr Index items() { return 1; }
    [[nodiscard]] static constexpr Index scratch_floats() { return 0; }
    [[nodiscard]] static constexpr double flops() { return 0; }

    void run(const Call& call, Range /*items*/) const {
        const Index bytes = size_of(type);
        indexing.for_each_run(call, {0, updates}, bytes, [&](const IndexedRuns& runs) {
            if (reduction == Operation::identity) {
                runs.copy<true>(bytes);
                return;
            }
            const bool adds_floats = reduction == Operation::add && type == ElementType::float32;
            const Index length = runs.length;
            const Index to_step = runs.to.column_stride * bytes;
            const Index from_step = runs.from.column_stride * bytes;
            runs.for_each<true>(bytes, [&](std::byte* to, const std::byte* update) {
                for (Index i = 0; i < length; ++i, to += to_step, update += from_step) {
                    if (adds_floats) {
                        store_as(to, 0, load_as<float>(to) + load_as<float>(update));
                    } else {
                        reduce(to, update);
                    }
                }
            });
        });
    }

    /// Any reduction but a sum of floats.
    ZANT_NOINLINE void reduce(std::byte* to, const std::byte* update) const {
        if (type != ElementType::float32) {
            store_integer(type, to, 0, combined(reduction, load_integer(type, to, 0), load_integer(type, update, 0)));
            return;
        }
        const auto a = load_as<float>(to);
        const auto b = load_as<float>(update);
        switch (reduction) {
            case Operation::multiply: store_as(to, 0, a * b); break;
            case Operation::maximum: store_as(to, 0, first_lane(maximum(Floats{a}, Floats{b}))); break;
            default: store_as(to, 0, first_lane(minimum(Floats{a}, Floats{b})));
        }
    }
};
ZANT_FIELDS(ScatterKernel, updates, type, reduction, indexing)

}  // namespace zant::inline ZANT_TARGET::detail
