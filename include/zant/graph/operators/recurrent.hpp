// LSTM, GRU and RNN: a matrix product over the whole sequence, and then the recurrence.
#pragma once

#include <algorithm>

#include "../../ops/recurrent_op.hpp"
#include "matmul.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The inputs are the first six of `RecurrentKernel`, with R as ONNX has it. The outputs are ONNX's, with time first.
struct RecurrentNode : Primitive {
    /// Complete but for its strides, which depend on where the tensors are placed.
    RecurrentKernel kernel;

    ZANT_COLD void emit(Emitter& emitter, const Node& node) const override {
        const Graph& graph = emitter.graph();
        const auto place = [&](ValueId id, const Dims& order, bool always) {
            if (!always && graph.uses[id].empty() && graph.output_position[id] < 0) return Placed{};
            return emitter.placement().choose(id, order, Fit::same_inner_axis);
        };
        const Placed projections = emitter.row_major_input(node.inputs[0]);
        const Placed weights = emitter.packed(kernel, emitter.row_major_input(node.inputs[1]));
        const Placed extras = emitter.row_major_input(node.inputs[2]);
        const Placed lengths = emitter.row_major_input(node.inputs[3]);
        const Placed state_in = emitter.input(node.inputs[4]);
        const Placed memory_in = emitter.input(node.inputs[5]);
        // Exporters next transpose the directions to lie side by side, which this order makes a view.
        const Placed states_out = place(node.outputs[0], {0, 2, 1, 3}, false);
        const Placed state_out = place(node.outputs[1], {0, 1, 2}, true);
        const Placed memory_out = node.outputs.size() > 2 ? place(node.outputs[2], {0, 1, 2}, false) : Placed{};
        RecurrentKernel planned = kernel;
        planned.state_in = state_strides(state_in.layout);
        planned.memory_in = state_strides(memory_in.layout);
        planned.states_out = state_strides(states_out.layout);
        planned.state_out = state_strides(state_out.layout);
        planned.memory_out = state_strides(memory_out.layout);
        emitter.emit_into(planned, state_out,
                          {projections, weights, extras, lengths, state_in, memory_in, states_out, memory_out});
    }
};

/// A function of `CellActivation::Kind`, how many of alpha and beta it takes, and their defaults.
struct NamedActivation {
    std::string_view name;
    Index parameters = 0;
    float alpha = 0;
    float beta = 0;
};

inline constexpr NamedActivation cell_activations[]{{"Sigmoid"},
                                                    {"Tanh"},
                                                    {"Relu"},
                                                    {"Softsign"},
                                                    {"Softplus"},
                                                    {"LeakyRelu", 1, 0.01F},
                                                    {"ThresholdedRelu", 1, 1},
                                                    {"Elu", 1, 1},
                                                    {"Affine", 2, 1, 0},
                                                    {"ScaledTanh", 2, 1, 1},
                                                    {"HardSigmoid", 2, 0.2F, 0.5F}};

ZANT_COLD inline CellActivation::Kind activation_named(std::string_view name) {
    // Some exporters write the names in lower case.
    const auto alike = [](char a, char b) { return (a | ' ') == (b | ' '); };
    for (const NamedActivation& entry : cell_activations) {
        if (std::equal(name.begin(), name.end(), entry.name.begin(), entry.name.end(), alike))
            return static_cast<CellActivation::Kind>(&entry - cell_activations);
    }
    fail("the activation ", in_quotes(name), " is not supported");
}

ZANT_COLD inline void read_activations(const Import& in, RecurrentKernel& kernel) {
    const Index each = greater(kernel.gates() - 1, 1);
    const Index count = each * kernel.directions;
    const SourceAttribute* names = in.find("activations");
    // ONNX's default for RNN lists two activations even for one direction, and exporters copy that.
    if (names != nullptr && std::ssize(names->strings) != count && (each != 1 || names->strings.size() != 2))
        fail("activations has ", names->strings.size(), " names, but ", count, " are needed");
    const auto next = [&](std::string_view list, std::size_t& used, float fallback) {
        const SourceAttribute* given = in.find(list);
        return given != nullptr && used < given->floats.size() ? given->floats[used++] : fallback;
    };
    std::size_t alphas = 0;
    std::size_t betas = 0;
    for (Index i = 0; i < count; ++i) {
        CellActivation& activation = kernel.activations[i / each * 3 + i % each];
        if (names != nullptr) activation.kind = activation_named(names->strings[i]);
        const NamedActivation& entry = cell_activations[static_cast<int>(activation.kind)];
        if (entry.parameters > 0) activation.alpha = next("activation_alpha", alphas, entry.alpha);
        if (entry.parameters > 1) activation.beta = next("activation_beta", betas, entry.beta);
    }
}

ZANT_COLD inline RecurrentKernel read_recurrence(const Import& in, bool batch_first) {
    const Shape x = in.shape(0);
    const Shape r = in.shape(2);
    if (x.size() != 3 || r.size() != 3) fail("X and R must have three axes, but they are ", x, " and ", r);
    if (r[2] == 0 || in.integer("hidden_size", r[2]) != r[2])
        fail("hidden_size is ", in.integer("hidden_size", 0), ", and R is ", r,
             "; its last size must be that, and not 0");
    const Index direction = in.choice("direction", {"forward", "reverse", "bidirectional"});
    const float clip = in.real("clip", 0);
    if (in.find("clip") != nullptr && !(clip > 0)) fail("clip is ", clip, ", but must be positive");
    const Index gates = in.node.op_type == "LSTM" ? 4 : (in.node.op_type == "GRU" ? 3 : 1);
    RecurrentKernel kernel =
        plan_recurrence(gates, x,
                        {r[2], static_cast<Direction>(direction), batch_first ? 1 : 0, clip,
                         gates == 3 && in.flag("linear_before_reset"), gates == 4 && in.flag("input_forget")});
    read_activations(in, kernel);
    // Not one of ONNX's attributes: the TFLite reader writes it.
    kernel.cell_clip = in.real("cell_clip", 0);
    return kernel;
}

/// An input that may be absent.
ZANT_COLD inline ValueId shaped_input(const Import& in, Index position, const char* name, const Shape& shape,
                                      ElementType type = ElementType::float32) {
    if (!in.has_input(position)) return no_value;
    if (in.shape(position) != shape) fail(name, " is ", in.shape(position), ", but must be ", shape);
    return in.input(position, type);
}

/// X times W for the whole sequence, plus the biases. A GRU may have a bias that must be added after its reset gate,
/// which is returned in `extras`.
ZANT_COLD inline ValueId project_inputs(Import& in, ValueId x, const RecurrentKernel& kernel, ValueId& extras) {
    const Index hidden = kernel.hidden;
    const Index width = kernel.gates() * hidden;
    const Index columns = kernel.directions * width;
    const Index depth = in.shape(0)[2];
    const RecurrentShapes shapes = recurrent_shapes(kernel, depth);
    const ValueId w = shaped_input(in, 1, "W", shapes.weights);
    ValueId bias = shaped_input(in, 3, "B", shapes.bias);
    if (bias != no_value) {
        const Index summed = kernel.summed_biases();
        if (summed < width) extras = narrow(in, bias, 1, width + summed, hidden);
        const ValueId sum = apply<Add>(in, {narrow(in, bias, 1, 0, summed), narrow(in, bias, 1, width, summed)});
        bias = reshape(in, concat(in, {sum, narrow(in, bias, 1, summed, width - summed)}, 1), {columns});
    }
    return matmul(in, x, reshape(in, w, {columns, depth}), bias, {.transB = true});
}

ZANT_COLD inline void import_recurrent(Import& in) {
    for (const Index required : {0, 1, 2}) static_cast<void>(in.float_input(required));
    const bool batch_first = in.flag("layout");
    const auto swapped = [&](ValueId id) { return batch_first && id != no_value ? transpose(in, id, {1, 0, 2}) : id; };
    RecurrentNode node;
    const RecurrentKernel& kernel = node.kernel = read_recurrence(in, batch_first);
    const Shape state{kernel.directions, kernel.sequences, kernel.hidden};
    const Shape given_state = batch_first ? permuted(state, {1, 0, 2}) : state;
    const ValueId weights = shaped_input(in, 2, "R", recurrent_shapes(kernel, in.shape(0)[2]).recurrence);
    ValueId extras = shaped_input(in, 7, "P", {kernel.directions, 3 * kernel.hidden});
    const ValueId projections = project_inputs(in, swapped(in.input(0)), kernel, extras);
    const ValueIds inputs{projections,
                          weights,
                          extras,
                          shaped_input(in, 4, "sequence_lens", {kernel.sequences}, ElementType::int32),
                          swapped(shaped_input(in, 5, "initial_h", given_state)),
                          swapped(shaped_input(in, 6, "initial_c", given_state))};
    std::vector<TensorType> results(kernel.cell >= Cell::lstm ? 3 : 2, {ElementType::float32, state});
    results[0].shape = concatenated({kernel.steps}, state);
    const ValueIds outputs = in.builder.add_node(Builder::make_primitive(node), inputs, results);
    in.output(batch_first ? transpose(in, outputs[0], {2, 0, 1, 3}) : outputs[0]);
    for (Index i = 1; i < std::ssize(outputs); ++i) in.output(swapped(outputs[i]), i);
}

inline constexpr OperatorEntry recurrent_operators[]{
    {"LSTM", import_recurrent, 8},
    {"GRU", import_recurrent, 6},
    {"RNN", import_recurrent, 6},
};

}  // namespace zant::inline ZANT_TARGET::detail
