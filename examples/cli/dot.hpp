// zant plan --dot
#pragma once

#include <map>
#include <set>
#include <zant/graph/explain/inspection.hpp>

#include "inputs.hpp"
#include "report.hpp"

namespace cli {

/// Draws the ONNX nodes that depend on the data. Weights and what is computed from them would bury those.
class DotWriter {
public:
    ZANT_COLD explicit DotWriter(const zant::detail::Inspection& inspection) : inspection_{&inspection} {
        for (const zant::detail::Value& value : inspection.graph().values) values_[value.name] = &value;
        for (Index step = 0; step < std::ssize(inspection.plan().steps); ++step) {
            for (const Index source : inspection.chain(step)) {
                for (const std::string& name : inspection.plan().sources[source].outputs) steps_[name] = step;
            }
        }
    }

    ZANT_COLD std::string write() {
        const zant::detail::SourceGraph& graph = inspection_->program().source();
        for (std::size_t i = 0; i < graph.inputs.size(); ++i) {
            const std::string id = text("input", i);
            if (!inspection_->specialization().inputs[i].is_given) continue;
            drawn_[graph.inputs[i].name] = id;
            groups_[no_step].push_back(port(id, graph.inputs[i]));
        }
        for (std::size_t i = 0; i < graph.nodes.size(); ++i) add_node(text("node", i), graph.nodes[i]);
        for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
            groups_[no_step].push_back(port(text("output", i), graph.outputs[i]));
            add_edge(graph.outputs[i].name, text("output", i));
        }
        std::string dot =
            "digraph plan {\n"
            "  graph [fontname=Helvetica, fontsize=11, labeljust=l, style=\"rounded,filled\", fillcolor=lightblue]\n"
            "  node [fontname=Helvetica, fontsize=10, shape=box, style=filled, fillcolor=white]\n"
            "  edge [fontname=Helvetica, fontsize=9]\n";
        for (const auto& [step, nodes] : groups_) {
            const bool is_chain = step != no_step && nodes.size() > 1;
            if (is_chain) {
                dot += text("  subgraph cluster_", step, " {\n    label=\"step ", step, ": ",
                            escaped(inspection_->plan().steps[step]->rewritten()), "\"\n");
            }
            for (const std::string& node : nodes) dot += text(is_chain ? "    " : "  ", node, "\n");
            if (is_chain) dot += "  }\n";
        }
        return dot + edges_ + "}\n";
    }

private:
    static constexpr Index no_step = -1;

    /// Graphviz gives backslashes and ampersands in a label a meaning too.
    ZANT_COLD static std::string escaped(const std::string& name) {
        constexpr std::size_t longest = 120;
        std::string result;
        for (const char letter : printable(name.size() > longest ? name.substr(0, longest) + "..." : name)) {
            if (letter == '"' || letter == '\\') result += '\\';
            result += letter;
            if (letter == '&') result += "amp;";
        }
        return result;
    }

    static std::string port(const std::string& id, const zant::Port& port) {
        return text(id, " [shape=ellipse, label=\"", escaped(port.name), "\"]");
    }

    [[nodiscard]] const zant::detail::Value* value_of(const std::string& name) const {
        const auto entry = values_.find(name);
        return entry == values_.end() ? nullptr : entry->second;
    }

    ZANT_COLD void add_node(const std::string& id, const zant::detail::SourceNode& node) {
        std::set<std::string> inputs{node.inputs.begin(), node.inputs.end()};
        for (const zant::detail::SourceAttribute& attribute : node.attributes) {
            if (attribute.graph) inputs.insert(attribute.graph->captures.begin(), attribute.graph->captures.end());
        }
        std::erase_if(inputs, [&](const std::string& name) { return !drawn_.contains(name); });
        Index step = no_step;
        bool varies = false;
        for (const std::string& name : node.outputs) {
            if (inputs.empty() || name.empty() || (value_of(name) != nullptr && value_of(name)->constant)) continue;
            varies = true;
            drawn_[name] = id;
            if (steps_.contains(name)) step = steps_[name];
        }
        if (!varies) return;
        groups_[step].push_back(text(id, " [label=\"", escaped(node.op_type), "\\n", escaped(node.name), "\"",
                                     step == no_step ? ", style=dashed]" : "]"));
        for (const std::string& name : inputs) add_edge(name, id);
    }

    ZANT_COLD void add_edge(const std::string& tensor, const std::string& reader) {
        if (!drawn_.contains(tensor)) return;
        const zant::detail::Value* value = value_of(tensor);
        edges_ += text("  ", drawn_[tensor], " -> ", reader,
                       value != nullptr ? text(" [label=\" ", value->shape, "\"]") : "", "\n");
    }

    const zant::detail::Inspection* inspection_;
    // By the name of a tensor: its value, the step that computes it, and the id of the node that it leaves.
    std::map<std::string_view, const zant::detail::Value*> values_;
    std::map<std::string_view, Index> steps_;
    std::map<std::string_view, std::string> drawn_;
    /// The statements of each step's nodes.
    std::map<Index, std::vector<std::string>> groups_;
    std::string edges_;
};

}  // namespace cli
