// The recurrence of RNN, GRU and LSTM. A matrix product has projected the inputs of all time steps before.
#pragma once

#include <cstdint>

#include "recurrent_cells.hpp"
#include "tile.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// `gru` is the one with `linear_before_reset`, and `coupled_lstm` the one with `input_forget`.
enum class Cell : std::uint8_t { rnn, gru, gru_reset_first, lstm, coupled_lstm };

constexpr Index gates_of(Cell cell) { return cell == Cell::rnn ? 1 : (cell >= Cell::lstm ? 4 : 3); }

/// The strides of a state, [direction][sequence][hidden], or of the states of all time steps.
struct StateStrides {
    Index direction = 0;
    Index sequence = 0;
    /// 1 in a result.
    Index element = 0;
    Index time = 0;
};
ZANT_FIELDS(StateStrides, direction, sequence, element, time)

/// The result is the final state. A sequence of length 0 keeps its initial one.
struct RecurrentKernel {
    /// The kernel's tensors. All but the first two may be absent, and the last two are written.
    enum Operand : std::uint8_t {
        /// Dense, [time][sequence][direction][gate][hidden].
        projections,
        packed_weights,
        /// `CellStep::extra` for each direction.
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
    /// Three for each direction.
    CellActivation activations[6]{};
    StateStrides state_in;
    StateStrides memory_in;
    StateStrides states_out;
    StateStrides state_out;
    StateStrides memory_out;

    [[nodiscard]] constexpr Index gates() const { return gates_of(cell); }
    /// How many of a direction's recurrent biases can join those of the input. A `gru` takes the rest as `extras`.
    [[nodiscard]] constexpr Index summed_biases() const { return (cell == Cell::gru ? 2 : gates()) * hidden; }
    [[nodiscard]] constexpr Index packed_floats() const {
        return directions * gates() * hidden * hidden + packing_slack;
    }

    /// From ONNX's R, dense, to panels for each gate.
    constexpr void pack(const float* weights, float* to) const {
        for (Index gate = 0; gate < directions * gates(); ++gate, weights += hidden * hidden, to += hidden * hidden)
            pack_panels(to, hidden, hidden, [&](Index k, Index n) { return weights[n * hidden + k]; });
        clear_slack(to);
    }

    /// A gate of one panel is multiplied in registers, since calling the tile would take longer than the product.
    [[nodiscard]] constexpr bool is_small() const { return hidden <= panel_width; }
    /// A small step mostly waits for the one before, so both directions take turns on one thread.
    [[nodiscard]] constexpr Index directions_per_item() const { return is_small() ? directions : 1; }
    [[nodiscard]] constexpr Index groups() const { return ceil_div(sequences, 48); }
    [[nodiscard]] constexpr Index group_size() const { return ceil_div(sequences, groups()); }
    [[nodiscard]] constexpr Index items() const { return groups() * directions / directions_per_item(); }

    /// Scratch holds planes with a row for each sequence of a group: these, and then the product of each gate.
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

    /// A group of sequences in one direction.
    struct Track {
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
            Track tracks[2]{};
            for (Index d = 0; d < together; ++d) {
                tracks[d] = {item / groups() + d,
                             first,
                             lesser(size, sequences - first),
                             call.scratch + d * direction_floats(),
                             row_floats(),
                             size * row_floats()};
                start(call, tracks[d]);
            }
            for (Index step = 0; step < steps; ++step) {
                for (Index d = 0; d < together; ++d) advance(call, tracks[d], step);
            }
            for (Index d = 0; d < together; ++d) end(call, tracks[d]);
        }
    }

    [[nodiscard]] static Index given_length(const Call& call, Index sequence) {
        std::int32_t length = 0;
        __builtin_memcpy(&length, call.input<std::int32_t>(lengths) + sequence, sizeof length);
        return length;
    }

    [[nodiscard]] ZANT_INLINE Index length_of(const Call& call, Index sequence) const {
        return call.inputs[lengths] == nullptr ? steps : clamped(given_length(call, sequence), 0, steps);
    }

    void check_lengths(const Call& call) const {
        for (Index i = 0; i < sequences; ++i) {
            if (given_length(call, i) != length_of(call, i)) *call.bad_index = {true, given_length(call, i), steps};
        }
    }

    static Rect rows_in(void* tensor, const StateStrides& strides, const Track& track) {
        return {static_cast<float*>(tensor) + track.direction * strides.direction + track.first * strides.sequence,
                strides.sequence, strides.element};
    }

    void start(const Call& call, const Track& track) const {
        fill(track.scratch, Index{first_product} * track.plane_floats, 0);
        const auto take = [&](Operand from, const StateStrides& strides, Plane to) {
            if (call.inputs[from] == nullptr) return;
            copy_rect(rows_in(call.inputs[from], strides, track), {track.row(to, 0), track.row_floats, 1}, track.count,
                      hidden);
        };
        take(initial_state, state_in, even_state);
        take(initial_memory, memory_in, memory);
    }

    void end(const Call& call, const Track& track) const {
        for (Index i = 0; i < track.count; ++i) {
            const Index length = length_of(call, track.first + i);
            copy_row(track.row(length % 2, i), rows_in(call.output(), state_out, track).at(i, 0), hidden);
            if (call.inputs[final_memory] != nullptr)
                copy_row(track.row(memory, i), rows_in(call.inputs[final_memory], memory_out, track).at(i, 0), hidden);
            for (Index time = length; time < steps && call.inputs[all_states] != nullptr; ++time)
                fill(rows_in(call.inputs[all_states], states_out, track).at(i, 0) + time * states_out.time, hidden, 0);
        }
    }

    [[nodiscard]] const float* weights_of(const Call& call, const Track& track, Index gate) const {
        return call.input(packed_weights) + (track.direction * gates() + gate) * hidden * hidden;
    }

    ZANT_NOINLINE void multiply_gates(const Call& call, const Track& track, Index plane, Range which) const {
        RowTable left;
        left.assign(track.row(plane, 0), track.row_floats, track.count);
        for (Index gate = which.begin; gate < which.end; ++gate) {
            const Panels right{weights_of(call, track, gate), hidden, hidden};
            multiply({&left, {no_offset, 1, hidden}, right, nullptr, 0}, 0, hidden,
                     {track.row(first_product + gate, 0), track.row_floats, 1}, NoActivation{});
        }
    }

    /// Calls `function(cell_step, i, j)` for each vector of each sequence that has not ended, and then lists its
    /// state, if the step is `Complete`.
    template <bool Complete, class Function>
    ZANT_INLINE void for_each_vector(const Call& call, const Track& track, Index step, Function function) const {
        const Index width = gates() * hidden;
        const bool backwards = reversed || track.direction == 1;
        const float* extra = call.input(extras);
        if (extra != nullptr) extra += track.direction * (cell >= Cell::lstm ? 3 : 1) * hidden;
        for (Index i = 0; i < track.count; ++i) {
            const Index length = length_of(call, track.first + i);
            if (step >= length) continue;
            const Index time = backwards ? length - 1 - step : step;
            const Index position = (time * sequences + track.first + i) * directions + track.direction;
            const CellStep at{hidden,
                              activations + 3 * track.direction,
                              call.input(projections) + position * width,
                              weights_of(call, track, 0),
                              is_small() ? nullptr : track.row(first_product, i),
                              track.plane_floats,
                              extra,
                              track.row(step & 1, i),
                              track.row(~step & 1, i),
                              track.row(memory, i)};
            for (Index j = 0; j < at.hidden; j += lanes) function(at, i, j);
            if (!Complete || call.inputs[all_states] == nullptr) continue;
            float* listed = rows_in(call.inputs[all_states], states_out, track).at(i, 0) + time * states_out.time;
            for (Index j = 0; j < at.hidden; j += lanes) store_up_to(listed + j, load(at.next + j), at.hidden - j);
        }
    }

    void advance(const Call& call, const Track& track, Index step) const {
        const bool has_halves = cell == Cell::gru_reset_first;
        if (!is_small()) multiply_gates(call, track, step & 1, {0, has_halves ? 2 : gates()});
        if (has_halves) {
            for_each_vector<false>(call, track, step, [&](const CellStep& at, Index i, Index j) ZANT_LAMBDA_INLINE {
                at.gru_reset(j, track.row(reset_state, i));
            });
            if (!is_small()) multiply_gates(call, track, reset_state, {2, 3});
        }
        for_each_vector<true>(call, track, step, [&](const CellStep& at, Index i, Index j) ZANT_LAMBDA_INLINE {
            switch (cell) {
                case Cell::rnn: at.rnn(j); break;
                case Cell::gru: at.gru(j); break;
                case Cell::gru_reset_first: at.gru_update(j, track.row(reset_state, i)); break;
                default: at.lstm(j, cell == Cell::coupled_lstm);
            }
        });
    }
};
ZANT_FIELDS(RecurrentKernel, cell, steps, sequences, hidden, directions, reversed, activations, state_in, memory_in,
            states_out, state_out, memory_out)

/// The strides of [direction][sequence][hidden], which may have time in front. An absent tensor has no axes.
constexpr StateStrides state_strides(const Layout& layout) {
    const Index rank = layout.rank();
    if (rank == 0) return {};
    return {layout.strides[rank - 3], layout.strides[rank - 2], layout.strides[rank - 1],
            rank == 4 ? layout.strides[0] : 0};
}

}  // namespace zant::inline ZANT_TARGET::detail
