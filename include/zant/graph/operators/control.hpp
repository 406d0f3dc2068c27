// The operators that a flag decides: If, and Dropout.
#pragma once

#include "typed_map.hpp"

namespace zant::inline ZANT_TARGET::detail {

ZANT_COLD inline const SourceGraph& graph_attribute(const Import& in, std::string_view name) {
    if (!in.attribute(name).graph) fail("the attribute ", name, " must be a graph");
    return *in.attribute(name).graph;
}

/// Only the branch that is taken is translated, so the other need not fit these shapes.
ZANT_COLD inline void import_if(Import& in) {
    // With a condition from the data, an unsupported branch is declined now, and not by some later run.
    for (const SourceAttribute& attribute : in.node.attributes) {
        if (attribute.graph && !in.builder.is_constant(in.input(0))) in.scope.check(*attribute.graph);
    }
    const char* name = known_integer(in, 0, ElementType::boolean) != 0 ? "then_branch" : "else_branch";
    const SourceGraph& branch = graph_attribute(in, name);
    if (branch.outputs.size() != in.node.outputs.size()) {
        fail(name, " has ", branch.outputs.size(), " outputs, but the node has ", in.node.outputs.size());
    }
    const ValueIds outputs = in.scope.inline_graph(branch);
    for (Index i = 0; i < std::ssize(outputs); ++i) in.output(outputs[i], i);
}

ZANT_COLD inline void import_dropout(Import& in) {
    const bool is_training = in.has_input(2) && known_integer(in, 2, ElementType::boolean) != 0;
    if (is_training && (!in.has_input(1) || known_float(in, 1) != 0)) {
        fail("training_mode is true, but zant only infers; export the model in evaluation mode");
    }
    in.output(is_real(in.type(0)) ? in.input(0) : in.float_input(0));
    if (!in.wants_output(1)) return;
    const ElementType mask_type = in.opset() < 10 ? ElementType::float32 : ElementType::boolean;
    in.output(expand(in, typed_scalar(in, mask_type, 1), in.shape(0)), 1);
}

inline constexpr OperatorEntry control_operators[]{
    {"If", import_if},
    {"Dropout", import_dropout, 3},
};

}  // namespace zant::inline ZANT_TARGET::detail
