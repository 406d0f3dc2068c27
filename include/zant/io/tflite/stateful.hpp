// TFLite's operators that have a state: the LSTM, the SVDF, and variables.
#pragma once

#include <cstdint>

#include "operation.hpp"

namespace zant::inline ZANT_TARGET::detail::tflite {

/// UNIDIRECTIONAL_SEQUENCE_LSTM, in float32 whatever its types. Each call starts from a state of zeros.
ZANT_COLD inline void write_lstm(Operation& op) {
    // Each group of inputs has the input, forget, cell and output gate.
    constexpr Index weights = 1;
    constexpr Index recurrence = 5;
    constexpr Index biases = 12;
    constexpr Index cell = 19;
    for (const Index position : {9, 10, 11, 16, 17, 20, 21, 22, 23}) {
        if (op.has_input(position)) fail("peepholes, projections and layer normalization are not supported");
    }
    if (!op.has_input(weights)) fail("a coupled input and forget gate is not supported");
    if (op.options.byte(0) != 4 || op.options.byte(5) != 0) fail("only a dense cell with tanh is supported");

    Id gates[3][4]{};
    for (Index i = 0; i < 4; ++i) {
        constexpr Index onnx_order[]{0, 3, 1, 2};
        const Index gate = onnx_order[i];
        gates[0][i] = op.weights(weights + gate);
        gates[1][i] = op.weights(recurrence + gate);
        gates[2][i] = op.bias(biases + gate, 0, weights + gate);
    }
    Id joined[3]{};
    for (Index i = 0; i < 3; ++i)
        joined[i] = op.node("Unsqueeze", {op.node("Concat", gates[i], {{"axis", 0}}), op.integers({0})});
    // ONNX has a second bias for the recurrence.
    const Index units = op.input(recurrence, 2).shape[1];
    joined[2] = op.node("Pad", {joined[2], op.integers({0, 0, 0, 4 * units})});

    auto clip = op.options.number<float>(1);
    if (const Known& memory = op.input(cell); memory.has_scale()) {
        const float largest = memory.scales[0] * INT16_MAX;
        clip = clip > 0 && clip < largest ? clip : largest;
    }
    const bool is_time_major = op.options.byte(3) != 0;
    const Id y = op.node("LSTM", {op.real(0), joined[0], joined[1], joined[2]},
                         {{"layout", !is_time_major}, {"cell_clip", clip}});
    op.set(op.node("Squeeze", {y, op.integers({is_time_major ? 1 : 2})}));
}

/// Each filter appends one product of the input to its memory, and weighs that memory. An output sums `rank` filters.
ZANT_COLD inline void write_svdf(Operation& op) {
    const Index rank = op.options.number(0);
    const Shape shape = op.input(2, 2).shape;
    if (rank < 1 || shape[0] % rank != 0) fail("its rank ", rank, " does not divide its ", shape[0], " filters");
    const Known& declared = op.input(4);
    Variable& variable = op.variables[text("tensor ", op.inputs[4])];

    const Id before = op.reshape(op.dequantized(declared, op.read(variable, declared)), {-1, shape[0], shape[1]});
    const Id newest = op.reshape(op.node("Gemm", {op.real(0), op.weights(1)}, {{"transB", 1}}), {-1, shape[0], 1});
    const Id after = op.node("Concat", {op.slice(before, 2, 1, shape[1]), newest}, {{"axis", 2}});
    variable.current = op.reshape(op.quantized(declared, after), {-1, shape.product()});

    const Id memory = op.reshape(op.dequantized(declared, variable.current), {-1, shape[0] / rank, rank * shape[1]});
    const Id weighed = op.node("Mul", {memory, op.reshape(op.weights(2), {shape[0] / rank, -1})});
    Id y = op.node("ReduceSum", {weighed, op.integers({2})}, {{"keepdims", 0}});
    if (op.has_input(3)) y = op.node("Add", {y, op.bias(3, 4, 2)});
    // TFLite's integer form has no activation, whatever its options say.
    op.set(op.output().has_scale() ? y : op.activated(y, 1));
}

ZANT_COLD inline void write_variable_handle(Operation& op) {
    op.output().variable = text("variable ", op.options.bytes(0), "/", op.options.bytes(1));
}

ZANT_COLD inline Variable& variable_of(Operation& op) {
    if (op.input(0).variable.empty()) fail("its first input is no variable");
    return op.variables[op.input(0).variable];
}

inline constexpr Translator stateful_translators[]{
    {27, write_svdf, nullptr, 6},
    {44, write_lstm, nullptr, 71},
    {142, write_variable_handle, nullptr, 111},
    {143, [](Operation& op) { op.set_raw(op.read(variable_of(op), op.output())); }},
    {144, [](Operation& op) { variable_of(op).current = op.raw(op.input(1)); }},
};

}  // namespace zant::inline ZANT_TARGET::detail::tflite
