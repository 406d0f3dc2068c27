// Shapes with strides, and the operations on them that move no data.
#pragma once

#include <optional>

#include "dims.hpp"

namespace zant {

/// Where a tensor's elements lie: its logical shape, and the step along each axis, in elements.
struct Layout {
    Shape shape;
    Dims strides;

    [[nodiscard]] ZANT_INLINE constexpr Index rank() const { return shape.size(); }
};

}  // namespace zant

namespace zant::inline ZANT_TARGET::detail {

// An *order* lists a tensor's axes from the slowest in memory to the fastest.

ZANT_NOINLINE constexpr Dims row_major_order(Index rank) {
    Dims order;
    for (Index axis = 0; axis < rank; ++axis) order.push_back(axis);
    return order;
}

/// Row-major, except that `inner` is the fastest axis.
ZANT_NOINLINE constexpr Dims order_ending_in(Index rank, Index inner) {
    Dims order;
    for (Index axis = 0; axis < rank; ++axis) {
        if (axis != inner) order.push_back(axis);
    }
    if (inner < rank) order.push_back(inner);
    return order;
}

constexpr Dims channels_last_order(Index rank) { return order_ending_in(rank, 1); }

/// The order that `layout` has. Axes that do not move through memory keep their logical place.
ZANT_NOINLINE constexpr Dims order_of(const Layout& layout) {
    Dims order = row_major_order(layout.rank());
    const auto moves = [&](Index axis) { return layout.shape[axis] > 1 && layout.strides[axis] != 0; };
    for (Index i = 0; i < order.size(); ++i) {
        for (Index j = i + 1; j < order.size() && moves(order[i]); ++j) {
            if (moves(order[j]) && magnitude(layout.strides[order[j]]) > magnitude(layout.strides[order[i]])) {
                const Index slower = order[j];
                order[j] = order[i];
                order[i] = slower;
            }
        }
    }
    return order;
}

ZANT_NOINLINE constexpr Layout dense(const Shape& shape, const Dims& order) {
    Layout layout{shape, shape};
    Index stride = 1;
    for (Index i = order.size() - 1; i >= 0; --i) {
        layout.strides[order[i]] = stride;
        stride *= greater(shape[order[i]], 1);
    }
    return layout;
}

constexpr Layout dense(const Shape& shape) { return dense(shape, row_major_order(shape.size())); }

/// Whether both reach the same elements at the same places; the stride of an axis of one element means nothing.
constexpr bool same_places(const Layout& a, const Layout& b) {
    if (a.shape != b.shape) return false;
    for (Index axis = 0; axis < a.rank(); ++axis) {
        if (a.shape[axis] > 1 && a.strides[axis] != b.strides[axis]) return false;
    }
    return true;
}

constexpr bool is_dense(const Layout& layout, const Dims& order) {
    return same_places(layout, dense(layout.shape, order));
}

constexpr bool is_row_major(const Layout& layout) { return same_places(layout, dense(layout.shape)); }

/// Entries `first` to `last - 1`.
ZANT_NOINLINE constexpr Dims part(const Dims& dims, Index first, Index last) {
    Dims result;
    for (Index i = first; i < last; ++i) result.push_back(dims[i]);
    return result;
}

ZANT_NOINLINE constexpr Dims concatenated(Dims head, const Dims& tail) {
    for (const Index value : tail) head.push_back(value);
    return head;
}

constexpr bool contains(const Dims& dims, Index value) {
    bool found = false;
    for (const Index entry : dims) found = found || entry == value;
    return found;
}

constexpr Dims permuted(const Dims& dims, const Dims& permutation) {
    Dims result;
    for (const Index axis : permutation) result.push_back(dims[axis]);
    return result;
}

constexpr Dims inverse(const Dims& permutation) {
    Dims result = permutation;
    for (Index i = 0; i < permutation.size(); ++i) result[permutation[i]] = i;
    return result;
}

constexpr Layout transposed(const Layout& layout, const Dims& permutation) {
    return {permuted(layout.shape, permutation), permuted(layout.strides, permutation)};
}

/// The shape that both broadcast to, as in ONNX.
constexpr std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b) {
    Shape result = a.size() >= b.size() ? a : b;
    const Shape& other = a.size() >= b.size() ? b : a;
    for (Index i = 0; i < other.size(); ++i) {
        Index& size = result[result.size() - other.size() + i];
        if (size == 1) size = other[i];
        if (other[i] != 1 && other[i] != size) return std::nullopt;
    }
    return result;
}

constexpr bool broadcasts_to(const Shape& from, const Shape& to) {
    bool fits = from.size() <= to.size();
    for (Index i = 0; fits && i < from.size(); ++i) fits = from[i] == 1 || from[i] == to[to.size() - from.size() + i];
    return fits;
}

/// `layout`, which must broadcast to `shape`, with stride 0 wherever it repeats.
constexpr Layout expanded(const Layout& layout, const Shape& shape) {
    Layout result{shape, Dims::filled(shape.size(), 0)};
    for (Index axis = 0; axis < layout.rank(); ++axis) {
        if (layout.shape[axis] != 1) result.strides[shape.size() - layout.rank() + axis] = layout.strides[axis];
    }
    return result;
}

/// The same elements in the same row-major order under `shape`, if strides can express that.
constexpr std::optional<Layout> reshaped(const Layout& layout, const Shape& shape) {
    if (shape.product() == 0) return dense(shape);
    Layout result{shape, shape};
    // From the fastest axis outwards, the new axes take their steps from a run of evenly spaced elements.
    Index next = layout.rank() - 1;
    Index run = 1;
    Index stride = 1;
    for (Index axis = shape.size() - 1; axis >= 0; --axis) {
        for (; run % shape[axis] != 0; --next) {
            if (layout.shape[next] == 1) continue;
            if (run == 1) stride = layout.strides[next];
            if (layout.strides[next] != run * stride) return std::nullopt;
            run *= layout.shape[next];
        }
        result.strides[axis] = stride;
        stride *= shape[axis];
        run /= shape[axis];
    }
    return result;
}

/// The offset of the element whose row-major position among the first `rank` axes is `position`.
constexpr Index offset_of(Index position, const Dims& sizes, const Dims& strides, Index rank) {
    Index offset = 0;
    for (Index axis = rank - 1; axis > 0; --axis) {
        offset += position % sizes[axis] * strides[axis];
        position /= sizes[axis];
    }
    return rank > 0 ? offset + position * strides[0] : 0;
}

/// The offsets of a tensor's lowest element and of the one past its highest.
struct Extent {
    Index begin = 0;
    Index end = 0;
};

ZANT_NOINLINE constexpr Extent extent_of(const Layout& layout) {
    Extent extent{0, 1};
    for (Index axis = 0; axis < layout.rank(); ++axis) {
        if (layout.shape[axis] == 0) return {};
        const Index reach = (layout.shape[axis] - 1) * layout.strides[axis];
        (reach < 0 ? extent.begin : extent.end) += reach;
    }
    return extent;
}

}  // namespace zant::inline ZANT_TARGET::detail
