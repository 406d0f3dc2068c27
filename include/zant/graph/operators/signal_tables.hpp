// The windows and the mel filters that go with an STFT. They are constants, computed in float64.
#pragma once

#include <cmath>
#include <numbers>

#include "cast.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// A size that is given as an input.
ZANT_COLD inline Index known_size(const Import& in, Index position, const char* name, std::int64_t least) {
    const std::int64_t size = known_index(in, position);
    if (size < least || size >= INT32_MAX)
        fail(name, " is ", size, ", but must be from ", least, " to ", INT32_MAX - 1);
    return static_cast<Index>(size);
}

ZANT_COLD inline void output_table(Import& in, const Tensor& doubles) {
    in.output(cast_to_code(in, in.builder.constant(doubles),
                           in.integer("output_datatype", static_cast<int>(ElementType::float32))));
}

/// a - b cos(t) + c cos(2 t) over one turn of t, where a + b + c = 1.
ZANT_COLD inline void import_window(Import& in, double a, double c) {
    const Index size = known_size(in, 0, "the size", 0);
    const Index period = in.flag("periodic", true) ? size : size - 1;
    const Tensor window = in.builder.allocate(float64_type, {size});
    for (Index i = 0; i < size; ++i) {
        // A symmetric window of one point is its peak.
        const double t = std::numbers::pi * (period > 0 ? 2 * static_cast<double>(i) / static_cast<double>(period) : 1);
        store_as(window.bytes().data(), i, a - (1 - a - c) * std::cos(t) + c * std::cos(2 * t));
    }
    output_table(in, window);
}

/// Triangles whose corners are evenly spaced in mels, and then rounded down to bins of the spectrum.
ZANT_COLD inline void import_mel_weight_matrix(Import& in) {
    const Index filters = known_size(in, 0, "num_mel_bins", 0);
    const Index length = known_size(in, 1, "dft_length", 1);
    const auto rate = static_cast<double>(known_size(in, 2, "sample_rate", 1));
    const double low = known_real(in, 3, in.type(3));
    const double high = known_real(in, 4, in.type(3));
    const Index bins = length / 2 + 1;
    // A mel is a multiple of log(1 + hertz / 700), so the corners, plus 700 Hz, are a geometric series.
    constexpr double knee = 700;
    const auto corner = [&](Index i) {
        const double growth =
            std::pow((knee + high) / (knee + low), static_cast<double>(i) / (static_cast<double>(filters) + 2));
        const double hertz = low * growth + knee * (growth - 1);
        return truncated_to_int64(static_cast<double>(length + 1) * hertz / rate);
    };
    const bool is_ordered = low >= 0 && low <= high;
    if (!is_ordered || corner(filters + 1) >= bins)
        fail("the edges, ", low, " and ", high, " Hz, must rise from 0 to half the sample rate, which is ", rate);
    const Tensor matrix = in.builder.allocate(float64_type, {bins, filters});
    for (Index i = 0; i < matrix.size(); ++i) store_as(matrix.bytes().data(), i, 0.0);
    for (Index filter = 0; filter < filters; ++filter) {
        const std::int64_t left = corner(filter);
        const std::int64_t peak = corner(filter + 1);
        const std::int64_t right = corner(filter + 2);
        for (std::int64_t bin = left; bin <= right && bin < bins; ++bin) {
            const std::int64_t foot = bin < peak ? left : right;
            store_as(matrix.bytes().data(), static_cast<Index>(bin) * filters + filter,
                     bin == peak ? 1 : std::abs(static_cast<double>(bin - foot) / static_cast<double>(peak - foot)));
        }
    }
    output_table(in, matrix);
}

inline constexpr OperatorEntry signal_table_operators[]{
    {"HannWindow", [](Import& in) { import_window(in, 0.5, 0); }},
    {"HammingWindow", [](Import& in) { import_window(in, 25.0 / 46, 0); }},
    {"BlackmanWindow", [](Import& in) { import_window(in, 0.42, 0.08); }},
    {"MelWeightMatrix", import_mel_weight_matrix, 5},
};

}  // namespace zant::inline ZANT_TARGET::detail
