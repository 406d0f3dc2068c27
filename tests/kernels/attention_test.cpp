#include <doctest/doctest.h>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <vector>
#include <zant/core/buffer.hpp>
#include <zant/kernels/launch.hpp>
#include <zant/lowering/lower_product.hpp>

#include "../support/trial.hpp"

namespace zant::test::fused {
namespace {

using detail::AttentionMask;

/// The attention kernel with the options that only the walker sets.
struct MaskedAttention {
    detail::AttentionAnchor anchor;

    void operator()(const Executor& executor, const View<const float>& q, const View<const float>& k,
                    const View<const float>& v, const View<const float>& added, const View<const float>& seen,
                    const View<float>& y) const {
        using namespace detail;
        AttentionAnchor complete = anchor;
        complete.second_mask = seen.layout;
        const Layout result = dense(y.layout.shape);
        const auto lowered =
            lower(complete, {q.layout, k.layout, added.layout, v.layout, result.shape}, Target{}, LoweringOptions{});
        const AttentionKernel& kernel = lowered.choice.parameters;
        const Grid grid = make_grid(lowered.traversal, &result, 1);
        const Needs needs = needs_of(kernel, grid, 0, 0);
        const Buffer scratch{needs.scratch_bytes() * executor.threads};
        std::vector<float> floats(result.shape.product());
        const auto address = [](const View<const float>& view) { return const_cast<float*>(view.data); };
        void* const tensors[]{floats.data(), address(q), address(k), address(added), address(v), address(seen)};
        const NoActivation none;
        Launch{run_kernel<AttentionKernel, NoActivation>, &kernel, &none, &grid, nullptr, 0, &needs}.run(
            tensors, scratch.data(), nullptr, executor);
        write(y, read({floats.data(), result}));
    }

    /// The tensors are [heads, tokens, features].
    [[nodiscard]] Array expected(const Array& q, const Array& k, const Array& v, const Array& added,
                                 const Array& seen) const {
        const detail::AttentionOptions& options = anchor.options;
        Array y{{q.shape[0], q.shape[1], v.shape[2]}};
        for (Index row = 0; row < q.shape[0] * q.shape[1]; ++row) {
            const Index head = row / q.shape[1];
            const Index query = row % q.shape[1];
            const Index first = head / anchor.group * k.shape[1];
            const Index keys = options.causal_keys > 0 ? std::min(k.shape[1], options.causal_keys + query) : k.shape[1];
            std::vector<double> scores(keys);
            for (Index key = 0; key < keys; ++key) {
                double score = 0;
                for (Index i = 0; i < q.shape[2]; ++i)
                    score += anchor.scale * q.values[row * q.shape[2] + i] * k.values[(first + key) * q.shape[2] + i];
                if (options.softcap != 0) score = options.softcap * std::tanh(score / options.softcap);
                const Dims at{head, query, key};
                scores[key] = seen.at(at) != 0 ? score + added.at(at) : options.second_mask.fill;
            }
            const double top = *std::max_element(scores.begin(), scores.end());
            double total = 0;
            for (double& score : scores) total += score = std::exp(std::max(score - top, -200.0));
            for (Index i = 0; i < keys * v.shape[2]; ++i) {
                y.values[row * v.shape[2] + i % v.shape[2]] +=
                    scores[i / v.shape[2]] / total * v.values[first * v.shape[2] + i];
            }
        }
        return y;
    }
};

/// Each query sees the keys up to a limit, which grows with the query and is now and then 0.
Array random_triangle(Trial& trial, const Shape& shape, double visible, double hidden) {
    Array mask{shape, visible};
    const Index start = trial.between(1, shape[2]);
    for (Index row = 0; row < shape[0] * shape[1]; ++row) {
        const Index limit = trial.one_in(100) ? trial.among({0, shape[2]}) : start + row % shape[1] / 2;
        for (Index key = limit; key < shape[2]; ++key) mask.values[row * shape[2] + key] = hidden;
    }
    return mask;
}

TEST_CASE("attention with masks, a causal limit and groups of heads") {
    CHECK(run_trials(96, [](Trial& trial) {
        const Index key_heads = trial.between(1, 2);
        const Index group = trial.among({1, 1, 3});
        const Index queries = trial.is_large() ? trial.between(73, 120) : trial.among({1, 1, 2, 10, 11, 29});
        const Index keys = trial.between(1, 130);
        const Index depth = trial.between(1, 40);
        const Array q = trial.array({key_heads * group, queries, depth});
        const Array k = trial.array({key_heads, keys, depth});
        const Array v = trial.array({key_heads, keys, trial.between(1, queries < 3 ? 300 : 40)});
        const auto mask_shape = [&] { return Shape{trial.among({1, q.shape[0]}), trial.among({1, queries}), keys}; };
        const Array added = random_triangle(trial, mask_shape(), 0.5, -FLT_MAX);
        const Array seen = random_triangle(trial, mask_shape(), 1, 0);
        MaskedAttention attention{{.scale = 0.75F, .has_key_rows = true, .group = group}};
        attention.anchor.options = {
            .softcap = trial.one_in(4) ? 2.0F : 0.0F,
            .has_second_mask = true,
            .second_mask = {AttentionMask::Kind::fills_where_false, trial.one_in(4) ? -1.0F : -FLT_MAX},
            .causal_keys = trial.one_in(3) ? trial.between(1, keys) : 0,
            .undefined_rows = static_cast<detail::UndefinedRows>(trial.between(0, 2))};
        trial.check(attention, {q, k, v, added, seen}, attention.expected(q, k, v, added, seen));
    }));
}

}  // namespace
}  // namespace zant::test::fused
