// Drops the QuantizeLinear behind a model's inputs and the DequantizeLinear before its outputs.
#pragma once

#include <algorithm>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "../../kernels/typed.hpp"
#include "../../ops/quantize.hpp"
#include "../source.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Operators that only rearrange may stand between a port and its conversion.
class IntegerPorts {
public:
    ZANT_COLD static void apply(SourceGraph& graph) {
        IntegerPorts ports{graph};
        bool any = false;
        for (Port& port : graph.inputs) any = (!port.has_default && ports.follow(port)) || any;
        for (Port& port : graph.outputs) any = ports.trace_back(port) || any;
        if (!any)
            fail(
                "integer inputs and outputs were asked for, but none is quantized with one constant scale and zero "
                "point");
    }

private:
    ZANT_COLD explicit IntegerPorts(SourceGraph& graph) {
        for (const auto& [name, tensor] : graph.initializers) constants_[name] = tensor;
        for (const Port& port : graph.inputs) constants_.erase(port.name);
        for (const Port& port : graph.outputs) readers_[port.name].push_back(nullptr);
        for (SourceNode& node : graph.nodes) {
            for (const std::string& name : node.inputs) readers_[name].push_back(&node);
            for (const std::string& name : node.outputs) producers_[name] = &node;
            for (const SourceAttribute& attribute : node.attributes) {
                if (node.op_type == "Constant" && node.outputs.size() == 1)
                    constants_[node.outputs[0]] = attribute.tensor;
                if (!attribute.graph) continue;
                for (const std::string& name : attribute.graph->captures) readers_[name].push_back(nullptr);
            }
        }
    }

    static bool rearranges(const SourceNode* node) {
        constexpr std::string_view names[]{"Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose"};
        return node != nullptr && node->domain.empty() && !node->inputs.empty() && node->outputs.size() == 1 &&
               std::ranges::find(names, node->op_type) != std::end(names);
    }

    ZANT_COLD bool follow(Port& port) {
        for (std::string name = port.name; readers_[name].size() == 1;) {
            SourceNode* const reader = readers_[name][0];
            if (reader == nullptr || reader->inputs[0] != name) return false;
            if (!rearranges(reader)) return reader->op_type == "QuantizeLinear" && drop(*reader, port);
            name = reader->outputs[0];
        }
        return false;
    }

    ZANT_COLD bool trace_back(Port& port) {
        for (std::string name = port.name; readers_[name].size() == 1 && producers_[name] != nullptr;) {
            SourceNode& producer = *producers_[name];
            if (!rearranges(&producer)) return producer.op_type == "DequantizeLinear" && drop(producer, port);
            name = producer.inputs[0];
        }
        return false;
    }

    /// The zero point must be given, since it tells the type.
    ZANT_COLD bool drop(SourceNode& conversion, Port& port) {
        if (conversion.inputs.size() != 3 || port.type != ElementType::float32) return false;
        const Tensor scale = constants_[conversion.inputs[1]];
        const Tensor zero = constants_[conversion.inputs[2]];
        if (scale.size() != 1 || scale.type() != ElementType::float32 || zero.size() != 1 || !is_quantized(zero.type()))
            return false;
        Fault fault;
        check_scale(scale.values<float>()[0], fault);
        if (fault) fail(node_label(conversion), ": ", std::string_view{fault.text});
        port.type = zero.type();
        port.scale = scale.values<float>()[0];
        port.zero_point = static_cast<std::int32_t>(load_integer(zero.type(), zero.bytes().data(), 0));
        conversion.op_type = "Identity";
        conversion.domain.clear();
        conversion.opset = std::max<std::int64_t>(conversion.opset, 10);
        conversion.inputs.resize(1);
        conversion.attributes.clear();
        return true;
    }

    std::unordered_map<std::string, Tensor> constants_;
    /// Null stands for a reader outside the graph's own nodes.
    std::unordered_map<std::string, std::vector<SourceNode*>> readers_;
    std::unordered_map<std::string, SourceNode*> producers_;
};

}  // namespace zant::inline ZANT_TARGET::detail
