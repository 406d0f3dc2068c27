// Elementwise work without an anchor: the step is all tail.
#pragma once

#include "call.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Cuts the elements of a tensor into work items.
struct Elements {
    static constexpr Index piece = 4096;
    Index count = 0;

    [[nodiscard]] constexpr Index items() const { return ceil_div(count, piece); }
    [[nodiscard]] constexpr Range of(Range items) const {
        return {items.begin * piece, lesser(items.end * piece, count)};
    }
};
ZANT_FIELDS(Elements, count)

struct MapKernel {
    static constexpr bool writes_once = true;

    Elements elements;

    [[nodiscard]] constexpr Index items() const { return elements.items(); }
    [[nodiscard]] static constexpr Index scratch_floats() { return 0; }
    [[nodiscard]] static constexpr double flops() { return 0; }

    void run(const Call& call, Range items) const { finish_in_place(call.epilogue, elements.of(items)); }
};
ZANT_FIELDS(MapKernel, elements)

}  // namespace zant::inline ZANT_TARGET::detail
