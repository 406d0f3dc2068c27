// Attention: two matrix products with a Softmax between them.
#pragma once

#include <string_view>

#include "along_axes.hpp"
#include "matmul.hpp"

namespace zant::inline ZANT_TARGET {

/// y = Softmax(steps(scale q k)) v. `Steps` are a `Mul` or `Div`, an `Add`, both or neither; each takes an operand.
template <class... Steps>
struct AttentionWith {
    static constexpr std::string_view label = "Attention";
    static constexpr Index anchor_operands = 1 + sizeof...(Steps);

    /// `k` is transposed, as the product takes it. Without them, the call passes k and v straight after q.
    detail::Weights k{};
    detail::Weights v{};
    float scale = 1;
    Index axis = -1;

    static constexpr AttentionWith from(const MatMul& scores, const Steps&... /*steps*/, const Softmax& softmax,
                                        const MatMul& mix) {
        return {scores.b, mix.b, 1, softmax.axis};
    }
};

/// y = Softmax(scale q k) v.
using Attention = AttentionWith<>;

namespace detail {

template <class Op>
concept Attends = requires {
    &Op::k;
    &Op::v;
};

}  // namespace detail
}  // namespace zant::inline ZANT_TARGET
