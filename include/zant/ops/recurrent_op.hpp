// LSTM, GRU and RNN over whole sequences.
#pragma once

#include <cstdint>
#include <string_view>

#include "../kernels/recurrent_layer.hpp"
#include "composite.hpp"
#include "matmul.hpp"

namespace zant {

enum class Direction : std::uint8_t { forward, reverse, bidirectional };

/// ONNX's attributes of LSTM, GRU and RNN.
struct RecurrentAttributes {
    /// In a chain, 0 takes it from the shape of R.
    Index hidden_size = 0;
    Direction direction = Direction::forward;
    /// 1 if the batch comes before time.
    Index layout = 0;
    /// The bound on the gates' sums, or 0 for none.
    float clip = 0;
    /// For a GRU only. PyTorch's GRU corresponds to true.
    bool linear_before_reset = false;
    /// For an LSTM only.
    bool input_forget = false;
};

}  // namespace zant

namespace zant::inline ZANT_TARGET {

namespace detail {

constexpr Cell cell_of(Index gates, const RecurrentAttributes& attributes) {
    if (gates == 4) return attributes.input_forget ? Cell::coupled_lstm : Cell::lstm;
    if (gates == 3) return attributes.linear_before_reset ? Cell::gru : Cell::gru_reset_first;
    return Cell::rnn;
}

/// The recurrent kernel for an input of shape `x`, with ONNX's default activations. The caller sets its strides.
constexpr RecurrentKernel plan_recurrence(Index gates, const Shape& x, const RecurrentAttributes& attributes) {
    RecurrentKernel kernel;
    kernel.cell = cell_of(gates, attributes);
    kernel.steps = x[attributes.layout];
    kernel.sequences = x[1 - attributes.layout];
    kernel.hidden = attributes.hidden_size;
    kernel.reversed = attributes.direction == Direction::reverse;
    kernel.directions = attributes.direction == Direction::bidirectional ? 2 : 1;
    for (Index direction = 0; direction < kernel.directions; ++direction) {
        for (Index i = 0; i < greater(gates - 1, 1); ++i) {
            CellActivation& activation = kernel.activations[3 * direction + i];
            activation.kind = gates > 1 && i == 0 ? CellActivation::Kind::sigmoid : CellActivation::Kind::tanh;
            // As in other runtimes, an LSTM's cell reaches the output unclipped.
            activation.clip = i < 2 ? attributes.clip : 0;
        }
    }
    return kernel;
}

/// The shapes of ONNX's W, R and B.
struct RecurrentShapes {
    Shape weights;
    Shape recurrence;
    Shape bias;
};

constexpr RecurrentShapes recurrent_shapes(const RecurrentKernel& kernel, Index input_size) {
    const Index width = kernel.gates() * kernel.hidden;
    return {{kernel.directions, width, input_size},
            {kernel.directions, width, kernel.hidden},
            {kernel.directions, 2 * width}};
}

constexpr CompositePlan<RecurrentLayerKernel> plan_recurrent_layer(Index gates, const Layout& x,
                                                                   const RecurrentAttributes& attributes,
                                                                   Fault& fault) {
    if (x.rank() != 3 || x.shape[2] < 1)
        fault.report("X is ", x.shape, ", but must have three axes, and some features");
    if (attributes.hidden_size < 1) fault.report("hidden_size is ", attributes.hidden_size, ", but must be positive");
    if (attributes.layout != 0 && attributes.layout != 1)
        fault.report("layout is ", attributes.layout, ", but must be 0 or 1");
    if (attributes.clip < 0) fault.report("clip must not be negative");
    if (fault) return {};
    const bool batch_first = attributes.layout == 1;
    CompositePlan<RecurrentLayerKernel> plan{.order = row_major_order(4)};
    RecurrentKernel& recurrence = plan.kernel.recurrence = plan_recurrence(gates, x.shape, attributes);
    const Shape state{recurrence.directions, recurrence.sequences, recurrence.hidden};
    const Shape states = concatenated({recurrence.steps}, state);
    const Dims axes = batch_first ? Dims{2, 0, 1, 3} : plan.order;
    plan.result = permuted(states, axes);
    recurrence.state_out = state_strides(dense(state));
    recurrence.states_out = state_strides(dense(states, axes));

    const Index columns = plan.kernel.columns();
    const Layout projected = dense({recurrence.steps, recurrence.sequences, columns});
    const Layout bias = dense({columns});
    const PlannedProduct product =
        plan_matmul(batch_first ? transposed(x, {1, 0, 2}) : x, transposed(dense({columns, x.shape[2]}), {1, 0}), &bias,
                    projected.shape, true);
    plan.kernel.projection = product.kernel;
    plan.kernel.projected = make_grid(product.traversal, &projected, 1);
    return plan;
}

template <Index Gates>
struct Recurrent {
    static constexpr std::string_view onnx_name = Gates == 4 ? "LSTM" : (Gates == 3 ? "GRU" : "RNN");
    static constexpr Index anchor_operands = 1;
    static constexpr Index gates = Gates;

    /// ONNX's W, R and B. B may be left out.
    View<const float> weights{};
    View<const float> recurrence{};
    View<const float> bias{};
    RecurrentAttributes attributes{};

    constexpr CompositePlan<RecurrentLayerKernel> plan(const Layout& x, Fault& fault) const {
        RecurrentAttributes known = attributes;
        if (known.hidden_size == 0 && recurrence.layout.rank() == 3) known.hidden_size = recurrence.shape()[2];
        if (weights.layout.rank() == 3 && x.rank() == 3 && x.shape[2] != weights.shape()[2])
            fault.report("W expects ", weights.shape()[2], " features, but X is ", x.shape);
        return plan_recurrent_layer(Gates, x, known, fault);
    }

    /// Checks W, R and B, and returns a kernel that can pack them. Packing does not depend on the input, so the kernel
    /// is planned for one time step of one sequence.
    constexpr RecurrentLayerKernel plan_packing(Fault& fault) const {
        if (weights.data == nullptr || recurrence.data == nullptr)
            fault.report("W or R is missing; pass them to the chain's constructor");
        if (weights.layout.rank() != 3 || recurrence.layout.rank() != 3)
            fault.report("W and R must have three axes, but they are ", weights.shape(), " and ", recurrence.shape());
        if (fault) return RecurrentLayerKernel{};
        const Shape x{1, 1, weights.shape()[2]};
        const RecurrentLayerKernel kernel = plan(dense(x), fault).kernel;
        const RecurrentShapes wanted = recurrent_shapes(kernel.recurrence, x[2]);
        const auto check = [&](const char* name, const View<const float>& given, const Shape& shape) {
            if (given.data != nullptr && given.shape() != shape)
                fault.report(name, " is ", given.shape(), ", but must be ", shape);
        };
        check("R", recurrence, wanted.recurrence);
        check("W", weights, wanted.weights);
        check("B", bias, wanted.bias);
        return kernel;
    }
};

}  // namespace detail

/// From X, time x batch x features, to Y, time x directions x batch x hidden_size. The state starts at zero.
using LSTM = detail::Recurrent<4>;
using GRU = detail::Recurrent<3>;
using RNN = detail::Recurrent<1>;

}  // namespace zant::inline ZANT_TARGET
