// What the frozen main.cpp of each release calls. See "Stored code" in docs/architecture.md.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <vector>
#include <zant/core/buffer.hpp>
#include <zant/kernels/pad.hpp>
#include <zant/kernels/recurrent.hpp>
#include <zant/kernels/reduce.hpp>
#include <zant/kernels/typed_map.hpp>
#include <zant/model/step.hpp>

// Generated code spells enumerators as numbers, and the model does not use them all. New ones go after these.
static_assert(zant::detail::Cell{4} == zant::detail::Cell::coupled_lstm);
static_assert(zant::detail::CellActivation::Kind{10} == zant::detail::CellActivation::Kind::hard_sigmoid);
static_assert(zant::detail::Operation{14} == zant::detail::Operation::real_power);
static_assert(zant::detail::PadMode{3} == zant::detail::PadMode::wrap);
static_assert(zant::detail::Reduction{6} == zant::detail::Reduction::norm);

/// A stored net.h fixes the arena's size, and in some model each step is the one that needs the most.
template <const auto& Step>
inline constexpr zant::Index scratch_of = zant::detail::StepRunner<Step>::needs.scratch_bytes();

struct Output {
    const char* name;
    std::vector<double> expected;
    std::vector<float> actual = std::vector<float>(expected.size(), NAN);
};

inline std::uint8_t sample(std::size_t position) { return static_cast<std::uint8_t>(position * 37 % 251); }

/// Prints the first wrong element, if there is one.
inline bool is_right(const Output& output) {
    for (std::size_t i = 0; i < output.expected.size(); ++i) {
        const double expected = output.expected[i];
        if (std::abs(output.actual[i] - expected) <= 1e-4 * (1 + std::abs(expected))) continue;
        std::printf("%s[%zu] is %g, but should be %g\n", output.name, i, output.actual[i], expected);
        return false;
    }
    return true;
}

/// Makes a stream of 3 channels to 1 look like the other models. It takes 128 frames in two blocks.
inline auto as_one_call(auto process, zant::Index state_bytes) {
    return [=](void* arena, const float* x, const std::uint8_t* /*frame*/, float* y) {
        constexpr std::size_t first = 6;
        const zant::detail::Buffer state{state_bytes};
        std::memset(state.data(), 0, state_bytes);
        const int status = process(arena, state.data(), first, x, y);
        return status | process(arena, state.data(), 128 - first, x + 3 * first, y + first);
    };
}

/// Returns the program's exit status.
template <std::size_t Count>
int check(auto predict, zant::Index arena_bytes, std::size_t x_size, std::size_t frame_size, Output (&outputs)[Count]) {
    std::vector<float> x(x_size);
    std::vector<std::uint8_t> frame(frame_size);
    for (std::size_t i = 0; i < x_size; ++i) x[i] = static_cast<float>(sample(i)) / 128 - 1;
    for (std::size_t i = 0; i < frame_size; ++i) frame[i] = sample(i);

    const zant::detail::Buffer arena{arena_bytes};
    int status = zant::detail::with_indices<Count>(
        [&]<std::size_t... I>() { return predict(arena.data(), x.data(), frame.data(), outputs[I].actual.data()...); });
    for (const Output& output : outputs) status = is_right(output) ? status : 1;
    return status;
}
