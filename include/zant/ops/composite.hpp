// Anchors whose kernel runs several others in turn: Resize and the recurrent layers.
//
// `Fuse` and `Model` know them by these concepts alone, so only those who use one pay for compiling it.
#pragma once

#include "../core/layout.hpp"
#include "../core/message.hpp"

namespace zant::inline ZANT_TARGET::detail {

template <class Kernel>
struct CompositePlan {
    Kernel kernel{};
    Shape result{};
    /// The result is dense in this order.
    Dims order{};
};

/// An anchor whose `plan` gives a `CompositePlan`. The input must be dense, in any order of its axes.
template <class Op>
concept Composite = requires(const Op& op, const Layout& x, Fault& fault) { op.plan(x, fault); };

/// A recurrent layer. Its kernel packs ONNX's W, R and B into one array.
template <class Op>
concept Recurs = requires { &Op::recurrence; };

}  // namespace zant::inline ZANT_TARGET::detail
