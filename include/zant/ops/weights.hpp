// The weights of a convolution or a product: floats, or bytes with their scales.
#pragma once

#include <cstdint>
#include <type_traits>

#include "../core/element.hpp"
#include "../core/view.hpp"

namespace zant::inline ZANT_TARGET {

namespace detail {

/// A view of float weights, or of quantized ones. Those have a null `data`, and their elements are at `bytes`.
struct Weights : View<const float> {
    const void* bytes = nullptr;
    ElementType type = ElementType::float32;
    /// `scales` and `zero_points` have a value for each output channel. If one is absent, the scalar after it holds for
    /// all.
    View<const float> scales{};
    float scale = 1;
    View<const std::uint8_t> zero_points{};
    std::int32_t zero_point = 0;

    constexpr Weights() = default;
    // NOLINTBEGIN(google-explicit-constructor): a view of floats is weights.
    constexpr Weights(const View<const float>& floats) : View<const float>{floats} {}
    constexpr Weights(const View<float>& floats) : View<const float>{floats.data, floats.layout} {}
    // NOLINTEND(google-explicit-constructor)
    constexpr Weights(const float* floats, const Layout& places) : View<const float>{floats, places} {}

    [[nodiscard]] constexpr bool is_quantized() const { return type != ElementType::float32; }
};

template <class T>
concept Byte = std::is_same_v<const T, const std::int8_t> || std::is_same_v<const T, const std::uint8_t>;

}  // namespace detail

/// Weights that stand for (bytes - zero_point) * scale.
template <detail::Byte T>
detail::Weights dequantized(const View<T>& bytes, float scale, std::remove_const_t<T> zero_point = 0) {
    detail::Weights weights{nullptr, bytes.layout};
    weights.bytes = bytes.data;
    weights.type = detail::element_type_of<std::remove_const_t<T>>();
    weights.scale = scale;
    weights.zero_point = zero_point;  // NOLINT(bugprone-signed-char-misuse): it is a number.
    return weights;
}

/// The same with a scale, and perhaps a zero point, for each output channel.
template <detail::Byte T>
detail::Weights dequantized(const View<T>& bytes, const View<const float>& scales,
                            const std::type_identity_t<View<const T>>& zero_points = {}) {
    detail::Weights weights = dequantized(bytes, scales.data != nullptr ? 1.0F : 0.0F);
    weights.scales = scales;
    weights.zero_points = {reinterpret_cast<const std::uint8_t*>(zero_points.data), zero_points.layout};
    return weights;
}

}  // namespace zant::inline ZANT_TARGET
