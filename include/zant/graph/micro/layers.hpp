// Gives the quantized layers of a graph the kernels of a microcontroller. It runs after the other rewrites, which have
// moved the rounding into convolutions and products. The other layers still stand between a DequantizeLinear and a
// QuantizeLinear, and replace the latter.
#pragma once

#include <cmath>
#include <optional>
#include <utility>

#include "../../lowering/pack_micro.hpp"
#include "../operators/pool.hpp"
#include "../rewrites/requantization.hpp"
#include "micro_node.hpp"

namespace zant::inline ZANT_TARGET::detail {

class MicroLayers {
public:
    ZANT_COLD static void apply(Builder& builder, MicroUnit unit) {
        MicroLayers layers{builder, unit};
        for (Node& node : builder.graph().nodes) {
            if (!node.is_alive() || !is_byte(builder.type(node.output()))) continue;
            if (const auto* anchor = node.as<IntegerNode>()) {
                layers.convert_weighted(node, static_cast<const IntegerAnchor&>(*anchor));
            } else if (const auto* pool = node.as<ByteMaxPoolNode>()) {
                layers.convert_max_pool(node, pool->spatial);
            } else if (const auto* op = node.as<ElementwiseNode>(); op != nullptr && builder.options().fuse) {
                layers.convert_rounded(node, restored<QuantizeLinear>(op->instance.attributes));
            }
        }
    }

private:
    /// The bytes behind a value, and how to read them.
    struct Bytes {
        ValueId id;
        DequantizeLinear real;
        bool is_unsigned;
    };

    MicroLayers(Builder& builder, MicroUnit unit) : builder_{&builder}, graph_{&builder.graph()}, unit_{unit} {}

    /// Replaces `node`, and returns what writes its constants.
    ZANT_COLD MicroPacker replace(Node& node, const MicroAnchor& anchor, const MicroEnding& ending, ValueId x,
                                  ValueId second = no_value) {
        const Tensor packed = builder_->allocate(ElementType::float32, {anchor.layer.packed_words(sizes_of(unit_))});
        node.inputs = {x, second, builder_->constant(packed)};
        node.primitive =
            Builder::make_primitive(MicroNode{{anchor, unit_, second != no_value ? builder_->rank(second) : 0}});
        return {anchor.layer, unit_, ending, packed.values<float>().data()};
    }

    ZANT_COLD void replace_weightless(Node& node, MicroAnchor anchor, const MicroEnding& ending, float step,
                                      const Bytes& x, const Bytes& second = {no_value, {}, false}) {
        anchor.layer.unsigned_input = x.is_unsigned;
        anchor.layer.unsigned_second = second.is_unsigned;
        ending.complete(anchor.layer);
        replace(node, anchor, ending, x.id, second.id).pack_weightless(x.real, second.real, step);
    }

    ZANT_COLD void convert_weighted(Node& node, const IntegerAnchor anchor) {
        const auto constant = [&](Index position) {
            return node.input(position) != no_value ? (*graph_)[node.input(position)].constant : Tensor{};
        };
        const Tensor weights = constant(integer_input::packed);
        const Tensor scales = constant(integer_input::scales);
        const Tensor bias = constant(integer_input::bias);
        const Tensor table = constant(integer_input::table);
        const std::optional<std::int64_t> x_zero = integer_scalar(*graph_, node.inputs[integer_input::x_zero]);
        std::optional<MicroAnchor> found =
            micro_anchor(anchor, builder_->shape(node.inputs[0]), builder_->shape(node.output()));
        if (!found || !weights || !x_zero || found->layer.depth() > longest_integer_sum) return;

        const auto scaling = [&](Index n) {
            return ChannelScaling{scales.values<float>()[n], bias ? bias.values<float>()[n] : 0};
        };
        const MicroEnding ending{anchor.form, static_cast<const std::uint8_t*>(table.data())};
        ending.complete(found->layer);
        found->layer.has_one_scale = true;
        for (Index n = 1; n < scales.size(); ++n)
            found->layer.has_one_scale &= IntegerChannel{scaling(n)}.scale == IntegerChannel{scaling(0)}.scale;
        const FilterOrder order{anchor, weights.shape()};
        const auto* const bytes = static_cast<const std::uint8_t*>(weights.data());
        replace(node, *found, ending, node.inputs[0])
            .pack_weights(static_cast<float>(*x_zero), scaling,
                          [&](Index n, Index k) { return anchor.form.shifted(bytes[order(n, k)]); });
    }

    ZANT_COLD void convert_max_pool(Node& node, const Spatial& spatial) {
        std::optional<MicroAnchor> found =
            micro_pool(MicroOp::max_pool, spatial, builder_->shape(node.inputs[0]), false);
        if (found)
            replace_weightless(node, *found, {}, 1,
                               {node.inputs[0], {}, builder_->type(node.output()) == ElementType::uint8});
    }

    /// A QuantizeLinear, perhaps a clamp before it, and before that an operator on dequantized bytes.
    ZANT_COLD void convert_rounded(Node& node, const QuantizeLinear& quantize) {
        ValueId real = node.inputs[0];
        const std::optional<Clip> clamp = as_clamp(graph_->producer<ElementwiseNode>(real));
        if (clamp) real = graph_->node_of(real).inputs[0];
        const Requantization rounding{quantize, clamp.value_or(Clip{})};
        if ((*graph_)[real].producer < 0 || !rounding.is_possible(builder_->type(node.output()))) return;
        MicroEnding ending;
        rounding.apply_to(ending.form, builder_->type(node.output()));

        const Node source = graph_->node_of(real);
        const ValueId rounded = node.inputs[0];
        const auto* op = source.as<ElementwiseNode>();
        if (op != nullptr && (op->is<Add>() || op->is<Sub>() || op->is<Mul>())) {
            convert_pair(node, source, ending, quantize.scale);
        } else if (op == nullptr) {
            convert_along_axes(node, source, ending, quantize.scale);
        }
        if (node.as<MicroNode>() == nullptr) return;
        Indices sources = source.sources;
        if (clamp)
            sources.insert(sources.end(), graph_->node_of(rounded).sources.begin(),
                           graph_->node_of(rounded).sources.end());
        node.sources.insert(node.sources.begin(), sources.begin(), sources.end());
    }

    ZANT_COLD void convert_pair(Node& node, const Node& source, const MicroEnding& ending, float step) {
        std::optional<Bytes> a = bytes_behind(source.inputs[0]);
        std::optional<Bytes> b = bytes_behind(source.inputs[1]);
        if (!a || !b) return;
        const ElementwiseNode& op = *source.as<ElementwiseNode>();
        if (op.is<Sub>()) b->real.scale = -b->real.scale;
        const Shape shape = builder_->shape(node.output());
        if (swaps_operands(shape, builder_->shape(a->id), builder_->shape(b->id),
                           (*graph_)[b->id].producer > (*graph_)[a->id].producer))
            std::swap(a, b);
        const std::optional<MicroAnchor> found =
            micro_pair(op.is<Mul>() ? MicroOp::multiply : MicroOp::add, shape, order_in_memory(a->id),
                       builder_->shape(a->id), builder_->shape(b->id));
        if (found) replace_weightless(node, *found, ending, step, *a, *b);
    }

    ZANT_COLD void convert_along_axes(Node& node, const Node& source, const MicroEnding& ending, float step) {
        const auto* pool = source.as<PoolNode>();
        const auto* reduction = source.as<ReduceNode>();
        const auto* softmax = source.as<SoftmaxNode>();
        if (pool == nullptr && reduction == nullptr && softmax == nullptr) return;
        const std::optional<Bytes> x = bytes_behind(source.inputs[0]);
        if (!x) return;
        const Shape shape = builder_->shape(x->id);
        std::optional<MicroAnchor> found;
        if (pool != nullptr && pool->averages)
            found = micro_pool(MicroOp::average_pool, pool->spatial, shape, pool->counts_padding);
        if (reduction != nullptr) found = micro_anchor<ReduceKernel>(*reduction, shape, builder_->shape(node.output()));
        if (softmax != nullptr && x->real.scale > 0) found = micro_anchor<SoftmaxKernel>(*softmax, shape, shape);
        if (found) replace_weightless(node, *found, ending, step, *x);
    }

    /// A constant factor after the DequantizeLinear, such as the beta of TFLite's Softmax, joins its scale.
    [[nodiscard]] ZANT_COLD std::optional<Bytes> bytes_behind(ValueId id) const {
        float factor = 1;
        const auto* op = graph_->producer<ElementwiseNode>(id);
        if (op != nullptr && op->is<Mul>() && graph_->scalar(graph_->node_of(id).inputs[1]) &&
            builder_->shape(graph_->node_of(id).inputs[0]) == builder_->shape(id)) {
            factor = *graph_->scalar(graph_->node_of(id).inputs[1]);
            id = graph_->node_of(id).inputs[0];
            op = graph_->producer<ElementwiseNode>(id);
        }
        ValueId integers = no_value;
        std::optional<DequantizeLinear> real;
        if (op != nullptr && op->is<DequantizeLinear>()) {
            integers = graph_->node_of(id).inputs[0];
            real = restored<DequantizeLinear>(op->instance.attributes);
        } else if (const Value& value = (*graph_)[id]; value.constant && value.origin) {
            integers = value.origin->integers;
            real = as_attributes(*graph_, value.origin->parameters);
        }
        if (!real || !is_byte(builder_->type(integers)) || !std::isfinite(real->scale * factor)) return std::nullopt;
        return Bytes{
            integers, {real->scale * factor, real->zero_point}, builder_->type(integers) == ElementType::uint8};
    }

    /// The order in which a value will most likely lie, so that a sum can take it without a copy.
    [[nodiscard]] ZANT_COLD Dims order_in_memory(ValueId id) const {
        if (const auto* micro = graph_->producer<MicroNode>(id)) return micro->group.result_order;
        const auto* view = graph_->producer<ViewNode>(id);
        if (view != nullptr && view->kind == ViewNode::Kind::transpose) {
            const ValueId before = graph_->node_of(id).inputs[0];
            const auto* micro = graph_->producer<MicroNode>(before);
            return permuted(inverse(view->permutation),
                            micro != nullptr ? micro->group.result_order : row_major_order(builder_->rank(id)));
        }
        const bool is_image = builder_->rank(id) == 4 && (*graph_)[id].producer >= 0 && view == nullptr;
        return is_image ? channels_last_order(4) : row_major_order(builder_->rank(id));
    }

    Builder* builder_;
    Graph* graph_;
    MicroUnit unit_;
};

}  // namespace zant::inline ZANT_TARGET::detail
