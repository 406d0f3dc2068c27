// Loads, stores and copies of elements whose type is known only at run time.
#pragma once

#include <cstddef>
#include <cstdint>

#include "../core/element.hpp"
#include "../simd/bytes.hpp"
#include "map.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Loads an element of any type but float32.
inline std::int64_t load_integer(ElementType type, const std::byte* from, Index position) {
    switch (type) {
        case ElementType::int64: return load_as<std::int64_t>(from, position);
        case ElementType::int32: return load_as<std::int32_t>(from, position);
        case ElementType::int16: return load_as<std::int16_t>(from, position);
        case ElementType::uint16: return load_as<std::uint16_t>(from, position);
        case ElementType::int8: return load_as<std::int8_t>(from, position);
        default: return load_as<std::uint8_t>(from, position);
    }
}

/// Stores an element of any type but float32. A value that does not fit wraps around.
inline void store_integer(ElementType type, std::byte* to, Index position, std::int64_t value) {
    switch (type) {
        case ElementType::int64: store_as(to, position, value); break;
        case ElementType::int32: store_as(to, position, static_cast<std::uint32_t>(value)); break;
        case ElementType::int16:
        case ElementType::uint16: store_as(to, position, static_cast<std::uint16_t>(value)); break;
        case ElementType::boolean: store_as(to, position, value != 0); break;
        default: store_as(to, position, static_cast<std::uint8_t>(value));
    }
}

/// A `Rect` of elements of any size. The strides count elements.
struct RawRect {
    std::byte* data;
    Index row_stride;
    Index column_stride;

    [[nodiscard]] Index position(Index row, Index column) const { return row * row_stride + column * column_stride; }
    [[nodiscard]] RawRect flipped() const { return {data, column_stride, row_stride}; }
};

ZANT_INLINE RawRect byte_rect(const std::uint8_t* data, Index row_stride, Index column_stride) {
    return {reinterpret_cast<std::byte*>(const_cast<std::uint8_t*>(data)), row_stride, column_stride};
}

/// Where `block` lies in one of the grid's tensors.
inline RawRect raw_rect(const Epilogue& step, Index tensor, Index element_bytes, const Block& block) {
    const Grid& grid = *step.grid;
    return {
        static_cast<std::byte*>(step.tensors[tensor]) + grid.offset(tensor, block.row, block.column) * element_bytes,
        grid.row_stride(tensor), grid.column_stride(tensor)};
}

template <class T>
void copy_rect_of(RawRect from, RawRect to, Index rows, Index columns) {
    constexpr Index bytes = sizeof(T);
    for (Index row = 0; row < rows; ++row) {
        const std::byte* source = from.data + row * from.row_stride * bytes;
        std::byte* target = to.data + row * to.row_stride * bytes;
        if (to.column_stride == 1 && from.column_stride == 1) {
            __builtin_memcpy(target, source, static_cast<std::size_t>(columns * bytes));
        } else if (bytes == 1 && to.column_stride == 1 && from.column_stride == 0) {
            __builtin_memset(target, static_cast<int>(*source), static_cast<std::size_t>(columns));
        } else {
            for (Index i = 0; i < columns; ++i) {
                store_as(target, i * to.column_stride, load_as<T>(source, i * from.column_stride));
            }
        }
    }
}

ZANT_NOINLINE inline void copy_byte_rect(RawRect from, RawRect to, Index rows, Index columns) {
    simplify_copy(from, to, rows, columns);
    // There are shuffles for squares of 16, and for making pixels of three planes.
    const bool transposes = shuffles_bytes && to.column_stride == 1 && from.row_stride == 1 && rows >= 16;
    if (!transposes || (columns < 16 && (columns != 3 || to.row_stride != 3))) {
        copy_rect_of<std::uint8_t>(from, to, rows, columns);
        return;
    }
    for (Index i = 0; i < rows; i += 16) {
        const Index row = lesser(i, rows - 16);
        if (columns == 3) interleave_three(from.data + row, from.column_stride, to.data + 3 * row);
        for (Index j = 0; columns > 3 && j < columns; j += 16) {
            const Index column = lesser(j, columns - 16);
            transpose_sixteen(from.data + from.position(row, column), from.column_stride,
                              to.data + to.position(row, column), to.row_stride);
        }
    }
}

/// `copy_rect` for elements of 1, 2, 4 or 8 bytes.
ZANT_NOINLINE inline void copy_raw_rect(Index element_bytes, RawRect from, RawRect to, Index rows, Index columns) {
    const auto floats = [](RawRect rect) {
        return Rect{reinterpret_cast<float*>(rect.data), rect.row_stride, rect.column_stride};
    };
    switch (element_bytes) {
        case 1: copy_byte_rect(from, to, rows, columns); break;
        case 2: copy_rect_of<std::uint16_t>(from, to, rows, columns); break;
        case 8: copy_rect_of<std::uint64_t>(from, to, rows, columns); break;
        default: copy_rect(floats(from), floats(to), rows, columns);
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
