// Groups a network's operators into stages, and turns each stage into a job and then a kernel.
#pragma once

#include <array>

#include "../fusion/rewrite.hpp"
#include "../kernels/integer_depthwise.hpp"
#include "../kernels/launch.hpp"
#include "../kernels/map.hpp"
#include "describe.hpp"
#include "schedule.hpp"

namespace zant::inline ZANT_TARGET::detail::network {

/// How many nodes from `first` on can run as one step: all of one shape, and only the last is read from outside.
constexpr Index stage_length(const Node* nodes, Index first) {
    Index length = 1;
    Index last_reader = first;
    Index tensors = 0;
    for (Index id = first; id == first || nodes[id].kind == Node::Kind::elementwise; ++id) {
        const Node& node = nodes[id];
        for (const Operand& operand : node.link.operands) {
            const bool is_outside =
                operand.is(Operand::Kind::argument) || (operand.is(Operand::Kind::result) && operand.index < first);
            bool is_new = is_outside;
            for (const Node* before = nodes + first; before != &node && is_new; ++before) {
                for (const Operand& read : before->link.operands) is_new = is_new && read != operand;
            }
            tensors += is_new ? 1 : 0;
        }
        if (tensors > max_operands || node.shape != nodes[first].shape) break;
        const bool can_store = node.type == ElementType::float32 || !nodes[first].leaves_floats;
        if (last_reader <= id && can_store) length = id - first + 1;
        last_reader = greater(last_reader, node.last_reader);
    }
    return length;
}

/// The first node of each stage.
template <Index Entries>
constexpr Bounded<Index, Entries> find_stages(const Network<Entries>& network) {
    Bounded<Index, Entries> heads;
    for (Index id = 0; id < network.nodes.size;) {
        if (network.nodes[id].computes()) heads.pile().push(id);
        id += network.nodes[id].computes() ? stage_length(network.nodes.items, id) : 1;
    }
    return heads;
}

template <Index Length>
struct StageWiring {
    std::array<Link, Length> links{};
    /// What the links' arguments are in the network.
    Bindings arguments;

    /// After an anchor that is left out, argument 0 is its result.
    constexpr StageWiring(const Node* nodes, Index first, bool after_anchor = false) {
        if (after_anchor) arguments.intern(Operand::result(first - 1));
        for (Index i = 0; i < Length; ++i) links[i] = detached(nodes[first + i].link, first, arguments);
    }
};

/// What the job of a stage is made from.
struct StageFacts {
    const Node* nodes;
    Index first;
    Index last;
    Bindings arguments;
};

template <class Op>
constexpr GemmAttributes gemm_attributes([[maybe_unused]] const Op& op) {
    if constexpr (std::is_same_v<Op, Gemm>) return op.attributes;
    return {};
}

/// With all axes but the last as its rows, if strides can express that.
constexpr std::optional<Layout> as_matrix(const Layout& x) {
    return reshaped(x, {x.shape.product() / x.shape.back(), x.shape.back()});
}

/// Gives an integer kernel its input in a layout that it can read.
template <class Op>
constexpr void schedule_integers(Scheduler& scheduler, Job& job, const Op& op) {
    const Layout x = scheduler.layout(job.inputs[0]);
    bool is_readable = true;
    if constexpr (Convolves<Op>) {
        job.order = channels_last_order(x.rank());
        is_readable = op.attributes.group == 1 || op.attributes.group != x.shape[1] || x.strides[1] == 1;
    } else {
        is_readable = as_matrix(x).has_value();
    }
    if (!is_readable) job.inputs[0] = scheduler.relaid(job.inputs[0], job.order);
}

/// The job of the chain `whole`, which the rules have left of a stage.
template <class Whole>
constexpr void schedule_stage(Scheduler& scheduler, const StageFacts& stage, const Whole& whole) {
    using Split = Stage<Whole>;
    using Head = typename Split::Head;
    const Node& head = stage.nodes[stage.first];
    const auto place_of = [&](const Operand& operand) {
        return scheduler.place_of(operand.is(Operand::Kind::argument) ? stage.arguments.operands[operand.index]
                                                                      : operand);
    };
    Job job{.head = stage.first, .order = row_major_order(head.shape.size()), .grid = {stage.last}, .grid_tensors = 1};
    for (Index i = Split::anchored ? 1 : 0; i < Split::Tail::inputs.count; ++i) {
        job.grid[job.grid_tensors++] = place_of(Split::Tail::inputs.operands[i]);
    }
    if constexpr (Split::anchored) {
        const Link& link = Whole::links[0];
        job.inputs[0] = place_of(link.operands[0]);
        job.inputs[1] = scheduler.place_of(head.weights);
        // An integer kernel's bias is packed with its weights.
        if (!head.reads_integers)
            job.inputs[2] = link.arity == 2 ? place_of(link.operands[1]) : scheduler.place_of(head.bias);
        job.inputs[3] = scheduler.place_of(head.attention.values);
    }
    bool takes_any_strides = true;
    if constexpr (!Split::anchored) {
        for (Index i = job.grid_tensors - 1; i > 0; --i) {
            if (scheduler.layout(job.grid[i]).shape == head.shape) job.order = order_of(scheduler.layout(job.grid[i]));
        }
    } else if constexpr (ReadsIntegers<Head>) {
        schedule_integers(scheduler, job, member<0>(whole.ops).op);
    } else if constexpr (AlongAxes<Head>) {
        const Head& op = member<0>(whole.ops);
        Fault unused;
        const Dims axes = op.along(scheduler.layout(job.inputs[0]).shape, unused);
        const LinePlan plan = plan_lines(scheduler.layout(job.inputs[0]), axes);
        if (plan.copies) job.inputs[0] = scheduler.relaid(job.inputs[0], plan.order);
        job.lines = plan.lines;
        job.order = surviving_order(plan.order, axes, head.shape.size());
        takes_any_strides = WritesOnce<decltype(op.kernel(plan.lines))>;
    } else if constexpr (Composite<Head>) {
        job.order = order_of(scheduler.layout(job.inputs[0]));
        if (!is_dense(scheduler.layout(job.inputs[0]), job.order))
            job.inputs[0] = scheduler.relaid(job.inputs[0], job.order);
        Fault unused;
        job.order = member<0>(whole.ops).plan(scheduler.layout(job.inputs[0]), unused).order;
        takes_any_strides = false;
    } else if constexpr (!Multiplies<Head> && !Attends<Head>) {
        job.order = by_pixels(head.shape.size()).order;
    } else if constexpr (std::is_same_v<Head, Gemm>) {
        if (member<0>(whole.ops).attributes.beta == 0) job.inputs[2] = -1;
    }
    scheduler.compute(job, takes_any_strides);
}

/// The stage that opens at node `First` of `Described::network`.
template <class Vocabulary, class Described, Index First>
struct StageAt {
    static constexpr const Node* nodes = Described::network.nodes.items;
    static constexpr Index length = stage_length(nodes, First);
    static constexpr StageWiring<length> wiring{nodes, First};
    static constexpr std::array<Link, length> links = wiring.links;

    template <Index Id>
    static constexpr auto object_at() {
        using Listed = typename Described::template EntryAt<nodes[Id].entry>;
        if constexpr (nodes[Id].attention.values.is(Operand::Kind::result)) {
            return Attention{.scale = nodes[Id].attention.scale};
        } else if constexpr (nodes[Id].reads_integers) {
            return OnIntegers<OperatorOf<Listed>>{nodes[Id].dequantize, object_of<Listed>()};
        } else {
            return object_of<Listed>();
        }
    }

    template <std::size_t... I>
    static constexpr auto written(std::index_sequence<I...> /*positions*/) {
        return chain_of<links>(object_at<First + I>()...);
    }

    static constexpr auto whole =
        Rewriter<typename Vocabulary::type>::rewrite(written(std::make_index_sequence<length>{}));
    using Whole = std::remove_const_t<decltype(whole)>;

    /// Returns the node after the stage.
    static constexpr Index schedule(Scheduler& scheduler) {
        schedule_stage(scheduler, {nodes, First, First + length - 1, wiring.arguments}, whole);
        return First + length;
    }
};

constexpr Grid grid_of(const Job& job, const Place* places, const Traversal& traversal) {
    Layout layouts[1 + max_operands];
    for (Index i = 0; i < job.grid_tensors; ++i) layouts[i] = places[job.grid[i]].layout;
    Grid grid = make_grid(traversal, layouts, job.grid_tensors);
    for (Index i = 0; i < job.grid_tensors; ++i) {
        if (places[job.grid[i]].type != ElementType::float32) grid.types[i] = places[job.grid[i]].type;
    }
    return grid;
}

template <class Kernel>
struct PlannedKernel {
    Kernel kernel;
    Traversal traversal;
};

template <Convolves Op>
constexpr Convolution convolution_of(const Op& op, const Job& job, const Place* places) {
    const Layout& x = places[job.inputs[0]].layout;
    const Layout& weights = places[job.inputs[1]].layout;
    Fault unused;
    return resolve_conv(x.shape, weights.shape, nullptr, op.attributes, Op::is_transposed, unused).over(x, weights);
}

constexpr PlannedKernel<ProductKernel> plan_gemm(const GemmAttributes& attributes, const Job& job, const Place* places,
                                                 bool packs) {
    const Layout* const c = job.inputs[2] >= 0 ? &places[job.inputs[2]].layout : nullptr;
    PlannedProduct product = plan_matmul(oriented(places[job.inputs[0]].layout, attributes.transA),
                                         oriented(places[job.inputs[1]].layout, attributes.transB), c,
                                         places[job.grid[0]].layout.shape, packs);
    product.kernel.alpha = attributes.alpha;
    product.kernel.beta = job.inputs[2] >= 0 ? attributes.beta : 1;
    return {product.kernel, product.traversal};
}

constexpr PlannedKernel<AttentionKernel> plan_attending(float scale, const Job& job, const Place* places) {
    const Shape& result = places[job.grid[0]].layout.shape;
    const Index rank = result.size();
    const auto batched = [&](Index input, Index rows, Index columns) {
        return expanded(job.inputs[input] < 0 ? Layout{} : places[job.inputs[input]].layout,
                        concatenated(part(result, 0, rank - 2), {rows, columns}));
    };
    const Index queries = result[rank - 2];
    const Index depth = places[job.inputs[0]].layout.shape.back();
    const Index keys = places[job.inputs[1]].layout.shape.back();
    return {plan_attention(batched(0, queries, depth), batched(1, depth, keys), batched(2, queries, keys),
                           batched(3, keys, result.back()), scale),
            {row_major_order(rank), Traversal::Columns::last_axis}};
}

/// The kernel of a stage that opens with `op`. Not for convolutions, whose kernel's type depends on the sizes.
template <class Op>
constexpr auto plan_kernel(const Op& op, const Node& head, const Job& job, const Place* places) {
    const Layout& result = places[job.grid[0]].layout;
    if constexpr (!Anchor<Op>) {
        return PlannedKernel<MapKernel>{{{result.shape.product()}}, {order_of(result)}};
    } else if constexpr (AlongAxes<Op>) {
        return PlannedKernel<decltype(op.kernel(job.lines))>{op.kernel(job.lines), {job.order}};
    } else if constexpr (Composite<Op>) {
        Fault unused;
        const auto plan = op.plan(places[job.inputs[0]].layout, unused);
        return PlannedKernel<decltype(plan.kernel)>{plan.kernel, {plan.order}};
    } else if constexpr (Attends<Op>) {
        return plan_attending(op.scale, job, places);
    } else if constexpr (Multiplies<Op>) {
        return plan_gemm(gemm_attributes(op), job, places, head.weights.is(Operand::Kind::argument));
    } else {
        const Layout& x = places[job.inputs[0]].layout;
        Fault unused;
        const Window window = resolve_pool(x.shape, op.attributes, unused).window(x);
        return PlannedKernel<decltype(op.kernel(window))>{op.kernel(window), by_pixels(x.rank())};
    }
}

}  // namespace zant::inline ZANT_TARGET::detail::network
