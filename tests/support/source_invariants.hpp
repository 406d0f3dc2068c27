// Checks what `SourceGraph` promises, independently of the reader.
#pragma once

#include <set>
#include <string>
#include <zant/graph/source.hpp>

namespace zant::test {

/// Whether every name has one definition, which comes before its uses.
inline bool is_well_formed(const detail::SourceGraph& graph) {
    std::set<std::string> defined;
    bool sound = true;
    const auto define = [&](const std::string& name) { sound = sound && !name.empty() && defined.insert(name).second; };
    const auto use = [&](const std::string& name) { sound = sound && defined.contains(name); };

    for (const std::string& capture : graph.captures) define(capture);
    for (const auto& initializer : graph.initializers) define(initializer.name);
    for (const Port& input : graph.inputs) input.has_default ? use(input.name) : define(input.name);
    for (const auto& node : graph.nodes) {
        sound = sound && !node.name.empty() && !node.op_type.empty();
        for (const std::string& input : node.inputs) {
            if (!input.empty()) use(input);
        }
        for (const auto& attribute : node.attributes) {
            if (!attribute.graph) continue;
            sound = sound && is_well_formed(*attribute.graph);
            for (const std::string& capture : attribute.graph->captures) use(capture);
        }
        for (const std::string& output : node.outputs) {
            if (!output.empty()) define(output);
        }
    }
    for (const Port& output : graph.outputs) use(output.name);
    return sound;
}

}  // namespace zant::test
