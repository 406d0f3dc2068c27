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

/// Edits the graph for `LoadOptions::integer_io`. Reshapes and Transposes may stand between a port and its conversion.
class IntegerPorts {
public:
    ZANT_COLD static void apply(SourceGraph& graph) {
        IntegerPorts ports{graph};
        bool any = false;
        for (Port& port : graph.inputs) any = (!port.has_default && ports.convert_input(port)) || any;
        for (Port& port : graph.outputs) any = ports.convert_output(port) || any;
        // Those of a TFLite model may be integers already.
        const auto is_quantized_port = [](const Port& port) { return port.scale != 0; };
        if (!any && std::ranges::none_of(graph.inputs, is_quantized_port) &&
            std::ranges::none_of(graph.outputs, is_quantized_port))
            fail(
                "integer inputs and outputs were asked for, but none is quantized with one constant scale and zero "
                "point");
        graph.nodes.insert(graph.nodes.end(), ports.added_.begin(), ports.added_.end());
    }

private:
    struct Parameters {
        ElementType type;
        float scale;
        std::int32_t zero_point;

        bool operator==(const Parameters&) const = default;
    };

    ZANT_COLD explicit IntegerPorts(SourceGraph& graph) {
        for (const SourceInitializer& entry : graph.initializers) constants_[entry.name] = entry.tensor;
        for (const Port& port : graph.inputs) {
            constants_[port.name] = {};
            types_[port.name] = port.type;
        }
        for (const Port& port : graph.outputs) readers_[port.name].push_back(nullptr);
        for (SourceNode& node : graph.nodes) {
            for (const std::string& name : node.inputs) readers_[name].push_back(&node);
            for (const std::string& name : node.outputs) producers_[name] = name.empty() ? nullptr : &node;
            for (const SourceAttribute& attribute : node.attributes) {
                if (node.op_type == "Constant" && node.outputs.size() == 1)
                    constants_[node.outputs[0]] = attribute.tensor;
                if (!attribute.graph) continue;
                for (const std::string& name : attribute.graph->captures) readers_[name].push_back(nullptr);
            }
            if (node.inputs.empty() || node.outputs.size() != 1) continue;
            if (node.op_type == "Identity") constants_[node.outputs[0]] = Tensor{constants_[node.inputs[0]]};
            if (node.op_type == "QuantizeLinear") {
                types_[node.outputs[0]] = result_type(node);
            } else if (rearranges(&node) && types_.contains(node.inputs[0])) {
                types_[node.outputs[0]] = ElementType{types_[node.inputs[0]]};
            }
        }
    }

    static bool rearranges(const SourceNode* node) {
        return node != nullptr && node->domain.empty() && !node->inputs.empty() && node->outputs.size() == 1 &&
               (node->op_type == "Identity" || keeps_all_elements(node->op_type));
    }

    static bool has_zero_point(const SourceNode& node) { return node.inputs.size() > 2 && !node.inputs[2].empty(); }

    /// The type that a QuantizeLinear gives; float32 if it is not known.
    ZANT_COLD ElementType result_type(const SourceNode& node) {
        if (has_zero_point(node)) {
            const Tensor& zero = constants_[node.inputs[2]];
            return zero ? zero.type() : ElementType::float32;
        }
        for (const SourceAttribute& attribute : node.attributes) {
            const std::int64_t code =
                attribute.name == "output_dtype" && attribute.ints.size() == 1 ? attribute.ints[0] : 0;
            if (code != 0) return code >= 2 && code <= 5 ? static_cast<ElementType>(code) : ElementType::float32;
        }
        return ElementType::uint8;
    }

    /// Makes an input an integer one, if all that reads its elements quantizes them alike.
    ZANT_COLD bool convert_input(Port& port) {
        std::vector<SourceNode*> conversions;
        std::optional<Parameters> common;
        for (std::vector<std::string> open{port.name}; !open.empty();) {
            const std::string name = open.back();
            open.pop_back();
            for (SourceNode* const reader : readers_[name]) {
                if (reader == nullptr || reader->inputs[0] != name || std::ranges::count(reader->inputs, name) > 1)
                    return false;
                if (rearranges(reader)) {
                    open.push_back(reader->outputs[0]);
                } else if (reader->op_type != "Shape" && reader->op_type != "Size") {
                    const std::optional<Parameters> own = parameters_of(*reader, "QuantizeLinear", port);
                    if (!own || (common && common != own)) return false;
                    common = own;
                    conversions.push_back(reader);
                }
            }
        }
        if (!common) return false;
        for (SourceNode* conversion : conversions) drop(*conversion, *common, port);
        return true;
    }

    ZANT_COLD bool convert_output(Port& port) {
        std::vector<SourceNode*> path{producers_[port.name]};
        bool is_shared = readers_[port.name].size() > 1;
        while (rearranges(path.back())) {
            const std::string& name = path.back()->inputs[0];
            is_shared = is_shared || readers_[name].size() > 1;
            path.push_back(producers_[name]);
        }
        if (path.back() == nullptr || std::ranges::count(readers_[port.name], nullptr) > 1) return false;
        const std::optional<Parameters> found = parameters_of(*path.back(), "DequantizeLinear", port);
        if (!found) return false;
        drop(is_shared ? branch_off(path, port.name) : *path.back(), *found, port);
        return true;
    }

    /// Gives an output its own copy of the nodes that lead to it, because other nodes still read the floats. Returns
    /// the copy of the DequantizeLinear.
    ZANT_COLD SourceNode& branch_off(const std::vector<SourceNode*>& path, const std::string& output) {
        const std::size_t first = added_.size();
        for (auto node = path.rbegin(); node != path.rend(); ++node) {
            SourceNode copy = **node;
            if (node != path.rbegin()) copy.inputs[0] = added_.back().outputs[0];
            if (*node != path.front()) copy.outputs[0] = unused_name(copy.outputs[0]);
            added_.push_back(std::move(copy));
        }
        const std::string floats = path.front()->outputs[0] = unused_name(output);
        producers_[floats] = path.front();
        for (SourceNode* const reader : readers_[output]) {
            if (reader == nullptr) continue;
            std::ranges::replace(reader->inputs, output, floats);
            readers_[floats].push_back(reader);
        }
        return added_[first];
    }

    ZANT_COLD std::string unused_name(std::string name) {
        while (producers_.contains(name) || constants_.contains(name)) name += '\'';
        producers_[name] = nullptr;
        return name;
    }

    /// The node's parameters, if it is an `op_type` with one constant scale and zero point.
    ZANT_COLD std::optional<Parameters> parameters_of(const SourceNode& node, std::string_view op_type,
                                                      const Port& port) {
        if (node.op_type != op_type || node.inputs.size() < 2 || node.inputs.size() > 3 || node.outputs.size() != 1 ||
            port.type != ElementType::float32) {
            return std::nullopt;
        }
        const Tensor scale = constants_[node.inputs[1]];
        if (scale.size() != 1 || scale.type() != ElementType::float32) return std::nullopt;
        Parameters result{ElementType::float32, scale.values<float>()[0], 0};
        const auto known = types_.find(op_type == "QuantizeLinear" ? node.outputs[0] : node.inputs[0]);
        if (has_zero_point(node)) {
            const Tensor zero = constants_[node.inputs[2]];
            if (zero.size() != 1 || !is_quantized(zero.type())) return std::nullopt;
            result.type = zero.type();
            result.zero_point = static_cast<std::int32_t>(load_integer(zero.type(), zero.bytes().data(), 0));
        } else if (known != types_.end()) {
            result.type = known->second;
        }
        Fault fault;
        check_scale(result.scale, fault);
        if (fault) fail(node_label(node), ": ", std::string_view{fault.text});
        return is_quantized(result.type) ? std::optional{result} : std::nullopt;
    }

    ZANT_COLD static void drop(SourceNode& conversion, const Parameters& parameters, Port& port) {
        port.type = parameters.type;
        port.scale = parameters.scale;
        port.zero_point = parameters.zero_point;
        conversion.op_type = "Identity";
        conversion.domain.clear();
        conversion.opset = std::max<std::int64_t>(conversion.opset, 10);
        conversion.inputs.resize(1);
        conversion.attributes.clear();
    }

    /// Every initializer and input has an entry; that of an input is empty.
    std::unordered_map<std::string, Tensor> constants_;
    /// The types of the inputs, and of the results of QuantizeLinear and of what rearranges those.
    std::unordered_map<std::string, ElementType> types_;
    std::vector<SourceNode> added_;
    /// Null stands for a reader outside the graph's own nodes.
    std::unordered_map<std::string, std::vector<SourceNode*>> readers_;
    std::unordered_map<std::string, SourceNode*> producers_;
};

}  // namespace zant::inline ZANT_TARGET::detail
