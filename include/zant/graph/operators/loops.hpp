// Loop and Scan. Neither becomes primitives: the plan ends before them, and the session runs their bodies.
#pragma once

#include "control.hpp"

namespace zant::inline ZANT_TARGET::detail {

inline Index appended_output(const SourceGraph& graph, std::string_view name);

/// The node's result that is the sequence `name` with more elements at its end, or -1. `position` is the input that is
/// `name`, or -1 if a subgraph captures it.
ZANT_COLD inline Index appended_result(const SourceNode& node, Index position, std::string_view name) {
    if (position == 0) {
        const bool has_position = node.inputs.size() > 2 && !node.inputs[2].empty();
        return is_one_of(node.op_type, {"Identity", "SequenceInsert"}) && !has_position ? 0 : -1;
    }
    Index result = -1;
    for (const SourceAttribute& attribute : node.attributes) {
        const SourceGraph* const inner = attribute.graph.get();
        if (inner == nullptr) continue;
        Index own = -1;
        if (node.op_type == "If") own = appended_output(*inner, name);
        if (node.op_type == "Loop" && position >= 2 && position < std::ssize(inner->inputs) &&
            appended_output(*inner, inner->inputs[position].name) == position - 1)
            own = position - 2;
        if (own < 0 || (result >= 0 && own != result)) return -1;
        result = own;
    }
    return result;
}

/// If all that the graph does with the sequence `name` is to append to it, the output that it ends as. Otherwise -1.
ZANT_COLD inline Index appended_output(const SourceGraph& graph, std::string_view name) {
    // Each link searches the whole graph.
    constexpr Index longest_chain = 256;
    for (Index link = 0; link < longest_chain; ++link) {
        const SourceNode* reader = nullptr;
        Index position = -1;
        Index uses = 0;
        const auto use = [&](const SourceNode* node, Index place) {
            // Both branches of an If capture the name, which counts once.
            uses += node != nullptr && node == reader && place < 0 && position < 0 ? 0 : 1;
            reader = node;
            position = place;
        };
        for (const SourceNode& node : graph.nodes) {
            for (Index i = 0; i < std::ssize(node.inputs); ++i) {
                if (node.inputs[i] == name) use(&node, i);
            }
            for (const SourceAttribute& attribute : node.attributes) {
                if (!attribute.graph) continue;
                for (const std::string& capture : attribute.graph->captures) {
                    if (capture == name) use(&node, -1);
                }
            }
        }
        for (Index i = 0; i < std::ssize(graph.outputs); ++i) {
            if (graph.outputs[i].name == name) use(nullptr, i);
        }
        if (uses != 1) return -1;
        if (reader == nullptr) return position;
        const Index result = appended_result(*reader, position, name);
        if (result < 0 || result >= std::ssize(reader->outputs) || reader->outputs[result].empty()) return -1;
        name = reader->outputs[result];
    }
    return -1;
}

/// `hidden` of the body's outputs are not among the node's.
ZANT_COLD inline const SourceGraph& checked_body(const Import& in, Index inputs, Index carried, Index hidden) {
    const SourceGraph& body = graph_attribute(in, "body");
    if (std::ssize(body.inputs) != inputs) fail("the body has ", body.inputs.size(), " inputs, but needs ", inputs);
    const Index outputs = greater(carried, std::ssize(in.node.outputs) + hidden);
    if (std::ssize(body.outputs) < outputs) fail("the body has ", body.outputs.size(), " outputs, but needs ", outputs);
    return body;
}

ZANT_COLD inline void import_loop(Import& in) {
    SubgraphCall call;
    call.kind = SubgraphCall::Kind::loop;
    call.carried = greater(std::ssize(in.inputs()) - 1, 1);
    call.obeys_condition = in.has_input(1) || !in.has_input(0);
    const SourceGraph& body = checked_body(in, 1 + call.carried, call.carried, 1);
    call.stacked.resize(body.outputs.size() - call.carried);
    ValueIds operands{typed_scalar(in, ElementType::int64, INT64_MAX), typed_scalar(in, ElementType::boolean, 1)};
    for (const Index i : {0, 1}) {
        if (!in.has_input(i)) continue;
        static_cast<void>(scalar_input(in, i, in.builder.type(operands[i])));
        operands[i] = in.input(i);
    }
    for (Index i = 2; i <= call.carried; ++i) {
        operands.push_back(in.input(i));
        if (in.scope.sequences().contains(in.input(i)) && appended_output(body, body.inputs[i].name) == i - 1)
            call.growing.push_back(i - 1);
    }
    in.scope.call(std::move(call), body, operands);
}

/// From the attributes that begin with `prefix`.
ZANT_COLD inline std::vector<ScanAxis> scan_axes(const Import& in, const char* prefix, std::size_t count) {
    const SmallVector<std::int64_t> axes = in.integers(text(prefix, "axes"));
    const SmallVector<std::int64_t> directions = in.integers(text(prefix, "directions"));
    if ((!axes.empty() && axes.size() != count) || (!directions.empty() && directions.size() != count))
        fail(prefix, "axes and ", prefix, "directions must each have ", count, " entries");
    std::vector<ScanAxis> result(count);
    for (std::size_t i = 0; i < count; ++i)
        result[i] = {axes.empty() ? 0 : axes[i], !directions.empty() && directions[i] != 0};
    return result;
}

ZANT_COLD inline void import_scan(Import& in) {
    if (in.opset() < 9) fail("the Scan of opset 8, with its batch axis, is not supported; export for a later opset");
    const Index inputs = std::ssize(in.inputs());
    const std::int64_t scanned = in.integer("num_scan_inputs");
    if (scanned < 1 || scanned > inputs) fail("num_scan_inputs is ", scanned, ", but must be from 1 to ", inputs);
    for (Index i = 0; i < inputs; ++i) static_cast<void>(in.input(i));
    SubgraphCall call;
    call.kind = SubgraphCall::Kind::scan;
    call.carried = inputs - static_cast<Index>(scanned);
    const SourceGraph& body = checked_body(in, inputs, call.carried, 0);
    call.scanned = scan_axes(in, "scan_input_", inputs - call.carried);
    call.stacked = scan_axes(in, "scan_output_", body.outputs.size() - call.carried);
    Index length = -1;
    for (Index i = call.carried; i < inputs; ++i) {
        const Index axis = checked_axis(call.scanned[i - call.carried].axis, in.shape(i));
        call.scanned[i - call.carried].axis = axis;
        if (length >= 0 && in.shape(i)[axis] != length)
            fail("the scanned inputs have different lengths, ", length, " and ", in.shape(i)[axis]);
        length = in.shape(i)[axis];
    }
    in.scope.call(std::move(call), body, in.inputs());
}

inline constexpr OperatorEntry loop_operators[]{
    {"Loop", import_loop, -1},
    {"Scan", import_scan, -1},
};

}  // namespace zant::inline ZANT_TARGET::detail
