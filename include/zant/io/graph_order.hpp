// Checks that every name in a graph has one definition, finds its captures and sorts its nodes.
#pragma once

#include <cstdint>
#include <iterator>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "../graph/source.hpp"

namespace zant::inline ZANT_TARGET::detail {

class GraphOrder {
public:
    /// A subgraph captures the names that it lacks, and its own subgraphs must be in order already.
    ZANT_COLD static void establish(SourceGraph& graph, bool is_subgraph) {
        GraphOrder order{graph, is_subgraph};
        order.find_definitions();
        order.find_dependencies();
        order.sort();
    }

private:
    /// What defines a name: the position of a node, or one of these.
    static constexpr Index from_input = -1;
    static constexpr Index from_initializer = -2;
    static constexpr Index from_outside = -3;

    GraphOrder(SourceGraph& graph, bool is_subgraph) : graph_{&graph}, is_subgraph_{is_subgraph} {}

    [[nodiscard]] ZANT_COLD std::string label(Index definer) const {
        if (definer >= 0) return node_label(graph_->nodes[definer]);
        return definer == from_input ? "an input" : "an initializer";
    }

    ZANT_COLD void define(const std::string& name, Index definer) {
        const auto [entry, is_new] = definers_.try_emplace(name, definer);
        if (!is_new) fail(in_quotes(name), " is defined twice: by ", label(entry->second), " and by ", label(definer));
    }

    ZANT_COLD void find_definitions() {
        for (const SourceInitializer& initializer : graph_->initializers) define(initializer.name, from_initializer);
        for (const Port& input : graph_->inputs) {
            const auto entry = definers_.find(input.name);
            if (entry != definers_.end() && entry->second == from_initializer) definers_.erase(entry);
            define(input.name, from_input);
        }
        for (Index node = 0; node < std::ssize(graph_->nodes); ++node) {
            for (const std::string& output : graph_->nodes[node].outputs) {
                if (!output.empty()) define(output, node);
            }
        }
    }

    /// Whether `name` is defined or, in a subgraph, captured.
    ZANT_COLD bool resolve(const std::string& name) {
        if (!is_subgraph_) return definers_.contains(name);
        if (definers_.try_emplace(name, from_outside).second) graph_->captures.push_back(name);
        return true;
    }

    ZANT_COLD void depend(const SourceNode& reader, const std::string& name) {
        if (name.empty()) return;
        if (!resolve(name)) {
            fail(node_label(reader), " reads ", in_quotes(name), ", which no input, initializer or node defines");
        }
        if (const Index definer = definers_[name]; definer >= 0) dependencies_.push_back(definer);
    }

    ZANT_COLD void find_dependencies() {
        first_dependency_.push_back(0);
        for (const SourceNode& node : graph_->nodes) {
            for (const std::string& input : node.inputs) depend(node, input);
            for (const SourceAttribute& attribute : node.attributes) {
                if (!attribute.graph) continue;
                for (const std::string& capture : attribute.graph->captures) depend(node, capture);
            }
            first_dependency_.push_back(std::ssize(dependencies_));
        }
        for (const Port& output : graph_->outputs) {
            if (!resolve(output.name))
                fail("no input, initializer or node defines the output ", in_quotes(output.name));
        }
    }

    /// Depth first from each node in the file's order, so a node moves only if an earlier one needs it.
    ZANT_COLD void sort() {
        constexpr Index unvisited = -1;
        constexpr Index placed = -2;
        std::vector<SourceNode>& nodes = graph_->nodes;
        std::vector<SourceNode> sorted;
        sorted.reserve(nodes.size());
        // For a node on the path, the next of its dependencies to visit.
        std::vector<Index> cursors(nodes.size(), unvisited);
        std::vector<Index> path;
        const auto visit = [&](Index node) {
            if (cursors[node] == placed) return;
            if (cursors[node] != unvisited) fail_cycle(path, node);
            cursors[node] = first_dependency_[node];
            path.push_back(node);
        };
        for (Index root = 0; root < std::ssize(nodes); ++root) {
            visit(root);
            while (!path.empty()) {
                const Index node = path.back();
                if (cursors[node] < first_dependency_[node + 1]) {
                    visit(dependencies_[cursors[node]++]);
                } else {
                    cursors[node] = placed;
                    sorted.push_back(std::move(nodes[node]));
                    path.pop_back();
                }
            }
        }
        nodes = std::move(sorted);
    }

    [[noreturn]] ZANT_COLD void fail_cycle(const std::vector<Index>& path, Index node) const {
        if (path.back() == node) fail("the graph has a cycle: ", label(node), " reads its own output");
        fail("the graph has a cycle: ", label(path.back()), " reads from ", label(node), ", which depends on it");
    }

    SourceGraph* graph_;
    bool is_subgraph_;
    std::unordered_map<std::string, Index> definers_;
    /// The nodes that node `n` reads from lie between `first_dependency_[n]` and `first_dependency_[n + 1]`.
    std::vector<Index> dependencies_;
    std::vector<Index> first_dependency_;
};

}  // namespace zant::inline ZANT_TARGET::detail
