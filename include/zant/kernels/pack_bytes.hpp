// Packs the input of a spatial tile of bytes, as input_packing.hpp does for floats.
#pragma once

#include <cstdint>

#include "../simd/bytes.hpp"
#include "input_packing.hpp"
#include "typed.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// `sign` is 0x80 if the input and `padding` are signed. The packed bytes are unsigned.
template <class = void>
ZANT_NOINLINE void pack_bytes(const Window& window, const std::uint8_t* input, const SpatialTile& tile,
                              std::uint8_t* packed, const PixelStrides& strides, std::uint8_t padding,
                              std::uint8_t sign) {
    const Index channels = window.channels;
    padding ^= sign;
    pack_rows(window, tile, packed, strides, padding,
              [&](Index offset, std::uint8_t* to, Index count) ZANT_LAMBDA_INLINE {
                  copy_byte_rect(byte_rect(input + offset, window.width.step, window.channel_step),
                                 byte_rect(to, channels, 1), count, channels);
                  for (Index i = 0, size = sign != 0 ? count * channels : 0; i < size; i += byte_lanes)
                      store_bytes(to + i, load_bytes(to + i, size - i) ^ sign, size - i);
              });
}

}  // namespace zant::inline ZANT_TARGET::detail
