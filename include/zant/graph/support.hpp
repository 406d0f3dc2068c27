// Says at once all that a model uses and zant lacks.
#pragma once

#include <map>
#include <string>

#include "registry.hpp"

namespace zant::inline ZANT_TARGET::detail {

struct MissingOperator {
    Index count = 0;
    std::string first_node;
};

ZANT_COLD inline void find_unsupported(const SourceGraph& graph, const Catalog& catalog,
                                       std::map<std::string, MissingOperator>& missing) {
    for (const SourceNode& node : graph.nodes) {
        if (node.domain.empty() && (node.opset < oldest_opset || node.opset > newest_opset)) {
            fail("the model is of opset ", node.opset, ", but zant runs opsets ", oldest_opset, " to ", newest_opset,
                 "; onnx.version_converter converts between them");
        }
        if (find_operator(node) == nullptr && catalog.find(node.domain, node.op_type) == nullptr) {
            MissingOperator& entry = missing[node.domain.empty() ? node.op_type : node.domain + "." + node.op_type];
            if (entry.count++ == 0) entry.first_node = node.name;
        }
        for (const SourceAttribute& attribute : node.attributes) {
            if (attribute.graph) find_unsupported(*attribute.graph, catalog, missing);
        }
    }
}

ZANT_COLD inline void check_support(const SourceGraph& graph, const Catalog& catalog) {
    std::map<std::string, MissingOperator> missing;
    find_unsupported(graph, catalog, missing);
    std::string list;
    for (const auto& [name, entry] : missing) {
        list += text("\n  ", in_quotes(name), ": ", entry.count, entry.count == 1 ? " node, " : " nodes, first ",
                     in_quotes(entry.first_node));
    }
    if (!list.empty()) fail("unsupported operators:", list);
}

}  // namespace zant::inline ZANT_TARGET::detail
