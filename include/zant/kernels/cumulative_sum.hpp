// Running sums. Each is taken in order and in the tensor's own type, so it rounds as a plain loop does.
//
//     for each outer position, and each band of the inner axis:
//       for each position along the summed axis:
//         the band of the result = the band before it + the band of the input
#pragma once

#include <cstdint>
#include <type_traits>

#include "call.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The input and the result are dense, as [outer][length][inner], and the sums run along `length`.
struct CumulativeSumKernel {
    /// Short enough that the band before is still in L1.
    static constexpr Index band = 1024;

    Index outer = 1;
    Index length = 1;
    Index inner = 1;
    /// float32, float64, int32 or int64.
    ElementType type = ElementType::float32;
    /// Whether a sum leaves out the element at its own position.
    bool exclusive = false;
    bool reverse = false;

    [[nodiscard]] constexpr Index items() const { return outer * ceil_div(inner, band); }
    [[nodiscard]] static constexpr Index scratch_floats() { return 0; }
    [[nodiscard]] constexpr double flops() const { return static_cast<double>(outer * length * inner); }

    void run(const Call& call, Range items) const {
        const Index bytes = size_of(type);
        const Index bands = ceil_div(inner, band);
        const Index step = (reverse ? -inner : inner) * bytes;
        for (Index item = items.begin; item < items.end; ++item) {
            const Index column = item % bands * band;
            const Index columns = lesser(band, inner - column);
            const Index first = ((item / bands * length + (reverse ? length - 1 : 0)) * inner + column) * bytes;
            const std::byte* const x = call.input<std::byte>(0) + first;
            std::byte* y = call.output<std::byte>() + first;
            if (exclusive) {
                __builtin_memset(y, 0, static_cast<std::size_t>(columns * bytes));
                if (length == 1) continue;
                y += step;
            }
            // Integers are unsigned here, so that they wrap around.
            auto sum = bytes == 4 ? add_up<std::uint32_t> : add_up<std::uint64_t>;
            if (type == ElementType::float32) sum = add_up<float>;
            if (type == float64_type) sum = add_up<double>;
            __builtin_memcpy(y, x, static_cast<std::size_t>(columns * bytes));
            sum(x, y, step, exclusive ? length - 1 : length, columns);
        }
    }

    /// Computes all rows of `y` from the second on. Rows are `step` bytes apart.
    template <class T>
    ZANT_NOINLINE static void add_up(const std::byte* x, std::byte* y, Index step, Index rows, Index columns) {
        if (columns == 1) {
            T sum = load_as<T>(y);
            for (Index row = 1; row < rows; ++row) store_as(y + row * step, 0, sum += load_as<T>(x + row * step));
            return;
        }
        for (Index row = 1; row < rows; ++row, y += step) {
            x += step;
            Index i = 0;
            if constexpr (std::is_same_v<T, float>) {
                for (; i + lanes <= columns; i += lanes) {
                    store(reinterpret_cast<float*>(y + step) + i,
                          load(reinterpret_cast<const float*>(y) + i) + load(reinterpret_cast<const float*>(x) + i));
                }
            }
            for (; i < columns; ++i) store_as<T>(y + step, i, load_as<T>(y, i) + load_as<T>(x, i));
        }
    }
};
ZANT_FIELDS(CumulativeSumKernel, outer, length, inner, type, exclusive, reverse)

}  // namespace zant::inline ZANT_TARGET::detail
