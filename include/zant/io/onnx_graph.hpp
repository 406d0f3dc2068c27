// Reads a model's graph and subgraphs, and inlines each call of a local function by reading its body in place.
#pragma once

#include <cstdint>
#include <filesystem>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "../graph/limits.hpp"
#include "../graph/source.hpp"
#include "graph_order.hpp"
#include "onnx_attribute.hpp"
#include "onnx_functions.hpp"
#include "onnx_port.hpp"
#include "sparse_tensor.hpp"

namespace zant::inline ZANT_TARGET::detail {

class OnnxGraphReader {
public:
    ZANT_COLD OnnxGraphReader(std::string_view model, IndexByName opsets,
                              const std::optional<std::filesystem::path>& folder, const Limits& limits,
                              const MappedFile* mapping)
        : limits_{limits},
          opsets_{std::move(opsets)},
          functions_{model, limits},
          external_{folder, limits},
          mapping_{mapping} {}

    /// `depth` counts the subgraphs and calls around this graph.
    ZANT_COLD SourceGraph read_graph(std::string_view message, const CallScope& outer, Index depth) {
        if (depth > limits_.nesting) fail_nesting(limits_);
        const CallScope scope = graph_scope(message, outer);
        SourceGraph graph;
        read_initializers(message, scope, graph);
        read_ports(message, scope, depth > 0, graph);
        read_nodes(WireField{message}, proto::Graph::node, scope, depth, graph);
        GraphOrder::establish(graph, depth > 0);
        return graph;
    }

private:
    ZANT_COLD static CallScope graph_scope(std::string_view message, const CallScope& outer) {
        CallScope scope = outer.nested();
        for (WireField field{message}; field.next();) {
            if (field.tag() == proto::Graph::input) {
                scope.hide_tensor(bytes_field(field.bytes(), proto::ValueInfo::name));
            } else if (is_initializer(field)) {
                scope.hide_tensor(initializer_name(field));
            }
        }
        return scope;
    }

    static bool is_initializer(const WireField& field) {
        return field.tag() == proto::Graph::initializer || field.tag() == proto::Graph::sparse_initializer;
    }

    ZANT_COLD static std::string_view initializer_name(const WireField& field) {
        const bool is_sparse = field.tag() == proto::Graph::sparse_initializer;
        return bytes_field(is_sparse ? bytes_field(field.bytes(), proto::SparseTensor::values) : field.bytes(),
                           proto::Tensor::name);
    }

    ZANT_COLD void read_initializers(std::string_view message, const CallScope& scope, SourceGraph& graph) {
        for (WireField field{message}; field.next();) {
            if (!is_initializer(field)) continue;
            SourceInitializer& initializer = graph.initializers.emplace_back();
            initializer.name = tensor_name(initializer_name(field), scope);
            if (initializer.name.empty()) fail("an initializer has no name");
            read_weights(field.bytes(), field.tag() == proto::Graph::sparse_initializer, initializer);
            if (!initializer.defect.empty())
                initializer.defect = text("initializer ", in_quotes(initializer.name), ": ", initializer.defect);
        }
    }

    /// A tensor that cannot be read gets a `defect`, since no output may need it.
    ZANT_COLD void read_weights(std::string_view message, bool is_sparse, SourceTensor& result) {
        try {
            const std::string_view values = is_sparse ? bytes_field(message, proto::SparseTensor::values) : message;
            const std::int64_t data_type = integer_field(values, proto::Tensor::data_type);
            // uint32 and uint64 would be widened to int64, and no longer wrap around where the model expects it.
            if (data_type != 0 && stored_type(data_type).conversion == StoredType::Conversion::wide_unsigned)
                fail_data_type(data_type);
            const Tensor stored = decode_tensor_proto(values, external_, limits_, true, mapping_);
            result.tensor = is_sparse ? read_sparse(message, stored) : stored;
            result.precision = precision_of(data_type);
        } catch (const Error& error) {
            result.defect = error.what();
        }
        count_inlined_bytes(sizeof(SourceInitializer) + result.tensor.bytes().size());
    }

    ZANT_COLD Tensor read_sparse(std::string_view message, const Tensor& values) {
        Shape shape;
        for (WireField dims{message}; dims.next(proto::SparseTensor::dims);) {
            for (WireNumber size{dims, WireType::varint}; size.next();) append_stored_axis(shape, size.integer());
        }
        // The file's size does not bound the zeros.
        const Index bytes = checked_bytes(values.type(), shape);
        if (bytes > limits_.memory_bytes - sparse_bytes_)
            fail("the sparse tensors take more than Limits::memory_bytes, ", limits_.memory_bytes, " bytes");
        sparse_bytes_ += bytes;
        const std::string_view indices = bytes_field(message, proto::SparseTensor::indices);
        return densified(values, values.size() == 0 ? values : decode_tensor_proto(indices, external_, limits_), shape);
    }

    ZANT_COLD void read_ports(std::string_view message, const CallScope& scope, bool is_subgraph, SourceGraph& graph) {
        IndexByName initializers;
        for (Index i = 0; i < std::ssize(graph.initializers); ++i) initializers[graph.initializers[i].name] = i;
        for (WireField field{message}; field.next();) {
            const bool is_input = field.tag() == proto::Graph::input;
            if (!is_input && field.tag() != proto::Graph::output) continue;
            const char* const role = is_input ? "input" : "output";
            count_inlined_bytes(sizeof(Port));
            Port& port = (is_input ? graph.inputs : graph.outputs).emplace_back();
            port.name = tensor_name(bytes_field(field.bytes(), proto::ValueInfo::name), scope);
            if (port.name.empty()) fail("an ", role, " of the graph has no name");
            if (is_subgraph && !is_input) read_subgraph_output(field.bytes(), port);
            if (is_subgraph) continue;
            if (const auto entry = initializers.find(port.name); is_input && entry != initializers.end()) {
                port.has_default = true;
                const Tensor& tensor = graph.initializers[entry->second].tensor;
                if (!tensor) continue;
                const bool is_float = is_real(tensor.type()) || tensor.type() == ElementType::float16;
                port.type = is_float ? ElementType::float32 : tensor.type();
            }
            try {
                const bool has_type = read_port_type(field.bytes(), port);
                if (!has_type && is_input && !port.has_default) fail("no element type is declared");
                port.is_untyped = !has_type && !is_input;
            } catch (const Error& error) {
                fail(role, " ", in_quotes(port.name), ": ", error.what());
            }
        }
    }

    ZANT_COLD void read_nodes(WireField field, std::uint32_t tag, const CallScope& scope, Index depth,
                              SourceGraph& graph) {
        for (Index position = 0; field.next(tag); ++position) {
            SourceNode node = read_node_wiring(field.bytes(), position, scope);
            if (LocalFunction* const function = functions_.callee(field.bytes())) {
                inline_call(*function, node, field.bytes(), scope, depth + 1, graph);
                continue;
            }
            for (WireField attribute{field.bytes()}; attribute.next(proto::Node::attribute);) {
                read_attribute(attribute.bytes(), scope, depth, node);
            }
            append_node(std::move(node), graph);
        }
    }

    /// All of a node but its attributes.
    ZANT_COLD SourceNode read_node_wiring(std::string_view message, Index position, const CallScope& scope) {
        SourceNode node;
        std::string_view name;
        for (WireField field{message}; field.next();) {
            switch (field.tag()) {
                case proto::Node::input: node.inputs.push_back(tensor_name(field.bytes(), scope)); break;
                case proto::Node::output: node.outputs.push_back(tensor_name(field.bytes(), scope)); break;
                case proto::Node::name: name = field.bytes(); break;
                case proto::Node::op_type: node.op_type = field.bytes(); break;
                case proto::Node::domain: node.domain = normal_domain(field.bytes()); break;
                default: break;
            }
        }
        if (node.op_type.empty()) fail_damaged(text("node ", position, " has no operator"));
        node.name = name.empty() ? text(scope.node_prefix, node.op_type, "_", position) : text(scope.node_prefix, name);
        node.opset = opset(node.domain, scope);
        count_inlined_bytes(sizeof(SourceNode) + node.name.size());
        return node;
    }

    ZANT_COLD void read_attribute(std::string_view message, const CallScope& scope, Index depth, SourceNode& node) {
        const CallScope::Argument argument = scope.argument(message);
        const std::string_view name = bytes_field(message, proto::Attribute::name);
        // ONNX leaves the names that begin with two underscores to the bookkeeping of tools.
        if (argument.scope == nullptr || name.starts_with("__")) return;
        SourceAttribute& attribute = node.attributes.emplace_back();
        attribute.name = name;
        NestedMessages nested;
        try {
            nested = read_attribute_values(argument.message, attribute);
        } catch (const Error& error) {
            fail(node_label(node), ": attribute ", in_quotes(attribute.name), ": ", error.what());
        }
        if (!nested.tensor.empty()) read_weights(nested.tensor, false, attribute);
        if (!nested.sparse_tensor.empty()) read_weights(nested.sparse_tensor, true, attribute);
        if (!attribute.defect.empty()) attribute.defect = text("attribute ", in_quotes(name), ": ", attribute.defect);
        count_inlined_bytes(sizeof(SourceAttribute) + argument.message.size() +
                            (attribute.ints.size() * sizeof(std::int64_t)) +
                            (attribute.strings.size() * sizeof(std::string)));
        if (!nested.graph.empty())
            attribute.graph = std::make_shared<SourceGraph>(read_graph(nested.graph, *argument.scope, depth + 1));
    }

    ZANT_COLD void inline_call(LocalFunction& function, const SourceNode& call, std::string_view call_message,
                               const CallScope& caller, Index depth, SourceGraph& graph) {
        if (depth > limits_.nesting) fail_nesting(limits_);
        check_room_for(functions_.inlined_nodes(function, depth));
        ++open_calls_;
        count_inlined_bytes(function.message.size());

        CallScope scope;
        scope.function = &function;
        scope.node_prefix = call.name + "/";
        scope.tensor_suffix = functions_.fresh_suffix();
        for (WireField field{function.message}; field.next(proto::Function::default_attribute);) {
            scope.bind_attribute(bytes_field(field.bytes(), proto::Attribute::name), {field.bytes(), &scope});
        }
        for (WireField field{call_message}; field.next(proto::Node::attribute);) {
            const CallScope::Argument argument = caller.argument(field.bytes());
            if (argument.scope != nullptr)
                scope.bind_attribute(bytes_field(field.bytes(), proto::Attribute::name), argument);
        }
        bind_inputs(function, call, scope);
        std::vector<SourceNode> copies = bind_outputs(function, call, scope);
        read_nodes(WireField{function.message}, proto::Function::node, scope, depth, graph);
        for (SourceNode& copy : copies) append_node(std::move(copy), graph);
        --open_calls_;
    }

    ZANT_COLD static void bind_inputs(const LocalFunction& function, const SourceNode& call, CallScope& scope) {
        std::size_t count = 0;
        for (WireField formal{function.message}; formal.next(proto::Function::input); ++count) {
            if (!scope.bind_tensor(formal.bytes(), count < call.inputs.size() ? call.inputs[count] : "")) {
                fail("the function ", in_quotes(function.name), " has two inputs named ", in_quotes(formal.bytes()));
            }
        }
        if (call.inputs.size() > count)
            fail(node_label(call), " has ", call.inputs.size(), " inputs, but its function has ", count);
    }

    /// Returns an Identity for each output that is also an input or an earlier output, and so has a name already.
    ZANT_COLD std::vector<SourceNode> bind_outputs(const LocalFunction& function, const SourceNode& call,
                                                   CallScope& scope) {
        std::vector<SourceNode> copies;
        std::size_t count = 0;
        for (WireField formal{function.message}; formal.next(proto::Function::output); ++count) {
            if (count >= call.outputs.size() || call.outputs[count].empty()) continue;
            if (scope.bind_tensor(formal.bytes(), call.outputs[count])) continue;
            SourceNode& copy = copies.emplace_back();
            copy.name = text(scope.node_prefix, "output_", count);
            copy.op_type = "Identity";
            copy.opset = opset("", scope);
            copy.inputs.push_back(tensor_name(formal.bytes(), scope));
            copy.outputs.push_back(call.outputs[count]);
        }
        if (call.outputs.size() > count)
            fail(node_label(call), " has ", call.outputs.size(), " outputs, but its function has ", count);
        return copies;
    }

    /// 0 for a domain that is not imported.
    [[nodiscard]] ZANT_COLD Index opset(const std::string& domain, const CallScope& scope) const {
        const bool is_local = scope.function != nullptr && scope.function->opsets.contains(domain);
        const IndexByName& opsets = is_local ? scope.function->opsets : opsets_;
        const auto entry = opsets.find(domain);
        return entry == opsets.end() ? 0 : entry->second;
    }

    ZANT_COLD std::string tensor_name(std::string_view name, const CallScope& scope) {
        std::string result = scope.tensor_name(name);
        count_inlined_bytes(sizeof(std::string) + result.size());
        return result;
    }

    ZANT_COLD void append_node(SourceNode&& node, SourceGraph& graph) {
        check_room_for(1);
        ++node_count_;
        graph.nodes.push_back(std::move(node));
    }

    ZANT_COLD void check_room_for(Index nodes) const {
        if (nodes > limits_.nodes - node_count_) fail("the model has more nodes than Limits::nodes, ", limits_.nodes);
    }

    /// Counts memory against the limit while a function is inlined. Elsewhere the size of the file bounds it, but each
    /// call makes another copy of its function.
    ZANT_COLD void count_inlined_bytes(std::size_t bytes) {
        if (open_calls_ == 0) return;
        if (bytes > static_cast<std::size_t>(limits_.memory_bytes - inlined_bytes_)) {
            fail("inlining the functions takes more than Limits::memory_bytes, ", limits_.memory_bytes, " bytes");
        }
        inlined_bytes_ += static_cast<Index>(bytes);
    }

    Limits limits_;
    IndexByName opsets_;
    LocalFunctions functions_;
    ExternalData external_;
    /// Null for bytes in memory.
    const MappedFile* mapping_;
    Index node_count_ = 0;
    Index open_calls_ = 0;
    Index inlined_bytes_ = 0;
    Index sparse_bytes_ = 0;
};

}  // namespace zant::inline ZANT_TARGET::detail
