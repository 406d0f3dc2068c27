// The caller's views as a chain holds them: floats, or integers together with the code that moves those.
#pragma once

#include <cstdint>

#include "../core/buffer.hpp"
#include "../core/view.hpp"
#include "../kernels/copy.hpp"
#include "../kernels/transfer.hpp"

namespace zant::inline ZANT_TARGET::detail {

struct IntegerAccess;

template <class Float>
struct AnyView : View<Float> {
    /// Null for floats.
    const IntegerAccess* integers = nullptr;

    constexpr AnyView() = default;
    constexpr AnyView(Float* elements, const Layout& places, const IntegerAccess* access = nullptr)
        : View<Float>{elements, places}, integers{access} {}
    // NOLINTBEGIN(google-explicit-constructor): these convert as views do.
    template <class Other>
        requires std::convertible_to<Other*, Float*>
    constexpr AnyView(const View<Other>& floats) : View<Float>{floats.data, floats.layout} {}
    template <class Other>
        requires std::convertible_to<Other*, Float*>
    constexpr AnyView(const AnyView<Other>& other) : AnyView{other.data, other.layout, other.integers} {}
    // NOLINTEND(google-explicit-constructor)

    [[nodiscard]] constexpr ElementType type() const;
};

using Input = AnyView<const float>;
using Output = AnyView<float>;

/// Pointers, so that a chain of floats compiles none of it.
struct IntegerAccess {
    ElementType type;
    Epilogue::Transfer transfer;
    void (*copy)(const Input& from, const Output& to);
};

template <class Float>
constexpr ElementType AnyView<Float>::type() const {
    return integers != nullptr ? integers->type : ElementType::float32;
}

/// Between tensors of one type, or between integers and dense floats with whole values.
inline void copy_integers(const Input& from, const Output& to) {
    const Layout layouts[]{to.layout, from.layout};
    const bool converts = from.type() != to.type();
    const Index floats = from.integers == nullptr ? 1 : 0;
    Grid grid = make_grid(
        converts ? Traversal{order_of(layouts[floats])} : CopyKernel::traversal(to.layout, from.layout), layouts, 2);
    grid.types[0] = to.type();
    grid.types[1] = from.type();
    void* const tensors[]{to.data, const_cast<float*>(from.data)};
    const Epilogue both{&grid, tensors, nullptr, 0, nullptr, nullptr};
    const Index count = grid.sizes.product();
    const Index piece = converts ? tail_buffer_floats : count;
    const Index size = size_of(to.type());
    for (Index first = 0; first < count; first += piece) {
        for_each_block(grid, {first, lesser(first + piece, count)}, [&](const Block& block) {
            if (converts) {
                transfer_integers(both, 1 - floats, block, both.rect(floats, block.row, block.column));
            } else {
                copy_raw_rect(size, raw_rect(both, 1, size, block), raw_rect(both, 0, size, block), block.rows,
                              block.columns);
            }
        });
    }
}

template <class T>
inline constexpr IntegerAccess integer_access{element_type_of<T>(), transfer_integers, copy_integers};

template <class T>
Input as_input(const View<T>& view) {
    if constexpr (std::is_same_v<const T, const float>) {
        return view;
    } else {
        return {reinterpret_cast<const float*>(view.data), view.layout, &integer_access<std::remove_const_t<T>>};
    }
}

enum class Workspace : std::uint8_t { scratch, input, output, values, scores };

/// Memory that the calling thread keeps between calls, so a chain allocates only when it meets a larger size.
ZANT_NOINLINE inline std::byte* workspace(Workspace purpose, Index bytes) {
    thread_local Buffer buffers[5];
    Buffer& buffer = buffers[static_cast<int>(purpose)];
    buffer.reserve(bytes);
    return buffer.data();
}

inline Output workspace(Workspace purpose, const Layout& layout, const IntegerAccess* integers = nullptr) {
    return {reinterpret_cast<float*>(workspace(purpose, layout.shape.product() * float_bytes)), layout, integers};
}

/// Whether two views may share an element. Different channels of one channels-last image do not.
ZANT_NOINLINE inline bool may_overlap(const Input& a, const Input& b) {
    const Extent in_a = extent_of(a.layout);
    const Extent in_b = extent_of(b.layout);
    const Index size = size_of(a.type());
    const Index other_size = size_of(b.type());
    const auto bytes =
        static_cast<Index>(reinterpret_cast<std::uintptr_t>(b.data) - reinterpret_cast<std::uintptr_t>(a.data));
    if (bytes + in_b.begin * other_size >= in_a.end * size || bytes + in_b.end * other_size <= in_a.begin * size)
        return false;
    if (size != other_size) return true;

    // The length of a view's dense runs, if all its other strides are multiples of `period`.
    const auto run = [](const Layout& layout, Index period) {
        Index length = 1;
        for (Index axis = 0; axis < layout.rank(); ++axis) {
            if (layout.strides[axis] % period != 0)
                length += (layout.shape[axis] - 1) * magnitude(layout.strides[axis]);
            if (layout.strides[axis] < 0) return period;
        }
        return length;
    };
    for (const Index period : a.layout.strides) {
        if (period <= 1) continue;
        const Index phase = (bytes / size % period + period) % period;
        if (run(a.layout, period) <= phase && phase + run(b.layout, period) <= period) return false;
    }
    return true;
}

ZANT_NOINLINE inline void copy_view(const Input& from, const Output& to) {
    if (const IntegerAccess* integers = from.integers != nullptr ? from.integers : to.integers) {
        integers->copy(from, to);
        return;
    }
    const Layout layouts[]{to.layout, from.layout};
    const Grid grid = make_grid(CopyKernel::traversal(to.layout, from.layout), layouts, 2);
    void* const tensors[]{to.data, const_cast<float*>(from.data)};
    const Epilogue both{&grid, tensors, nullptr, 0, nullptr, nullptr};
    for_each_block(grid, {0, grid.sizes.product()}, [&](const Block& block) {
        copy_rect(both.rect(1, block.row, block.column), both.rect(0, block.row, block.column), block.rows,
                  block.columns);
    });
}

}  // namespace zant::inline ZANT_TARGET::detail
