// A user's own operators and rules, written as they would be outside the library.
#include <doctest/doctest.h>

#include <cmath>
#include <concepts>
#include <zant/fused.hpp>

#include "../support/reference.hpp"
#include "../support/trial.hpp"

namespace user {
namespace {

struct Softsign {
    template <zant::simd::Batch B>
    B operator()(B x) const {
        return x / (1 + abs(x));
    }
};

struct Distance {
    template <zant::simd::Batch B>
    B operator()(B a, B b) const {
        return abs(a - b);
    }
};

/// y = -LeakyRelu(x).
struct Valley {
    float alpha = 0;

    template <zant::simd::Batch B>
    B operator()(B x) const {
        return select(x < 0, -alpha * x, -x);
    }

    static constexpr Valley from(zant::LeakyRelu leaky, zant::Neg /*neg*/) { return {leaky.alpha}; }
};

using namespace zant;
using test::fused::Array;
using test::fused::run_trials;
using test::fused::scalar;
using test::fused::Trial;

using Mine = Extend<Standard, Rule<When<Sub, Abs>, Distance>, Rule<When<LeakyRelu, Neg>, Valley>>;

static_assert(std::same_as<RewrittenWith<Mine, Sub, Abs, Sigmoid, Mul>, List<Distance, Silu>>);
static_assert(std::same_as<Rewritten<Sub, Abs>, List<Sub, Abs>>);
static_assert(FuseWith<Mine, MatMul, Sub, Abs, Softsign>::name() == "MatMul, Distance, Softsign");

// A user's rule comes before the standard ones, and can build on what they leave.
static_assert(
    std::same_as<RewrittenWith<Extend<Standard, Rule<When<Sigmoid, Mul>, Swish>>, Sigmoid, Mul>, List<Swish>>);
static_assert(std::same_as<RewrittenWith<Extend<Standard, Rule<When<Silu>, Swish>>, Sigmoid, Mul>, List<Swish>>);

Array absolute(const Array& x) {
    return map([](double value) { return std::abs(value); }, x);
}

TEST_CASE("a user's operator runs alone and after an anchor") {
    run_trials(8, [](Trial& trial) {
        const Array a = trial.array({9, 20});
        const Array b = trial.array({20, 21});
        const Array y = test::fused::reference::matmul(a, b);
        trial.check(Fuse<Softsign>{}, {a}, a / (scalar(1) + absolute(a)));
        trial.check(Fuse<MatMul, Softsign>{}, {a, b}, y / (scalar(1) + absolute(y)));
    });
}

TEST_CASE("a user's rules keep operands and attributes") {
    run_trials(8, [](Trial& trial) {
        const Array a = trial.array({9, 20});
        const Array b = trial.array({20});
        trial.check(FuseWith<Mine, Sub, Abs>{}, {a, b}, absolute(a - b));
        trial.check(FuseWith<Mine, LeakyRelu, Neg>{LeakyRelu{0.5F}}, {a}, scalar(-0.5) * (a + relu(a)));
    });
}

}  // namespace
}  // namespace user
