// The recurrence of RNN, GRU and LSTM. An earlier matrix product has projected the inputs of all time steps.
//
//     for each group of up to 48 sequences, and each direction:
//       for each time step:
//         for each gate: multiply the states by R      packed weights: [direction][gate][panel][hidden][16]
//         for each sequence, and each vector of hidden units:
//           add the projections, and update the cell (recurrent_cells.hpp)
#pragma once

#include <cstddef>
#include <cstdint>

#include "multiply.hpp"
#include "recurrent_activation.hpp"
#include "recurrent_cells.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The strides of a state, [direction][sequence][hidden], or of the states of all time steps.
struct StateStrides {
    Index direction = 0;
    Index sequence = 0;
    /// This is 1 in the tensors that the kernel writes.
    Index element = 0;
    Index time = 0;
};
ZANT_FIELDS(StateStrides, direction, sequence, element, time)

/// The terms of the sums of a cell's gates, for one sequence and one time step. Every row here has `hidden` floats.
struct GateTerms {
    Index hidden;
    /// W x + biases: a row for each gate.
    const float* projected;
    /// R h: a row for each gate, `product_stride` apart. If null, it is computed here from `weights`.
    const float* products;
    Index product_stride;
    /// R: a row-major matrix for each gate.
    const float* weights;
    /// The rows of the kernel's `extras`, or null.
    const float* extra;

    [[nodiscard]] ZANT_INLINE Floats at(const float* rows, Index row, Index unit) const {
        return load_up_to(rows + row * hidden + unit, hidden - unit);
    }

    /// Adds R h to the sums of the gates from `first` on.
    template <Index Gates>
    ZANT_INLINE void add_products(const float* h, Index first, Index unit, Floats (&sums)[Gates]) const {
        if (products != nullptr) {
            ZANT_UNROLL
            for (Index g = 0; g < Gates; ++g)
                sums[g] = sums[g] + load_up_to(products + (first + g) * product_stride + unit, hidden - unit);
            return;
        }
        const Index matrix = hidden * hidden;
        const float* row = weights + first * matrix + unit;
        ZANT_NO_UNROLL
        for (Index k = 0; k < hidden; ++k, row += hidden) {
            const Floats factor = load_one(h + k);
            ZANT_UNROLL
            for (Index g = 0; g < Gates; ++g) sums[g] = fma(factor, load(row + g * matrix), sums[g]);
        }
    }
};

/// The `Functions` of a `CellUpdate`, as a node's attributes chose them.
struct ChosenFunctions {
    const CellActivation* three;
    float cell_clip;

    [[nodiscard]] ZANT_INLINE Floats held(Floats x) const {
        return cell_clip > 0 ? clamp(x, -cell_clip, cell_clip) : x;
    }
    [[nodiscard]] ZANT_INLINE Floats gate(Floats x) const { return three[0].as_gate(x); }
    [[nodiscard]] ZANT_INLINE Floats value(Index i, Floats x) const { return three[i].as_value(x); }
};

/// The result is the final state. A sequence of length 0 keeps its initial one.
struct RecurrentKernel {
    /// The kernel's tensors. All but the first two may be absent, and the last two are written.
    enum Operand : std::uint8_t {
        /// Dense, [time][sequence][direction][gate][hidden].
        projections,
        packed_weights,
        /// For each direction, an LSTM's three peepholes, or the bias that a `gru` adds before its reset.
        extras,
        /// int32.
        lengths,
        initial_state,
        initial_memory,
        all_states,
        final_memory,
    };

    Cell cell = Cell::rnn;
    Index steps = 0;
    Index sequences = 0;
    Index hidden = 0;
    Index directions = 1;
    /// Whether the first direction runs backwards; a second always does.
    bool reversed = false;
    /// ONNX's f, g and h, for each direction.
    CellActivation activations[6]{};
    StateStrides state_in;
    StateStrides memory_in;
    StateStrides states_out;
    StateStrides state_out;
    StateStrides memory_out;
    /// If positive, the bound on an LSTM's cell. Only TFLite has one.
    float cell_clip = 0;

    [[nodiscard]] constexpr Index gates() const { return gates_of(cell); }
    /// How many of a direction's recurrent biases can join those of the input. A `gru` takes the rest as `extras`.
    [[nodiscard]] constexpr Index summed_biases() const { return (cell == Cell::gru ? 2 : gates()) * hidden; }
    [[nodiscard]] constexpr Index packed_floats() const {
        return directions * gates() * hidden * hidden + packing_slack;
    }
    [[nodiscard]] constexpr auto packing() const { return Packing<3>{{directions, gates(), hidden}}; }
    [[nodiscard]] static constexpr bool packing_only_moves() { return true; }

    /// Packs ONNX's R, which is dense.
    constexpr void pack(const float* weights, float* to) const {
        for (Index gate = 0; gate < directions * gates(); ++gate, weights += hidden * hidden, to += hidden * hidden)
            pack_panels(to, hidden, hidden, [&](Index k, Index n) { return weights[n * hidden + k]; });
        clear_slack(to);
    }

    /// Whether a gate fits in one panel. `GateTerms` then multiplies it, since a call of `multiply` would take longer.
    [[nodiscard]] constexpr bool is_small() const { return hidden <= panel_width; }
    /// A small step mostly waits for the one before, so one thread interleaves the two directions.
    [[nodiscard]] constexpr Index directions_per_item() const { return is_small() ? directions : 1; }
    /// A group of sequences is the rows of one block of a product.
    [[nodiscard]] constexpr Index groups() const { return ceil_div(sequences, 48); }
    [[nodiscard]] constexpr Index group_size() const { return ceil_div(sequences, groups()); }
    [[nodiscard]] constexpr Index items() const { return groups() * directions / directions_per_item(); }

    /// Scratch: [direction][plane][sequence][hidden]. The planes are these, and then the product of each gate. Even
    /// time steps read `even_state` and write `odd_state`, and odd ones the reverse.
    enum Plane : std::uint8_t { even_state, odd_state, memory, reset_state, first_product };
    [[nodiscard]] constexpr Index row_floats() const { return round_up(hidden, 16); }
    [[nodiscard]] constexpr Index direction_floats() const {
        return (Index{first_product} + (is_small() ? 0 : gates())) * group_size() * row_floats();
    }
    [[nodiscard]] constexpr Index scratch_floats() const { return directions_per_item() * direction_floats(); }

    [[nodiscard]] constexpr double flops() const {
        return static_cast<double>(steps * sequences * directions * gates() * hidden) *
               static_cast<double>(2 * hidden + 24);
    }

    /// `count` sequences from `first` on, in one direction, and their scratch.
    struct Group {
        Index direction;
        Index first;
        Index count;
        float* scratch;
        Index row_floats;
        Index plane_floats;

        [[nodiscard]] float* row(Index plane, Index i) const { return scratch + plane * plane_floats + i * row_floats; }
    };

    void run(const Call& call, Range items) const {
        if (items.begin == 0 && call.inputs[lengths] != nullptr) check_lengths(call);
        const Index together = directions_per_item();
        const Index size = group_size();
        for (Index item = items.begin; item < items.end; ++item) {
            const Index first = item % groups() * size;
            Group active[2]{};
            for (Index d = 0; d < together; ++d) {
                active[d] = {item / groups() + d,
                             first,
                             lesser(size, sequences - first),
                             call.scratch + d * direction_floats(),
                             row_floats(),
                             size * row_floats()};
                start(call, active[d]);
            }
            for (Index step = 0; step < steps; ++step) {
                for (Index d = 0; d < together; ++d) advance(call, active[d], step);
            }
            for (Index d = 0; d < together; ++d) end(call, active[d]);
        }
    }

    [[nodiscard]] static Index given_length(const Call& call, Index sequence) {
        return load_as<std::int32_t>(call.input<std::byte>(lengths), sequence);
    }

    [[nodiscard]] ZANT_INLINE Index length_of(const Call& call, Index sequence) const {
        return call.inputs[lengths] == nullptr ? steps : clamped(given_length(call, sequence), 0, steps);
    }

    void check_lengths(const Call& call) const {
        for (Index i = 0; i < sequences; ++i) {
            if (given_length(call, i) != length_of(call, i)) *call.bad_index = {true, given_length(call, i), steps};
        }
    }

    static Rect rows_in(void* tensor, const StateStrides& strides, const Group& group) {
        return {static_cast<float*>(tensor) + group.direction * strides.direction + group.first * strides.sequence,
                strides.sequence, strides.element};
    }

    void start(const Call& call, const Group& group) const {
        fill(group.scratch, Index{first_product} * group.plane_floats, 0);
        const auto take = [&](Operand from, const StateStrides& strides, Plane to) {
            if (call.inputs[from] == nullptr) return;
            copy_rect(rows_in(call.inputs[from], strides, group), {group.row(to, 0), group.row_floats, 1}, group.count,
                      hidden);
        };
        take(initial_state, state_in, even_state);
        take(initial_memory, memory_in, memory);
    }

    void end(const Call& call, const Group& group) const {
        for (Index i = 0; i < group.count; ++i) {
            const Index length = length_of(call, group.first + i);
            copy_row(group.row(length % 2, i), rows_in(call.output(), state_out, group).at(i, 0), hidden);
            if (call.inputs[final_memory] != nullptr)
                copy_row(group.row(memory, i), rows_in(call.inputs[final_memory], memory_out, group).at(i, 0), hidden);
            for (Index time = length; time < steps && call.inputs[all_states] != nullptr; ++time)
                fill(rows_in(call.inputs[all_states], states_out, group).at(i, 0) + time * states_out.time, hidden, 0);
        }
    }

    [[nodiscard]] const float* weights_of(const Call& call, const Group& group, Index gate) const {
        return call.input(packed_weights) + (group.direction * gates() + gate) * hidden * hidden;
    }

    ZANT_NOINLINE void multiply_gates(const Call& call, const Group& group, Index plane, Range which) const {
        const MatrixRows left{group.row_floats, group.count};
        for (Index gate = which.begin; gate < which.end; ++gate) {
            const Panels right{weights_of(call, group, gate), hidden, hidden};
            multiply(left.times(group.row(plane, 0), group.count, right), 0, hidden,
                     {group.row(first_product + gate, 0), group.row_floats, 1}, NoActivation{});
        }
    }

    /// Updates the cells of the sequences that have not ended. `FirstHalf` is that of a `gru_reset_first` step.
    template <bool FirstHalf>
    ZANT_INLINE void update_cells(const Call& call, const Group& group, Index step) const {
        const Index width = gates() * hidden;
        const bool backwards = reversed || group.direction == 1;
        const ChosenFunctions functions{activations + 3 * group.direction, cell_clip};
        const float* extra = call.input(extras);
        if (extra != nullptr) extra += group.direction * (cell >= Cell::lstm ? 3 : 1) * hidden;
        for (Index i = 0; i < group.count; ++i) {
            const Index length = length_of(call, group.first + i);
            if (step >= length) continue;
            const Index time = backwards ? length - 1 - step : step;
            const Index position = (time * sequences + group.first + i) * directions + group.direction;
            const float* const products = is_small() ? nullptr : group.row(first_product, i);
            const float* const projected = call.input(projections) + position * width;
            const GateTerms terms{hidden, projected, products, group.plane_floats, weights_of(call, group, 0), extra};
            const CellUpdate<ChosenFunctions> update{functions, group.row(step & 1, i), group.row(~step & 1, i),
                                                     group.row(memory, i)};
            for (Index unit = 0; unit < terms.hidden; unit += lanes)
                update_vector<FirstHalf>(terms, update, group.row(reset_state, i), unit);
            if (FirstHalf || call.inputs[all_states] == nullptr) continue;
            float* listed = rows_in(call.inputs[all_states], states_out, group).at(i, 0) + time * states_out.time;
            for (Index j = 0; j < terms.hidden; j += lanes)
                store_up_to(listed + j, load(update.next + j), terms.hidden - j);
        }
    }

    void advance(const Call& call, const Group& group, Index step) const {
        const bool has_halves = cell == Cell::gru_reset_first;
        if (!is_small()) multiply_gates(call, group, step & 1, {0, has_halves ? 2 : gates()});
        if (has_halves) {
            update_cells<true>(call, group, step);
            if (!is_small()) multiply_gates(call, group, reset_state, {2, 3});
        }
        update_cells<false>(call, group, step);
    }

    template <bool FirstHalf>
    ZANT_INLINE void update_vector(const GateTerms& terms, const CellUpdate<ChosenFunctions>& update, float* reset,
                                   Index unit) const {
        const auto input = [&](Index gate) ZANT_LAMBDA_INLINE { return terms.at(terms.projected, gate, unit); };
        const auto extra = [&](Index gate) ZANT_LAMBDA_INLINE { return terms.at(terms.extra, gate, unit); };
        if (FirstHalf) {
            Floats sums[]{input(0), input(1)};
            terms.add_products(update.state, 0, unit, sums);
            update.gru_first_half(unit, sums, reset);
        } else if (cell == Cell::gru_reset_first) {
            Floats sum[]{input(2)};
            terms.add_products(reset, 2, unit, sum);
            update.gru_second_half(unit, sum[0]);
        } else if (cell == Cell::gru) {
            Floats sums[]{input(0), input(1), terms.extra != nullptr ? extra(0) : 0};
            terms.add_products(update.state, 0, unit, sums);
            update.gru(unit, sums, input(2));
        } else if (cell == Cell::rnn) {
            Floats sum[]{input(0)};
            terms.add_products(update.state, 0, unit, sum);
            update.rnn(unit, sum[0]);
        } else {
            Floats sums[]{input(0), input(1), input(2), input(3)};
            terms.add_products(update.state, 0, unit, sums);
            const auto peephole = [&](Index gate, Floats sum, Floats value) ZANT_LAMBDA_INLINE {
                return terms.extra != nullptr ? fma(extra(gate), value, sum) : sum;
            };
            update.lstm(unit, sums, cell == Cell::coupled_lstm, peephole);
        }
    }
};
ZANT_FIELDS(RecurrentKernel, cell, steps, sequences, hidden, directions, reversed, activations, state_in, memory_in,
            states_out, state_out, memory_out, cell_clip)

/// The strides of [direction][sequence][hidden], which may have time in front. An absent tensor has no axes.
constexpr StateStrides state_strides(const Layout& layout) {
    const Index rank = layout.rank();
    if (rank == 0) return {};
    return {layout.strides[rank - 3], layout.strides[rank - 2], layout.strides[rank - 1],
            rank == 4 ? layout.strides[0] : 0};
}

}  // namespace zant::inline ZANT_TARGET::detail
