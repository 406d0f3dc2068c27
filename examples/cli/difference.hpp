// Compares two tensors within the tolerances of the command line.
#pragma once

#include <algorithm>
#include <charconv>
#include <cmath>

#include "inputs.hpp"

namespace cli {

/// With all the digits that tell it from its neighbours.
template <class T>
std::string spelled(T number) {
    char digits[32];
    return {digits, std::to_chars(digits, std::end(digits), +number).ptr};
}

/// How `got` differs from `want`, or "". Without `--atol`, integers may be `rounding` apart.
ZANT_COLD inline std::string difference(const Tensor& got, const Tensor& want, const Request& request,
                                        double rounding = 0) {
    using enum zant::ElementType;
    if (got.type() == float16 && (want.type() == float16 || want.type() == float32)) {
        // Either may have been rounded to the other's neighbour.
        Request coarser = request;
        coarser.rtol += 0x1p-10;
        return difference(got.converted(float32), want.converted(float32), coarser);
    }
    if (got.type() != want.type() || got.shape() != want.shape()) {
        return text("it is ", got.type(), " ", got.shape(), ", but should be ", want.type(), " ", want.shape());
    }
    return zant::detail::visit_type(want.type(), [&]<class T>(T /*zero*/) {
        const std::span<T> actual = got.values<T>();
        const std::span<T> expected = want.values<T>();
        double squares = 0;
        for (const T value : expected)
            squares += std::isfinite(static_cast<double>(value)) ? std::pow(static_cast<double>(value), 2) : 0;
        const double atol =
            request.atol >= 0
                ? request.atol
                : 1e-6 + request.rtol * std::sqrt(squares / std::max(1.0, static_cast<double>(want.size())));
        Index count = 0;
        Index first = 0;
        for (Index i = 0; i < want.size(); ++i) {
            const auto a = static_cast<double>(actual[i]);
            const auto b = static_cast<double>(expected[i]);
            const double tolerance =
                std::is_same_v<T, float> || request.atol >= 0 ? atol + request.rtol * std::abs(b) : rounding;
            const bool is_close = tolerance > 0 && std::isfinite(b) && std::abs(a - b) <= tolerance;
            if (actual[i] == expected[i] || is_close || (std::isnan(a) && std::isnan(b))) continue;
            if (count++ == 0) first = i;
        }
        if (count == 0) return std::string{};
        return text(count, " of ", want.size(), " differ; [", first, "] is ", spelled(actual[first]),
                    ", but should be ", spelled(expected[first]));
    });
}

}  // namespace cli
