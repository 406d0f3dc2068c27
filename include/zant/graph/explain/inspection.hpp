// A plan beside the graphs that it came from. Nothing in this folder is needed to run a model.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "../session.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// A fusion that the graph comes close to.
struct NearMiss {
    /// The ONNX node, by its place in `Plan::sources`.
    Index source = 0;
    /// These make a sentence: the node is not `missed`, because `reason`.
    std::string missed;
    std::string reason;
};

class Inspection {
public:
    /// `inputs` has an entry for each of the model's.
    ZANT_COLD Inspection(const OnnxModel& model, std::span<const InputFacts> inputs)
        : model_{model},
          specialization_{Introspection::inspect(model, inputs, graph_)},
          computes_(plan().sources.size()),
          steps_(plan().sources.size(), -1) {
        for (const Node& node : graph_.nodes) {
            if (node.as<ViewNode>() != nullptr || node.as<ConcatNode>() != nullptr) continue;
            for (const Index source : node.sources) computes_[source] = 1;
        }
        for (Index step = 0; step < std::ssize(plan().steps); ++step) {
            for (const Index source : plan().steps[step]->sources) steps_[source] = step;
        }
    }

    [[nodiscard]] const Program& program() const { return Introspection::program(model_); }
    /// After the rewrites.
    [[nodiscard]] const Graph& graph() const { return graph_; }
    [[nodiscard]] const Specialization& specialization() const { return *specialization_; }
    [[nodiscard]] const Plan& plan() const { return specialization_->plan; }

    /// The ONNX nodes that a step computes. The plan also lists views with a step, since they have none of their own;
    /// those are left out here.
    [[nodiscard]] ZANT_COLD Indices chain(Index step) const {
        Indices sources = plan().steps[step]->sources;
        const auto is_idle = [&](Index source) { return computes_[source] == 0; };
        sources.erase(std::remove_if(sources.begin(), sources.end(), is_idle), sources.end());
        return sources;
    }

    /// The last step that lists an ONNX node, or -1.
    [[nodiscard]] Index step_of(Index source) const { return steps_[source]; }

    /// Names the last ONNX node that a node came from, for use in a sentence.
    [[nodiscard]] ZANT_COLD std::string label(const Node& node) const {
        return node.sources.empty() ? "a constant" : plan().label(last_source(node));
    }

    [[nodiscard]] ZANT_COLD std::string label(ValueId id) const {
        const Value& value = graph_[id];
        if (!value.name.empty()) return in_quotes(value.name);
        return value.producer < 0 ? "an input" : "a value inside " + label(graph_.nodes[value.producer]);
    }

    /// Why a value has to reach memory even if `readers` were fused with its producer; or "".
    [[nodiscard]] ZANT_COLD std::string escape_of(ValueId id, const Indices& readers) const {
        if (graph_.output_position[id] >= 0) return label(id) + " is an output of the graph";
        for (const Graph::Use& use : graph_.uses[id]) {
            if (std::find(readers.begin(), readers.end(), use.node) == readers.end())
                return text(label(id), " is also read by ", label(graph_.nodes[use.node]));
        }
        return {};
    }

    static Index last_source(const Node& node) { return *std::max_element(node.sources.begin(), node.sources.end()); }

private:
    OnnxModel model_;
    Graph graph_;
    std::shared_ptr<const Specialization> specialization_;
    std::vector<char> computes_;
    Indices steps_;
};

}  // namespace zant::inline ZANT_TARGET::detail
