// Replaces elementwise operators that lead from one tensor of bytes to another with a lookup table. The table is made
// by running those operators on all 256 values.
#pragma once

#include <cstdint>
#include <vector>

#include "../../kernels/lookup.hpp"
#include "requantization.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Inputs: bytes, and a constant table.
struct LookupNode : Primitive {
    ZANT_COLD void emit(Emitter& emitter, const Node& node) const override {
        const Placed x = emitter.input(node.inputs[0]);
        const Placed y = emitter.placement().choose(node.output(), order_of(x.layout), Fit::any);
        emitter.emit_over(LookupKernel{{y.shape().product()}}, CopyKernel::traversal(y.layout, x.layout), {y, x},
                          {emitter.input(node.inputs[1])});
    }
};

/// A constant with the 256 values of `type`, in the order of their bit patterns.
ZANT_COLD inline ValueId every_byte(Builder& builder, ElementType type) {
    const Tensor all = builder.allocate(type, {256});
    for (Index i = 0; i < 256; ++i) all.bytes()[i] = static_cast<std::byte>(i);
    return builder.constant(all);
}

ZANT_COLD inline void look_up(Node& node, ValueId bytes, ValueId table) {
    LookupNode lookup;
    lookup.label = "Lookup";
    node.inputs = {bytes, table};
    node.primitive = Builder::make_primitive(lookup);
}

/// Searches back from a QuantizeLinear through elementwise operators. If all paths end at one tensor of bytes or at
/// constant scalars, it replaces the QuantizeLinear with a table.
class Tabulation {
public:
    explicit Tabulation(Builder& builder) : builder_{&builder}, graph_{&builder.graph()} {}

    ZANT_COLD void replace(Node& last) {
        if (!reaches_one_input(last, last) || builder_->shape(input_) != builder_->shape(last.output())) return;
        look_up(last, input_, evaluate(last, every_byte(*builder_, builder_->type(input_))));
        // The ONNX nodes of the tables that this one replaces. Along a chain of tables that list grows without bound,
        // so it is moved on, and only its recent end is merged with the new entries.
        Indices sources;
        for (const ValueId table : tables_) {
            Indices& own = graph_->node_of(table).sources;
            if (std::ssize(own) > most_copied_sources && sources.empty()) sources = std::exchange(own, {own.back()});
            sources_.insert(sources_.end(), own.end() - lesser(std::ssize(own), most_copied_sources), own.end());
        }
        const Index settled = greater(std::ssize(sources) - most_copied_sources, 0);
        sources.insert(sources.end(), sources_.begin(), sources_.end());
        std::sort(sources.begin() + settled, sources.end());
        sources.erase(std::unique(sources.begin() + settled, sources.end()), sources.end());
        last.sources = std::move(sources);
    }

private:
    ZANT_COLD bool reaches_one_input(const Node& node, const Node& last) {
        if (--budget_ < 0 || !may_join(node, last, builder_->options().fuse)) return false;
        sources_.insert(sources_.end(), node.sources.begin(), node.sources.end());
        return std::ranges::all_of(node.inputs, [&](ValueId id) {
            if (graph_->scalar(id)) return true;
            if (!is_byte(builder_->type(id)))
                return graph_->producer<ElementwiseNode>(id) != nullptr && reaches_one_input(graph_->node_of(id), last);
            const ValueId found = source_of(id);
            if (found != id) tables_.push_back(id);
            if (input_ == no_value) input_ = found;
            return input_ == found;
        });
    }

    /// If `id` is the result of a table that nothing else reads, that table's input. A quantized SiLU reads both x and
    /// the table of Sigmoid(x), and so becomes one table of x.
    [[nodiscard]] ValueId source_of(ValueId id) const {
        const bool is_table =
            builder_->options().fuse && graph_->producer<LookupNode>(id) != nullptr && graph_->is_private(id);
        return is_table ? graph_->node_of(id).inputs[0] : id;
    }

    ZANT_COLD ValueId evaluate(const Node& node, ValueId all) {
        ValueIds operands;
        for (const ValueId id : node.inputs) {
            if (graph_->scalar(id)) {
                operands.push_back(reshape(*builder_, id, {}));
            } else if (!is_byte(builder_->type(id))) {
                operands.push_back(evaluate(graph_->node_of(id), all));
            } else {
                operands.push_back(id == input_ ? all : graph_->node_of(id).inputs[1]);
            }
        }
        return builder_->add_node(node.primitive, operands, {{builder_->type(node.output()), {256}}})[0];
    }

    Builder* builder_;
    Graph* graph_;
    ValueId input_ = no_value;
    Indices sources_;
    ValueIds tables_;
    /// How many more nodes the search may visit, so that it stays linear where nodes read one value twice.
    Index budget_ = 32;
};

/// Makes a table of integer arithmetic with constants on bytes that were just quantized, such as a Clip to fewer bits.
ZANT_COLD inline void tabulate_typed(Builder& builder, Node& node) {
    const Graph& graph = builder.graph();
    const ValueId x = node.inputs[0];
    const bool is_rounded = graph.producer<IntegerNode>(x) != nullptr || graph.producer<LookupNode>(x) != nullptr ||
                            graph.producer<ElementwiseNode>(x) != nullptr;
    if (!builder.options().fuse || !is_rounded || !is_byte(builder.type(x)) ||
        builder.shape(x) != builder.shape(node.output()) ||
        !std::all_of(node.inputs.begin() + 1, node.inputs.end(),
                     [&](ValueId id) { return graph[id].constant.size() == 1; })) {
        return;
    }
    ValueIds operands{every_byte(builder, builder.type(x))};
    for (Index i = 1; i < std::ssize(node.inputs); ++i) operands.push_back(reshape(builder, node.inputs[i], {}));
    look_up(node, x, builder.add_node(node.primitive, operands, {{builder.type(node.output()), {256}}})[0]);
}

ZANT_COLD inline void tabulate(Builder& builder) {
    for (Node& node : builder.graph().nodes) {
        if (!node.is_alive() || !is_byte(builder.type(node.output()))) continue;
        if (node.as<ElementwiseNode>() != nullptr) {
            Tabulation{builder}.replace(node);
        } else if (node.as<TypedMapNode>() != nullptr) {
            tabulate_typed(builder, node);
        }
    }
}

/// Composes a table with the table before it, or moves it into the integer anchor before it.
ZANT_COLD inline void fold_tables(Builder& builder) {
    Graph& graph = builder.graph();
    for (Node& node : graph.nodes) {
        if (node.as<LookupNode>() == nullptr || !builder.options().fuse || !graph.is_private(node.inputs[0])) continue;
        const ValueId x = node.inputs[0];
        auto* anchor = graph.producer<IntegerNode>(x);
        if (anchor == nullptr && graph.producer<LookupNode>(x) == nullptr) continue;
        ValueId& table = graph.node_of(x).inputs[anchor != nullptr ? integer_input::table : 1];
        const Tensor second = graph[node.inputs[1]].constant;
        const Tensor both = builder.allocate(second.type(), {256});
        for (Index i = 0; i < 256; ++i) {
            both.bytes()[i] =
                second.bytes()[table == no_value ? i : static_cast<Index>(graph[table].constant.bytes()[i])];
        }
        table = builder.constant(both);
        if (anchor != nullptr) {
            anchor->form.signed_result = both.type() == ElementType::int8;
            anchor->label = anchor->geometry ? "IntegerConv + Lookup" : "IntegerMatMul + Lookup";
        }
        graph.absorb_follower(x, node);
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
