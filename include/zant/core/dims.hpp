// A short list of sizes, strides or axes that needs no heap.
#pragma once

#include <concepts>

#include "config.hpp"
#include "error.hpp"

namespace zant {

/// One number per axis. Units of all instruction sets share this type, so its functions are always inlined: the linker
/// could otherwise pick a copy that was compiled for another instruction set.
struct Dims {
    Index values[max_rank]{};
    Index count = 0;

    ZANT_INLINE constexpr Dims() {}  // NOLINT(modernize-use-equals-default): always_inline needs a body.

    template <std::integral... Values>
        requires(sizeof...(Values) > 0)
    ZANT_INLINE constexpr Dims(Values... list)  // NOLINT(google-explicit-constructor): `{1, 3, 8, 8}` is a shape.
        : values{static_cast<Index>(list)...}, count{sizeof...(Values)} {}

    ZANT_INLINE static constexpr Dims filled(Index size, Index value) {
        Dims dims;
        for (Index i = 0; i < size; ++i) dims.push_back(value);
        return dims;
    }

    [[nodiscard]] ZANT_INLINE constexpr Index size() const { return count; }
    [[nodiscard]] ZANT_INLINE constexpr bool empty() const { return count == 0; }
    ZANT_INLINE constexpr Index& operator[](Index axis) { return values[axis]; }
    ZANT_INLINE constexpr Index operator[](Index axis) const { return values[axis]; }
    [[nodiscard]] ZANT_INLINE constexpr Index back() const { return values[count - 1]; }
    ZANT_INLINE constexpr Index* begin() { return values; }
    ZANT_INLINE constexpr Index* end() { return values + count; }
    [[nodiscard]] ZANT_INLINE constexpr const Index* begin() const { return values; }
    [[nodiscard]] ZANT_INLINE constexpr const Index* end() const { return values + count; }

    ZANT_INLINE constexpr void push_back(Index value) {
        if (count >= max_rank) detail::raise_error("a tensor has more axes than ZANT_MAX_RANK, which you may raise");
        values[count++] = value;
    }

    /// The number of elements of a tensor with this shape.
    [[nodiscard]] ZANT_INLINE constexpr Index product() const { return product(0, count); }

    [[nodiscard]] ZANT_INLINE constexpr Index product(Index first, Index last) const {
        Index result = 1;
        for (Index axis = first; axis < last; ++axis) result *= values[axis];
        return result;
    }

    ZANT_INLINE friend constexpr bool operator==(const Dims& a, const Dims& b) {
        bool equal = a.count == b.count;
        for (Index axis = 0; equal && axis < a.count; ++axis) equal = a[axis] == b[axis];
        return equal;
    }
};

/// A tensor's logical sizes, in ONNX's order.
using Shape = Dims;

}  // namespace zant
