// Explains why elementwise nodes were not fused with the step before them, and why a rule does not apply to a chain
// that has its operators.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "inspection.hpp"

namespace zant::inline ZANT_TARGET::detail {

class ChainMisses {
public:
    ZANT_COLD static void find(const Inspection& inspection, std::vector<NearMiss>& misses) {
        ChainMisses finder{inspection, misses};
        for (const Indices& stage : StageFinder::find(inspection.graph(), true)) {
            if (stage.empty() || inspection.graph().nodes[stage.back()].sources.empty()) continue;
            finder.explain_start(stage);
            if (stage.size() > 1) finder.explain_rules(stage);
        }
    }

private:
    ChainMisses(const Inspection& inspection, std::vector<NearMiss>& misses)
        : inspection_{&inspection}, graph_{&inspection.graph()}, misses_{&misses} {}

    static bool takes_tail(const Node& node) {
        return node.primitive->is_anchor || node.as<ElementwiseNode>() != nullptr;
    }

    /// The node that computes the elements of a value, past any views; null for an input or a constant.
    [[nodiscard]] const Node* origin_of(ValueId id) const {
        while (graph_->producer<ViewNode>(id) != nullptr) id = graph_->node_of(id).inputs[0];
        return (*graph_)[id].producer < 0 ? nullptr : &graph_->node_of(id);
    }

    /// An elementwise step is a pass over memory that the step before could have saved.
    ZANT_COLD void explain_start(const Indices& stage) {
        const Node& head = graph_->nodes[stage[0]];
        if (head.sources.empty() || (!head.as<ElementwiseNode>() && !head.as<TypedMapNode>())) return;
        ValueId operand = no_value;
        for (const ValueId id : head.inputs) {
            const Node* origin = origin_of(id);
            if (origin != nullptr && (operand == no_value || origin > origin_of(operand))) operand = id;
        }
        // Quantized tensors are where a quantized model's steps are meant to end.
        if (operand == no_value || is_quantized((*graph_)[operand].type)) return;
        const Node& origin = *origin_of(operand);
        if (origin.sources == head.sources || (!takes_tail(origin) && !takes_tail(head))) return;
        misses_->push_back({head.sources[0], "fused with " + inspection_->label(origin), obstacle(stage, operand)});
    }

    [[nodiscard]] ZANT_COLD std::string obstacle(const Indices& stage, ValueId operand) const {
        const Node& head = graph_->nodes[stage[0]];
        const Node& producer = graph_->node_of(operand);
        const Shape& shape = (*graph_)[head.output()].shape;
        if (!takes_tail(head)) return "a chain computes in float32, and this node does not";
        if (!takes_tail(*origin_of(operand))) return "that is neither an anchor nor elementwise on floats";
        if (producer.as<ViewNode>() != nullptr) return inspection_->label(producer) + " stands between them";
        if ((*graph_)[operand].shape != shape)
            return text("it enlarges ", inspection_->label(operand), " from ", (*graph_)[operand].shape, " to ", shape);
        std::string escape = inspection_->escape_of(operand, stage);
        if (!escape.empty()) return escape;
        if (is_quantized((*graph_)[head.output()].type)) return "the kernel of that step cannot write integers";
        return "together they have more operators or tensors than one step takes";
    }

    ZANT_COLD void explain_rules(const Indices& stage) {
        const Catalog& catalog = inspection_->program().catalog();
        RuntimeChain chain = wire_stage(*graph_, stage, inspection_->plan()).chain;
        chain.rewrite(catalog);
        for (Index position = 0; position < chain.size(); ++position) {
            // Of the rules that have these operators, the one that matches furthest.
            Index best = -1;
            Difference furthest;
            for (Index rule = 0; rule < std::ssize(catalog.patterns); ++rule) {
                const Difference found = difference(chain, position, catalog.patterns[rule]);
                if (found.links <= furthest.links) continue;
                best = rule;
                furthest = found;
            }
            if (best < 0) continue;
            misses_->push_back({Inspection::last_source(graph_->nodes[stage.back()]),
                                text("rewritten to ", catalog.replacements[best](&chain.instances[position]).op->label),
                                furthest.reason});
            position += size_of(catalog.patterns[best]) - 1;
        }
    }

    struct Difference {
        /// How many links match, constants aside; 0 if the chain is not even close.
        Index links = 0;
        std::string reason;
    };

    static const Operand* constant_of(const Link& link) {
        for (const Operand& operand : link.operands) {
            if (operand.is(Operand::Kind::constant)) return &operand;
        }
        return nullptr;
    }

    ZANT_COLD static Difference difference(const RuntimeChain& chain, Index position, Links pattern) {
        if (size_of(pattern) < 2 || position + size_of(pattern) > chain.size()) return {};
        const auto label = [&](Index i) { return chain.instances[position + i].op->label; };
        std::vector<Link> lenient{pattern.begin(), pattern.end()};
        std::string reason;
        for (Index i = 0; i < size_of(pattern); ++i) {
            const Link& link = chain.links[position + i];
            if (link.op != pattern[i].op) return {};
            for (Operand& wanted : lenient[i].operands) {
                if (!wanted.is(Operand::Kind::constant)) continue;
                const Operand* actual = constant_of(link);
                if (actual == nullptr) return {};
                if (reason.empty() && *actual != wanted)
                    reason =
                        text("the constant of its ", label(i), " is ", actual->value, ", not exactly ", wanted.value);
                wanted = *actual;
            }
        }
        for (Index i = 1; i < size_of(pattern); ++i) {
            if (Bindings bindings; !bind_links(chain.links, position, Links{lenient}.first(i + 1), 0, bindings))
                return {i, text("its ", label(i), " takes another operand than the rule's")};
        }
        return {size_of(pattern), reason.empty() ? "the chain reads a value again that the rule would remove" : reason};
    }

    const Inspection* inspection_;
    const Graph* graph_;
    std::vector<NearMiss>* misses_;
};

}  // namespace zant::inline ZANT_TARGET::detail
