// Reads a TFLite model into a `SourceGraph`: the same graph of ONNX nodes that an ONNX file gives.
#pragma once

#include <cstdint>
#include <cstring>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "elementwise.hpp"
#include "layers.hpp"
#include "rearranging.hpp"
#include "stateful.hpp"

namespace zant::inline ZANT_TARGET::detail::tflite {

class Reader {
public:
    /// The result owns all its data.
    ZANT_COLD static SourceGraph read(std::span<const std::byte> bytes, const Limits& limits) {
        // The library reads numbers in place.
        std::vector<std::uint64_t> aligned;
        if (reinterpret_cast<std::uintptr_t>(bytes.data()) % alignof(std::uint64_t) != 0) {
            aligned.resize(bytes.size() / sizeof(std::uint64_t) + 1);
            std::memcpy(aligned.data(), bytes.data(), bytes.size());
            bytes = std::as_bytes(std::span{aligned}).first(bytes.size());
        }
        if (bytes.size() >= INT32_MAX) fail("a TFLite file of 2 GiB or more is not supported");
        FlatFile file{reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()};
        return Reader{file, limits}.read_main_graph();
    }

private:
    static constexpr std::int32_t custom = 32;
    static constexpr std::int32_t call_once = 129;
    static constexpr std::int32_t variable_handle = 142;
    static constexpr std::int32_t assign_variable = 144;

    ZANT_COLD Reader(FlatFile& file, const Limits& limits) : file_{&file}, model_{file, file.bytes}, op_{limits} {
        constexpr std::uint32_t schema_version = 3;
        if (const auto version = model_.number<std::uint32_t>(field::Model::version); version != schema_version)
            fail("the TFLite schema is of version ", version, ", but zant reads version ", schema_version);
    }

    ZANT_COLD SourceGraph read_main_graph() {
        const FlatTable graph = model_.table(field::Model::subgraphs, 0);
        check_support(graph);
        read_tensors(graph, op_);
        const FlatList<std::int32_t> inputs = graph.list(field::SubGraph::inputs);
        for (Index i = 0; i < inputs.size; ++i) {
            Known& x = op_.tensor(inputs[i]);
            if (x.id != Id::none) fail("tensor ", in_quotes(x.name), " is defined twice");
            op_.graph.inputs.push_back(port_of(x, x.id = op_.value(x.name), true));
        }
        // The outputs take their names before any inner value can.
        const FlatList<std::int32_t> outputs = graph.list(field::SubGraph::outputs);
        if (outputs.size == 0) fail("the graph has no outputs");
        std::vector<Id> results(outputs.size);
        for (Index i = 0; i < outputs.size; ++i) results[i] = op_.value(op_.tensor(outputs[i]).name);

        for (Index i = 0; i < graph.count(field::SubGraph::operators); ++i) {
            const FlatTable operation = graph.table(field::SubGraph::operators, i);
            op_.label = text(builtin_name(code_of(operation)), "_", i);
            try {
                code_of(operation) == call_once ? read_initial_values(operation) : write(operation, op_);
            } catch (const Error& error) {
                fail("node ", in_quotes(op_.label), ": ", error.what());
            }
        }

        op_.label = "output";
        for (Index i = 0; i < outputs.size; ++i)
            add_output(op_.tensor(outputs[i]), op_.raw(op_.tensor(outputs[i])), results[i]);
        for (const Variable* variable : op_.read_variables) add_state(*variable);
        return std::move(op_.graph);
    }

    ZANT_COLD void read_tensors(const FlatTable& graph, Operation& op) const {
        const Index count = graph.count(field::SubGraph::tensors);
        if (count > op.limits().nodes) fail("the model has more tensors than Limits::nodes");
        op.tensors.reserve(count);
        for (Index i = 0; i < count; ++i)
            op.tensors.emplace_back(*file_, model_, graph.table(field::SubGraph::tensors, i));
    }

    [[nodiscard]] ZANT_COLD FlatTable entry_of(const FlatTable& operation) const {
        return model_.table(field::Model::operator_codes,
                            operation.number<std::uint32_t>(field::Operator::opcode_index));
    }

    /// The first field for the code has only a byte, and old files lack the second.
    [[nodiscard]] ZANT_COLD ZANT_NOINLINE std::int32_t code_of(const FlatTable& operation) const {
        const FlatTable entry = entry_of(operation);
        return std::max(entry.byte(field::OperatorCode::deprecated_builtin_code),
                        entry.number(field::OperatorCode::builtin_code));
    }

    ZANT_COLD static const Translator* find(std::int32_t code) {
        using Family = std::span<const Translator>;
        for (const Family family : {Family{elementwise_translators}, Family{layer_translators},
                                    Family{rearranging_translators}, Family{stateful_translators}}) {
            for (const Translator& translator : family) {
                if (translator.code == code) return &translator;
            }
        }
        return nullptr;
    }

    /// Says at once all that the model uses and zant lacks.
    ZANT_COLD void check_support(const FlatTable& graph) const {
        constexpr std::size_t longest_name = 100;
        std::map<std::string, Index> missing;
        for (Index i = 0; i < graph.count(field::SubGraph::operators); ++i) {
            const FlatTable operation = graph.table(field::SubGraph::operators, i);
            const std::int32_t code = code_of(operation);
            if (code == call_once || find(code) != nullptr) continue;
            const std::string_view name = entry_of(operation).bytes(field::OperatorCode::custom_code);
            ++missing[code == custom ? text("the custom operator ", in_quotes(name.substr(0, longest_name)))
                                     : builtin_name(code)];
        }
        std::string list;
        for (const auto& [name, count] : missing)
            list += text("\n  ", name, ": ", count, count == 1 ? " node" : " nodes");
        if (!list.empty()) fail("unsupported TFLite operators:", list, "\ndocs/tflite.md lists those that zant reads.");
    }

    ZANT_COLD void write(const FlatTable& operation, Operation& op) const {
        const Translator& translator = *find(code_of(operation));
        const int options = operation.byte(field::Operator::options_type);
        if (translator.options != 0 && options != 0 && options != translator.options)
            fail_damaged("an operator has the options of another");
        op.options = translator.options != 0 && options != 0 ? operation.table(field::Operator::options) : FlatTable{};
        op.inputs = operation.list(field::Operator::inputs);
        op.outputs = operation.list(field::Operator::outputs);
        op.onnx_name = translator.onnx_name;
        translator.write(op);
    }

    /// CALL_ONCE runs a subgraph that assigns constants to the variables.
    ZANT_COLD void read_initial_values(const FlatTable& call) {
        if (std::exchange(is_initialized_, true)) fail("a second CALL_ONCE is not supported");
        const FlatTable graph = model_.table(field::Model::subgraphs, call.table(field::Operator::options).number(0));
        Operation op{op_.limits()};
        read_tensors(graph, op);
        for (Index i = 0; i < graph.count(field::SubGraph::operators); ++i) {
            const FlatTable operation = graph.table(field::SubGraph::operators, i);
            const std::int32_t code = code_of(operation);
            if (code == variable_handle || code == assign_variable) write(operation, op);
            if (code == variable_handle) continue;
            if (code != assign_variable || !op.input(1).is_constant())
                fail("it may only assign constants to variables");
            op_.variables[op.input(0).variable].initial = op.input(1).elements(op.limits());
        }
    }

    [[nodiscard]] ZANT_COLD Port port_of(const Known& x, Id id, bool is_input) const {
        Port port{op_.name_of(id), x.type(), x.shape, std::vector<std::string>(x.rank())};
        for (Index axis = 0; axis < x.rank() && x.signature.size == x.rank(); ++axis) {
            if (x.signature[axis] >= 0) continue;
            (*port.shape)[axis] = -1;
            // The file does not name its open sizes, and the command line needs names.
            if (is_input) port.symbols[axis] = axis == 0 ? "batch" : text("size_", op_.graph.inputs.size(), "_", axis);
        }
        if (x.has_scale() && x.scales.size == 1) {
            port.scale = x.scales[0];
            port.zero_point = static_cast<std::int32_t>(x.zero_point(0));
        }
        return port;
    }

    ZANT_COLD void add_output(const Known& declared, Id from, Id result) {
        op_.add("Identity", {&from, 1}, {&result, 1});
        op_.graph.outputs.push_back(port_of(declared, result, false));
    }

    ZANT_COLD void add_state(const Variable& variable) {
        const Known& declared = *variable.declared;
        Tensor initial = variable.initial;
        if (!initial) {
            stored_bytes(stored_type(static_cast<int>(declared.type())), declared.shape, op_.limits());
            initial = Tensor{declared.type(), declared.shape};
            const bool has_zero_point = declared.has_scale() && size_of(declared.type()) == 1;
            std::ranges::fill(initial.bytes(), static_cast<std::byte>(has_zero_point ? declared.zero_point(0) : 0));
        }
        if (initial.type() != declared.type() || initial.size() != declared.shape.product())
            fail("the variable ", in_quotes(declared.name), " starts from a tensor of another type or size");
        op_.initialize(variable.input, initial.reshaped(declared.shape));
        // A variable that is never assigned is a constant.
        if (variable.current == variable.input) return;
        Port port = port_of(declared, variable.input, false);
        port.shape = declared.shape;
        port.has_default = port.is_state = true;
        op_.graph.inputs.push_back(port);
        add_output(declared, variable.current, op_.value(text(port.name, ".next")));
        op_.graph.outputs.back().is_state = true;
    }

    FlatFile* file_;
    FlatTable model_;
    Operation op_;
    bool is_initialized_ = false;
};

}  // namespace zant::inline ZANT_TARGET::detail::tflite
