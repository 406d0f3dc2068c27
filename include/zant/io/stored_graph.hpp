// The nodes of a model's graph as its file has them, with calls not inlined, and how they are wired.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "graph_order.hpp"
#include "onnx_functions.hpp"

namespace zant::inline ZANT_TARGET::detail {

struct StoredNode {
    std::string_view message;
    std::string_view op_type;
    /// Includes the names that its subgraphs read, and leaves out absent optional inputs.
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
    /// Neither a call of a local function, nor a node with subgraphs.
    bool is_plain = true;
};

class StoredGraph {
public:
    /// `model` is one that `read_onnx` accepts.
    ZANT_COLD StoredGraph(std::string_view model, const Limits& limits) {
        LocalFunctions functions{model, limits};
        const std::string_view graph = bytes_field(model, proto::Model::graph);
        for (WireField field{graph}; field.next(proto::Graph::node);) {
            StoredNode& node = nodes_.emplace_back();
            node.message = field.bytes();
            node.op_type = bytes_field(node.message, proto::Node::op_type);
            node.is_plain = functions.callee(node.message) == nullptr;
            read_inputs(node.message, node);
            for (WireField output{node.message}; output.next(proto::Node::output);) {
                if (!output.bytes().empty()) node.outputs.emplace_back(output.bytes());
            }
        }
        for (WireField field{graph}; field.next(proto::Graph::output);)
            outputs_.emplace_back(bytes_field(field.bytes(), proto::ValueInfo::name));
        sort();
    }

    /// In an order in which they can run.
    [[nodiscard]] const std::vector<StoredNode>& nodes() const { return nodes_; }
    [[nodiscard]] const std::vector<std::string>& outputs() const { return outputs_; }

    /// The position of the node that computes a tensor, or -1.
    [[nodiscard]] Index producer(const std::string& name) const {
        const auto entry = producers_.find(name);
        return entry == producers_.end() ? -1 : entry->second;
    }

private:
    /// Also collects every name that the node's subgraphs read. Their local names are harmless, since no outer node
    /// defines them.
    ZANT_COLD static void read_inputs(std::string_view message, StoredNode& node) {
        for (WireField input{message}; input.next(proto::Node::input);) {
            if (!input.bytes().empty()) node.inputs.emplace_back(input.bytes());
        }
        for (WireField attribute{message}; attribute.next(proto::Node::attribute);) {
            for (WireField field{bytes_field(attribute.bytes(), proto::Attribute::g)}; field.next();) {
                node.is_plain = false;
                if (field.tag() == proto::Graph::node) read_inputs(field.bytes(), node);
                if (field.tag() == proto::Graph::output)
                    node.inputs.emplace_back(bytes_field(field.bytes(), proto::ValueInfo::name));
            }
        }
    }

    ZANT_COLD void find_producers() {
        for (Index i = 0; i < std::ssize(nodes_); ++i) {
            for (const std::string& name : nodes_[i].outputs) producers_[name] = i;
        }
    }

    ZANT_COLD void sort() {
        std::erase_if(nodes_, [](const StoredNode& node) { return node.outputs.empty(); });
        find_producers();
        SourceGraph wiring;
        for (const StoredNode& node : nodes_) {
            SourceNode& wired = wiring.nodes.emplace_back();
            wired.name = bytes_field(node.message, proto::Node::name);
            wired.op_type = node.op_type;
            wired.inputs = node.inputs;
            wired.outputs = node.outputs;
        }
        // As a subgraph, it may read names that it does not define.
        GraphOrder::establish(wiring, true);
        std::vector<StoredNode> sorted;
        sorted.reserve(nodes_.size());
        for (const SourceNode& node : wiring.nodes) sorted.push_back(std::move(nodes_[producer(node.outputs[0])]));
        nodes_ = std::move(sorted);
        find_producers();
    }

    std::vector<StoredNode> nodes_;
    std::vector<std::string> outputs_;
    IndexByName producers_;
};

}  // namespace zant::inline ZANT_TARGET::detail
