// Anchors as `Fuse` holds them: weights packed once, and a kernel planned for each call's views.
//
// Besides `run`, each has `result`: the dense layout that its kernel would like to write, from the inputs' layouts
// alone. One that takes weights from the call has `missing_weights`: how many it cannot do without.
#pragma once

#include "../ops/along_axes.hpp"
#include "../ops/attention.hpp"
#include "../ops/composite.hpp"
#include "../ops/operator.hpp"
#include "../ops/pool.hpp"
#include "prepared_conv.hpp"
#include "prepared_product.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Pools, and the anchors that work along axes.
template <class Op>
class PreparedWithoutWeights {
public:
    static constexpr Index most_weights = 0;

    explicit PreparedWithoutWeights(const Op& op) : op_{op} {}

    [[nodiscard]] Layout result(const Invocation& call, AnchorInputs inputs) const {
        const Layout& x = inputs[0]->layout;
        Fault fault;
        if constexpr (AlongAxes<Op>) {
            const Dims axes = op_.along(x.shape, fault);
            call.check(fault);
            const Shape shape = op_.output_shape(x.shape, axes);
            return dense(shape, surviving_order(plan_lines(x, axes).order, axes, shape.size()));
        } else {
            const Spatial spatial = resolve_pool(x.shape, op_.attributes, fault);
            call.check(fault);
            return dense(spatial.output_shape(x.shape[0], x.shape[1]), channels_last_order(x.rank()));
        }
    }

    template <class Activation>
    void run(const Invocation& call, AnchorInputs inputs, const Activation& activation) const {
        Input x = *inputs[0];
        Fault fault;
        if constexpr (AlongAxes<Op>) {
            const Dims axes = op_.along(x.shape(), fault);
            call.check(fault);
            const Shape result = op_.output_shape(x.shape(), axes);
            const LinePlan plan = plan_lines(x.layout, axes);
            if (plan.copies) {
                const Output copy = workspace(Workspace::input, dense(x.shape(), plan.order));
                copy_view(x, copy);
                x = copy;
            }
            const Traversal traversal{surviving_order(plan.order, axes, result.size())};
            call.launch(op_.kernel(plan.lines), activation, {result, traversal, {x.data}, {&x}});
        } else {
            const Spatial spatial = resolve_pool(x.shape(), op_.attributes, fault);
            call.check(fault);
            const Shape result = spatial.output_shape(x.shape()[0], x.shape()[1]);
            call.launch(op_.kernel(spatial.window(x.layout)), activation,
                        {result, by_pixels(result.size()), {x.data}, {&x}});
        }
    }

private:
    Op op_;
};

template <class Op>
class PreparedComposite {
public:
    static constexpr Index most_weights = 0;

    explicit PreparedComposite(const Op& op) : op_{op} {
        if constexpr (Recurs<Op>) {
            Fault fault;
            const auto kernel = op.plan_packing(fault);
            Invocation{label_of<Op>()}.check(fault);
            const OwnedTensor copies[]{OwnedTensor{op.weights}, OwnedTensor{op.recurrence}, OwnedTensor{op.bias}};
            const float* const arrays[]{copies[0].data(), copies[1].data(), copies[2].data()};
            packed_ = Buffer{kernel.packed_floats() * float_bytes};
            kernel.pack(arrays, packed_.floats());
        }
    }

    [[nodiscard]] Layout result(const Invocation& call, AnchorInputs inputs) const {
        Fault fault;
        const auto plan = op_.plan(dense(inputs[0]->shape(), order_of(inputs[0]->layout)), fault);
        call.check(fault);
        return dense(plan.result, plan.order);
    }

    void run(const Invocation& call, AnchorInputs inputs, NoActivation none) const {
        Input x = *inputs[0];
        const Layout layout = dense(x.shape(), order_of(x.layout));
        Fault fault;
        const auto plan = op_.plan(layout, fault);
        call.check(fault);
        if (!same_places(x.layout, layout) && layout.shape.product() > 0) {
            const Output copy = workspace(Workspace::input, layout);
            copy_view(x, copy);
            x = copy;
        }
        call.launch(plan.kernel, none, {plan.result, {plan.order}, {x.data, packed_.data()}, {&x}});
    }

private:
    /// Of its views, only the shapes are read after the constructor.
    Op op_;
    Buffer packed_;
};

/// Defined in attention.hpp.
template <class Op>
class PreparedAttention;

/// Defined in prepared_integers.hpp.
template <class Op>
class PreparedOnIntegers;

/// Defined with an operator that has a header of its own.
template <class Op>
class PreparedApart;

template <class Op>
concept IsPreparedApart = requires { requires Op::is_prepared_apart; };

/// Stands in where a chain has no anchor.
struct NoAnchor {
    static constexpr Index most_weights = 0;
    explicit NoAnchor(const auto& /*op*/) {}
};

template <class Op>
consteval auto choose_prepared() {
    if constexpr (!Anchor<Op>) {
        return std::type_identity<NoAnchor>{};
    } else if constexpr (IsPreparedApart<Op>) {
        return std::type_identity<PreparedApart<Op>>{};
    } else if constexpr (Convolves<Op>) {
        return std::type_identity<PreparedConv>{};
    } else if constexpr (Multiplies<Op>) {
        return std::type_identity<PreparedProduct>{};
    } else if constexpr (Composite<Op>) {
        return std::type_identity<PreparedComposite<Op>>{};
    } else if constexpr (Attends<Op>) {
        return std::type_identity<PreparedAttention<Op>>{};
    } else if constexpr (ReadsIntegers<Op>) {
        return std::type_identity<PreparedOnIntegers<Op>>{};
    } else {
        return std::type_identity<PreparedWithoutWeights<Op>>{};
    }
}

template <class Op>
using Prepared = typename decltype(choose_prepared<Op>())::type;

}  // namespace zant::inline ZANT_TARGET::detail
