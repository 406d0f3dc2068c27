#include <doctest/doctest.h>

#include "../support/reference.hpp"
#include "../support/trial.hpp"
#include "linked_unit.hpp"

namespace zant::test::fused {
namespace {

TEST_CASE("units of two instruction sets run in one program") {
    CHECK(sse2_unit.lanes == 4);
    CHECK(avx2_unit.lanes == 8);
    run_trials(8, [](Trial& trial) {
        const Array x = trial.array({1, 12, 20, 21});
        const Array weights = trial.weights({20, 12, 3, 3}, 108);
        const Array b = trial.weights({19, 19}, 19);
        const Array y = reference::softmax(tanh(reference::matmul(silu(reference::conv(x, weights, {})), b)), -1);
        trial.check(sse2_unit.run, {x, weights, b}, y);
        trial.check(avx2_unit.run, {x, weights, b}, y);
    });
}

}  // namespace
}  // namespace zant::test::fused
