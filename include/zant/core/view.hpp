// Tensors over the caller's memory.
#pragma once

#include <iterator>
#include <type_traits>

#include "layout.hpp"
#include "message.hpp"

namespace zant {

/// ONNX's logical shape plus strides over memory of any alignment. Nothing is read or written past it.
template <class T>
struct View {
    T* data = nullptr;
    Layout layout;

    [[nodiscard]] ZANT_INLINE constexpr const Shape& shape() const { return layout.shape; }

    // NOLINTNEXTLINE(google-explicit-constructor): as a pointer does, a view converts to one of constant elements.
    ZANT_INLINE constexpr operator View<const T>() const
        requires(!std::is_const_v<T>)
    {
        return {data, layout};
    }
};

}  // namespace zant

namespace zant::inline ZANT_TARGET {

namespace detail {

/// A pointer, or a container whose size can be checked: an array, `std::vector`, `std::span`.
template <class T>
concept Memory = std::is_pointer_v<std::remove_cvref_t<T>> || requires(T& memory) {
    std::data(memory);
    std::size(memory);
};

/// `elements` is the size of the memory, or -1 if that is unknown.
ZANT_NOINLINE constexpr void check_view(const Layout& layout, Index elements) {
    Fault fault;
    for (const Index size : layout.shape) {
        if (size < 0) fault.report("a view cannot have the shape ", layout.shape);
    }
    if (layout.strides.size() != layout.rank()) {
        fault.report("a view of ", layout.shape, " needs ", layout.rank(), " strides, not ", layout.strides.size());
    }
    if (!fault && elements >= 0) {
        const Extent extent = extent_of(layout);
        if (extent.begin < 0 || extent.end > elements)
            fault.report("a view of ", layout.shape, " reaches past the ", elements, " elements given");
    }
    fault.raise_if_any();
}

template <Memory Source>
constexpr auto view_over(Source& memory, const Layout& layout) {
    if constexpr (std::is_pointer_v<Source>) {
        check_view(layout, -1);
        return View<std::remove_pointer_t<Source>>{memory, layout};
    } else {
        check_view(layout, static_cast<Index>(std::size(memory)));
        return View<std::remove_pointer_t<decltype(std::data(memory))>>{std::data(memory), layout};
    }
}

}  // namespace detail

/// A row-major view of any rank.
constexpr auto view(detail::Memory auto&& memory, const Shape& shape) {
    return detail::view_over(memory, detail::dense(shape));
}

/// A view with the given steps, in elements.
constexpr auto view(detail::Memory auto&& memory, const Shape& shape, const Dims& strides) {
    return detail::view_over(memory, {shape, strides});
}

/// Channels first, as ONNX stores images.
constexpr auto nchw(detail::Memory auto&& memory, const Shape& shape) { return view(memory, shape); }

/// Channels last in memory, which convolutions prefer. `shape` is still the logical one: N, C, H, W.
constexpr auto nhwc(detail::Memory auto&& memory, const Shape& shape) {
    return detail::view_over(memory, detail::dense(shape, detail::channels_last_order(shape.size())));
}

}  // namespace zant::inline ZANT_TARGET
