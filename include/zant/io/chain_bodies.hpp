// Chooses the nodes of the function that each chain is exported as.
//
// A body is a chain's last node and copies of the nodes that lead up to it. Its call replaces only that last node, so
// the graph computes the same whatever the chains list, and no two calls can wait for each other.
#pragma once

#include <algorithm>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "stored_graph.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// What a step of a plan computes.
struct ListedChain {
    std::string kernel;
    /// The outputs of its ONNX nodes. A node may be in several chains, or in none.
    std::vector<std::string> tensors;
};

struct ChainBody {
    /// Its place among the listed chains.
    Index chain = -1;
    /// Positions in the graph, in order.
    std::vector<Index> nodes;
};

class ChainBodies {
public:
    /// For each node of the graph, the body that it ends, which is empty for most.
    ZANT_COLD static std::vector<ChainBody> find(const StoredGraph& graph, std::span<const ListedChain> chains) {
        ChainBodies finder{graph};
        std::vector<std::set<Index>> members;
        members.reserve(chains.size());
        for (const ListedChain& chain : chains) members.push_back(finder.enlist(chain, std::ssize(members)));
        for (Index chain = 0; chain < std::ssize(chains); ++chain) {
            // A node that spans several steps has its result only with the last.
            std::set<Index>& own = members[chain];
            while (!own.empty() && finder.last_chain_[*own.rbegin()] != chain) own.erase(*own.rbegin());
            if (own.empty()) continue;
            const std::set<Index> body = finder.leading_to_last(own);
            if (body.size() > 1) finder.bodies_[*body.rbegin()] = {chain, {body.begin(), body.end()}};
        }
        return std::move(finder.bodies_);
    }

private:
    /// The most nodes in a row that `bridge` crosses, so that the search stays linear.
    static constexpr std::size_t longest_bridge = 16;

    explicit ChainBodies(const StoredGraph& graph)
        : graph_{&graph}, last_chain_(graph.nodes().size(), -1), bodies_(graph.nodes().size()) {}

    ZANT_COLD std::set<Index> enlist(const ListedChain& chain, Index position) {
        std::set<Index> members;
        for (const std::string& name : chain.tensors) {
            const Index node = graph_->producer(name);
            if (node < 0) continue;
            last_chain_[node] = position;
            if (graph_->nodes()[node].is_plain) members.insert(node);
        }
        return members;
    }

    [[nodiscard]] ZANT_COLD std::set<Index> leading_to_last(const std::set<Index>& members) const {
        std::set<Index> body{*members.rbegin()};
        for (std::vector<Index> open{*members.rbegin()}; !open.empty();) {
            const StoredNode& node = graph_->nodes()[open.back()];
            open.pop_back();
            for (const std::string& input : node.inputs) {
                for (const Index next : bridge(graph_->producer(input), members)) {
                    if (body.insert(next).second) open.push_back(next);
                }
            }
        }
        return body;
    }

    /// The nodes from `node` back to a member of the chain, across nodes that no chain lists, such as an Identity; or
    /// nothing.
    [[nodiscard]] ZANT_COLD std::vector<Index> bridge(Index node, const std::set<Index>& members) const {
        std::vector<Index> path;
        while (node >= 0 && bodies_[node].nodes.empty() && path.size() <= longest_bridge) {
            path.push_back(node);
            if (members.contains(node)) return path;
            const StoredNode& crossed = graph_->nodes()[node];
            if (last_chain_[node] >= 0 || !crossed.is_plain || crossed.inputs.empty()) break;
            node = graph_->producer(crossed.inputs[0]);
        }
        return {};
    }

    const StoredGraph* graph_;
    /// For each node, the last chain that lists it, or -1.
    std::vector<Index> last_chain_;
    std::vector<ChainBody> bodies_;
};

}  // namespace zant::inline ZANT_TARGET::detail
