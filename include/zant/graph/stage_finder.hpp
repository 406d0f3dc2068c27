// Finds the chains of a graph: an anchor or an elementwise operator, and the elementwise operators that follow it.
#pragma once

#include <algorithm>
#include <vector>

#include "graph.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Whether two nodes may share a step. Without fusion only the parts of one ONNX node do.
inline bool may_join(const Node& first, const Node& second, bool fuse) {
    return fuse || (!first.sources.empty() && first.sources == second.sources);
}

class StageFinder {
public:
    /// For each node that ends a step, the nodes of that step in order; for the others, nothing.
    ZANT_NOINLINE static std::vector<Indices> find(const Graph& graph, bool fuse) {
        StageFinder finder{graph, fuse};
        std::vector<Indices> stages(graph.nodes.size());
        // Anchors choose first: their tails cost no pass over memory.
        for (const bool anchors : {true, false}) {
            for (Index head = 0; head < std::ssize(graph.nodes); ++head) {
                const Node& node = graph.nodes[head];
                if (!node.is_alive() || finder.taken_[head] != 0 || node.primitive->is_anchor != anchors) continue;
                Indices stage{head};
                if (anchors || node.as<ElementwiseNode>() != nullptr) finder.grow(stage);
                for (const Index member : stage) finder.taken_[member] = 1;
                const Index last = stage.back();
                stages[last] = std::move(stage);
            }
        }
        return stages;
    }

private:
    static constexpr std::size_t longest = 24;

    StageFinder(const Graph& graph, bool fuse) : graph_{&graph}, fuse_{fuse}, taken_(graph.nodes.size()) {}

    static bool has(const Indices& list, Index entry) {
        return std::find(list.begin(), list.end(), entry) != list.end();
    }

    /// Takes readers in the graph's order, and keeps the longest prefix of which only the last value is read outside.
    /// No outside operand can then depend on the chain, so the step can run where its last node stands.
    ZANT_NOINLINE void grow(Indices& stage) const {
        const Node& head = graph_->nodes[stage[0]];
        Indices kept = stage;
        while (stage.size() < longest) {
            const Index next = first_outside_reader(stage, std::ssize(stage));
            if (next < 0 || !can_join(next, head)) break;
            if (kept.size() == stage.size() && is_better_left(next, stage)) break;
            stage.push_back(next);
            adopt_operands(stage, head);
            if (count_operands(stage) > max_operands) break;
            const bool ends_in_floats = (*graph_)[graph_->nodes[next].output()].type == ElementType::float32;
            if (is_closed(stage) && (ends_in_floats || !head.primitive->is_anchor || head.primitive->writes_once))
                kept = stage;
        }
        stage = kept;
    }

    /// Whether a later anchor should take `next`, as in a sum of residual blocks. This stage would have to wait for
    /// that anchor, and keep both its input and its residual in memory where one result would do.
    [[nodiscard]] ZANT_NOINLINE bool is_better_left(Index next, const Indices& stage) const {
        const Node& head = graph_->nodes[stage[0]];
        bool has_residual = false;
        for (std::size_t i = 1; i < stage.size() && head.primitive->is_anchor; ++i) {
            for (const ValueId id : graph_->nodes[stage[i]].inputs) {
                const Value& operand = (*graph_)[id];
                has_residual = has_residual || (!operand.constant && operand.shape == (*graph_)[head.output()].shape &&
                                                !has(stage, operand.producer) && !has(head.inputs, id));
            }
        }
        constexpr Index most_links = 4;
        return has_residual && follows_anchor(next, stage.back(), most_links);
    }

    /// Whether a chain of at most `links` nodes leads to the end of `node` from an anchor that stands after `earlier`.
    [[nodiscard]] ZANT_NOINLINE bool follows_anchor(Index node, Index earlier, Index links) const {
        if (links == 0 || graph_->nodes[node].as<ElementwiseNode>() == nullptr) return false;
        for (const ValueId id : graph_->nodes[node].inputs) {
            const Index producer = (*graph_)[id].producer;
            if (producer <= earlier || !graph_->is_private(id) || !can_join(node, graph_->nodes[producer])) continue;
            if (is_anchored(id) || follows_anchor(producer, earlier, links - 1)) return true;
        }
        return false;
    }

    /// Also takes in the branches that only the newest member reads, as the two squares of a * a + b * b.
    ZANT_NOINLINE void adopt_operands(Indices& stage, const Node& head) const {
        for (const ValueId id : graph_->nodes[stage.back()].inputs) {
            Indices branch;
            Index room = Index{longest} - std::ssize(stage);
            if (collect_branch(id, stage, head, branch, room))
                stage.insert(stage.end() - 1, branch.begin(), branch.end());
        }
    }

    /// Appends the nodes that compute `id` for one reader. One that continues an earlier chain is better left to that.
    ZANT_NOINLINE bool collect_branch(ValueId id, const Indices& stage, const Node& head, Indices& branch,
                                      Index& room) const {
        const Index producer = (*graph_)[id].producer;
        if (producer < stage[0] || has(stage, producer) || !graph_->is_private(id) || !can_join(producer, head) ||
            --room < 0) {
            return false;
        }
        for (const ValueId input : graph_->nodes[producer].inputs) {
            // Integers are a quarter of the floats that the earlier chain would write.
            const bool continues = (*graph_)[input].type == ElementType::float32 &&
                                   (graph_->producer<ElementwiseNode>(input) != nullptr || is_anchored(input));
            if (continues && !has(head.inputs, input) && !collect_branch(input, stage, head, branch, room))
                return false;
        }
        branch.push_back(producer);
        return true;
    }

    [[nodiscard]] bool is_anchored(ValueId id) const {
        const Index producer = (*graph_)[id].producer;
        return producer >= 0 && graph_->nodes[producer].primitive->is_anchor && graph_->is_private(id);
    }

    [[nodiscard]] bool can_join(Index candidate, const Node& head) const {
        const Node& node = graph_->nodes[candidate];
        return taken_[candidate] == 0 && node.as<ElementwiseNode>() != nullptr && may_join(head, node, fuse_) &&
               (*graph_)[node.output()].shape == (*graph_)[head.output()].shape;
    }

    /// The first node outside the stage that reads a result of its first `count` members, or -1.
    [[nodiscard]] Index first_outside_reader(const Indices& stage, Index count) const {
        Index first = -1;
        for (Index i = 0; i < count; ++i) {
            for (const Graph::Use& use : graph_->uses[graph_->nodes[stage[i]].output()]) {
                if (has(stage, use.node)) continue;
                if (first < 0 || use.node < first) first = use.node;
                break;
            }
        }
        return first;
    }

    [[nodiscard]] bool is_closed(const Indices& stage) const {
        const auto is_output = [&](Index member) {
            return graph_->output_position[graph_->nodes[member].output()] >= 0;
        };
        return std::none_of(stage.begin(), stage.end() - 1, is_output) &&
               first_outside_reader(stage, std::ssize(stage) - 1) < 0;
    }

    [[nodiscard]] Index count_operands(const Indices& stage) const {
        ValueIds operands;
        for (const Index member : stage) {
            if (graph_->nodes[member].primitive->is_anchor) continue;
            for (const ValueId id : graph_->nodes[member].inputs) {
                if (!has(stage, (*graph_)[id].producer) && !graph_->scalar(id) && !has(operands, id))
                    operands.push_back(id);
            }
        }
        return std::ssize(operands);
    }

    const Graph* graph_;
    bool fuse_;
    std::vector<char> taken_;
};

}  // namespace zant::inline ZANT_TARGET::detail
