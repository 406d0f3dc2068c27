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

ZANT_COLD inline void find_unsupported(const SourceGraph& graph, const Catalog& catalog, bool with_branches,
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
            if (attribute.graph && (with_branches || node.op_type != "If"))
                find_unsupported(*attribute.graph, catalog, with_branches, missing);
            if (!attribute.defect.empty()) fail(node_label(node), ": ", attribute.defect);
        }
    }
    for (const SourceInitializer& initializer : graph.initializers) initializer.check();
}

/// A branch of an If is checked when a plan needs it. Here it only adds to the list of a graph that is declined anyway.
ZANT_COLD inline void check_support(const SourceGraph& graph, const Catalog& catalog) {
    std::map<std::string, MissingOperator> missing;
    find_unsupported(graph, catalog, false, missing);
    if (missing.empty()) return;
    missing.clear();
    find_unsupported(graph, catalog, true, missing);
    std::string list;
    for (const auto& [name, entry] : missing) {
        list += text("\n  ", in_quotes(name), ": ", entry.count, entry.count == 1 ? " node, " : " nodes, first ",
                     in_quotes(entry.first_node));
    }
    fail("unsupported operators:", list,
         "\nExport the model without them, or write an elementwise one as a struct and pass it to load_onnx; "
         "see docs/extending.md.");
}

}  // namespace zant::inline ZANT_TARGET::detail
