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

ZANT_INLINE std::int64_t load_index(bool is_wide, const std::byte* indices, Index position) {
    return is_wide ? load_as<std::int64_t>(indices, position) : load_as<std::int32_t>(indices, position);
}

/// How a tuple of indices, in the grid's tensor 2, chooses a place.
struct Indexing {
    /// int32 or int64.
    ElementType type = ElementType::int64;
    /// From one index of a tuple to the next.
    Index step = 0;
    /// The sizes and strides of the indexed axes.
    Dims sizes;
    Dims strides;

    /// Sets `offset` from the tuple at `position`. A negative index counts from the end. One that is out of range is
    /// reported, and the result is false.
    ZANT_INLINE bool find(const std::byte* indices, Index position, Index& offset, BadIndex& bad) const {
        offset = 0;
        for (Index i = 0; i < sizes.size(); ++i, position += step) {
            const std::int64_t index = load_index(type == ElementType::int64, indices, position);
            if (index < -sizes[i] || index >= sizes[i]) {
                report_bad_index(bad, index, sizes[i]);
                return false;
            }
            offset += static_cast<Index>(index < 0 ? index + sizes[i] : index) * strides[i];
        }
        return true;
    }

    /// Calls `function(to, from, count)` for each run of the grid's tensors 0 and 1 that shares a tuple, with tensor
    /// `indexed` moved to the tuple's place. Stops at a bad index.
    template <class Function>
    ZANT_INLINE void for_each_run(const Call& call, Range range, Index bytes, Index indexed, Function function) const {
        bool is_good = true;
        for_each_block(*call.epilogue.grid, range, [&](const Block& block) {
            const RawRect to = raw_rect(call.epilogue, 0, bytes, block);
            const RawRect from = raw_rect(call.epilogue, 1, bytes, block);
            const RawRect indices = raw_rect(call.epilogue, 2, size_of(type), block);
            const Index count = indices.column_stride == 0 ? block.columns : 1;
            for (Index row = 0; row < block.rows && is_good; ++row) {
                for (Index column = 0; column < block.columns; column += count) {
                    Index offsets[2]{};
                    is_good = find(indices.data, indices.position(row, column), offsets[indexed], *call.bad_index);
                    if (!is_good) break;
                    const auto moved = [&](const RawRect& rect, Index offset) {
                        return RawRect{rect.data + (rect.position(row, column) + offset) * bytes, 0,
                                       rect.column_stride};
                    };
                    function(moved(to, offsets[0]), moved(from, offsets[1]), count);
                }
            }
        });
    }
};
ZANT_FIELDS(Indexing, type, step, sizes, strides)

ZANT_INLINE void copy_run(Index bytes, RawRect from, RawRect to, Index count) {
    if (bytes == float_bytes && count == 1) {
        store_as(to.data, 0, load_as<std::uint32_t>(from.data));
    } else if (bytes == float_bytes && from.column_stride == 1 && to.column_stride == 1) {
        copy_row(reinterpret_cast<const float*>(from.data), reinterpret_cast<float*>(to.data), count);
    } else {
        copy_raw_rect(bytes, from, to, 1, count);
    }
}

/// The grid's tensors are the result, the data and the indices.
struct GatherKernel {
    Elements elements;
    Index element_bytes = float_bytes;
    Indexing indexing;

    [[nodiscard]] constexpr Index items() const { return elements.items(); }
    [[nodiscard]] static constexpr Index scratch_floats() { return 0; }
    [[nodiscard]] static constexpr double flops() { return 0; }

    void run(const Call& call, Range items) const {
        const Index bytes = element_bytes;
        if (bytes == float_bytes && indexing.sizes.size() == 1 && call.epilogue.grid->column_stride(2) != 0) {
            for_each_block(*call.epilogue.grid, elements.of(items),
                           [&](const Block& block) { gather_singly(call, block); });
            return;
        }
        indexing.for_each_run(call, elements.of(items), bytes, 1,
                              [bytes](RawRect to, RawRect from, Index count) { copy_run(bytes, from, to, count); });
    }

    /// The fast path for floats that each have their own index. It works on local copies, since the compiler would load
    /// members again after each bytewise store.
    ZANT_NOINLINE void gather_singly(const Call& call, const Block block) const {
        const bool is_wide = indexing.type == ElementType::int64;
        const Index size = indexing.sizes[0];
        const Index stride = indexing.strides[0];
        const RawRect to = raw_rect(call.epilogue, 0, float_bytes, block);
        const RawRect from = raw_rect(call.epilogue, 1, float_bytes, block);
        const RawRect indices = raw_rect(call.epilogue, 2, size_of(indexing.type), block);
        for (Index row = 0; row < block.rows; ++row) {
            for (Index column = 0; column < block.columns; ++column) {
                const std::int64_t index = load_index(is_wide, indices.data, indices.position(row, column));
                if (index < -size || index >= size) {
                    report_bad_index(*call.bad_index, index, size);
                    return;
                }
                const Index offset = static_cast<Index>(index < 0 ? index + size : index) * stride;
                store_as(to.data, to.position(row, column),
                         load_as<std::uint32_t>(from.data, from.position(row, column) + offset));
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
        indexing.for_each_run(call, {0, updates}, bytes, 0, [&](RawRect to, RawRect from, Index count) {
            if (reduction == Operation::identity) {
                copy_run(bytes, from, to, count);
                return;
            }
            for (Index i = 0; i < count; ++i) {
                reduce(to.data + i * to.column_stride * bytes, from.data + i * from.column_stride * bytes);
            }
        });
    }

    void reduce(std::byte* to, const std::byte* update) const {
        if (type != ElementType::float32) {
            store_integer(type, to, 0, combined(reduction, load_integer(type, to, 0), load_integer(type, update, 0)));
            return;
        }
        const auto a = load_as<float>(to);
        const auto b = load_as<float>(update);
        switch (reduction) {
            case Operation::add: store_as(to, 0, a + b); break;
            case Operation::multiply: store_as(to, 0, a * b); break;
            case Operation::maximum: store_as(to, 0, first_lane(maximum(Floats{a}, Floats{b}))); break;
            default: store_as(to, 0, first_lane(minimum(Floats{a}, Floats{b})));
        }
    }
};
ZANT_FIELDS(ScatterKernel, updates, type, reduction, indexing)

}  // namespace zant::inline ZANT_TARGET::detail
