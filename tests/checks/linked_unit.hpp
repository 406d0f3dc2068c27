// What linked_unit.cpp defines, once for each instruction set that it is compiled for.
#pragma once

#include <zant/core/executor.hpp>
#include <zant/core/view.hpp>

namespace zant::test::fused {

struct LinkedUnit {
    Index lanes;
    /// y = Softmax(Tanh(Silu(Conv(x, weights)) b)).
    void (*run)(const Executor& executor, const View<const float>& x, const View<const float>& weights,
                const View<const float>& b, const View<float>& y);
};

extern const LinkedUnit sse2_unit;
extern const LinkedUnit avx2_unit;

}  // namespace zant::test::fused
