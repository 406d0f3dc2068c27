// Matrix products of int32 or int64, whose sums wrap around. Products of bytes are in integer_conv.hpp.
//
//     for each row of the result:      one work item
//       for each 32 columns:           their sums stay in registers; the last 32 overlap those before
//         for each row of B:           add it, times its element of A
#pragma once

#include "product.hpp"
#include "typed.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The inputs are A and B, whose rows are dense. So is the result.
struct WrappingProductKernel {
    /// Only its sizes, and the strides of A and B, are used.
    ProductKernel product;
    ElementType type = ElementType::int32;

    [[nodiscard]] constexpr Index items() const { return product.batch.product() * product.rows; }
    [[nodiscard]] static constexpr Index scratch_floats() { return 0; }
    [[nodiscard]] constexpr double flops() const { return 4 * product.flops(); }

    void run(const Call& call, Range items) const {
        if (type == ElementType::int32) {
            multiply_rows<std::uint32_t>(call, items);
        } else {
            multiply_rows<std::uint64_t>(call, items);
        }
    }

    template <class T>
    void multiply_rows(const Call& call, Range rows) const {
        constexpr Index bytes = sizeof(T);
        const ProductKernel& p = product;
        for (Index row = rows.begin; row < rows.end; ++row) {
            const auto offset = [&](const Matrices& m) {
                return offset_of(row / p.rows, p.batch, m.batch, p.batch.size());
            };
            const std::byte* a = call.input<std::byte>(0) + (offset(p.a) + row % p.rows * p.a.row) * bytes;
            const std::byte* b = call.input<std::byte>(1) + offset(p.b) * bytes;
            std::byte* y = call.output<std::byte>() + row * p.columns * bytes;
            if (p.columns >= 32) {
                multiply_row<T, 32>(a, b, y);
            } else {
                multiply_row<T, 1>(a, b, y);
            }
        }
    }

    template <class T, Index Width>
    ZANT_NOINLINE void multiply_row(const std::byte* a, const std::byte* b, std::byte* y) const {
        for (Index j = 0; j < product.columns; j += Width) {
            const Index column = lesser(j, product.columns - Width);
            T sums[Width]{};
            for (Index k = 0; k < product.depth; ++k) {
                const T factor = load_as<T>(a, k);
                const Index first = k * product.b.row + column;
                ZANT_UNROLL_VECTORS
                for (Index i = 0; i < Width; ++i) sums[i] += factor * load_as<T>(b, first + i);
            }
            __builtin_memcpy(y + column * Index{sizeof(T)}, sums, sizeof sums);
        }
    }
};
ZANT_FIELDS(WrappingProductKernel, product, type)

}  // namespace zant::inline ZANT_TARGET::detail
