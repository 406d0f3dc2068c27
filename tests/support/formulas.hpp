// Hands a function on `simd::Floats`, compiled with the test's own flags, to the checks of accuracy.hpp.
#pragma once

#include <zant/simd/math.hpp>

#include "accuracy.hpp"

namespace zant::test::fused {

/// Both functions are empty types, such as lambdas that capture nothing; of one operand or of two.
template <class OnVectors, class Exact>
void check_formula(const char* name, OnVectors /*tested*/, Exact /*exact*/, const Bound& bound = {}) {
    constexpr bool is_unary = requires { Exact{}(0.0); };
    const auto vectors = [](const float* a, [[maybe_unused]] const float* b, float* y) {
        ZANT_NO_UNROLL
        for (Index i = 0; i < Formula::width; i += simd::Floats::lanes) {
            if constexpr (is_unary) {
                detail::store(y + i, OnVectors{}(detail::load(a + i)));
            } else {
                detail::store(y + i, OnVectors{}(detail::load(a + i), detail::load(b + i)));
            }
        }
    };
    if constexpr (is_unary) {
        check_unary(name, {vectors, [](double a, double /*b*/) { return Exact{}(a); }, has_special_values}, bound);
    } else {
        check_binary(name, {vectors, Exact{}, has_special_values}, bound);
    }
}

}  // namespace zant::test::fused
