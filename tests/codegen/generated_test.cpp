// Several compiled models in one program, through their C interfaces.
#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "../support/guarded_tensor.hpp"
#include "../support/recurrence.hpp"
#include "../support/reference.hpp"
#include "halves.h"
#include "hostile.h"
#include "image.h"
#include "image_weights.hpp"
#include "sequence.h"
#include "sequence_weights.hpp"
#include "voice.h"
#include "voice_weights.hpp"

namespace zant::test::fused {
namespace {

Index count_wrong(const GuardedTensor& tensor, const Array& expected) {
    const Array actual = read(tensor.view());
    REQUIRE(actual.shape == expected.shape);
    Index wrong = 0;
    for (Index i = 0; i < actual.size(); ++i) wrong += std::abs(actual.values[i] - expected.values[i]) < 1e-4 ? 0 : 1;
    return wrong;
}

GuardedTensor guarded(const Shape& shape) { return {detail::dense(shape), true}; }

TEST_CASE("generated code computes what plain loops do") {
    ImageWeights weights;
    const Array x = weights.random.array(IMAGE_INPUT_0_SHAPE);
    const GuardedTensor input = guarded({2, 3, 16, 16});
    const GuardedTensor y = guarded(IMAGE_OUTPUT_0_SHAPE);
    const GuardedTensor pooled = guarded(IMAGE_OUTPUT_1_SHAPE);
    const GuardedTensor arena = guarded({IMAGE_ARENA_BYTES / sizeof(float)});
    write(input.view(), x);
    CHECK(image_arena_bytes() == IMAGE_ARENA_BYTES);
    REQUIRE(image_predict(arena.view().data, input.view().data, y.view().data, pooled.view().data) == 0);

    const ConvAttributes padded{.pads = {1, 1, 1, 1}};
    weights.stem_bias.shape = {16, 1, 1};
    const Array stem = silu(reference::conv(x, weights.stem, padded) + weights.stem_bias);
    const Array sum = reference::conv(stem, weights.body, padded) + stem;
    Array features = reference::max_pool(scalar(0.25) * sum + scalar(0.75) * relu(sum), {{2, 2}, {2, 2}});
    CHECK(count_wrong(pooled, features) == 0);
    features.shape = {2, 1024};
    const Array logits = reference::matmul(features, reference::transpose(weights.head)) + weights.head_bias;
    CHECK(count_wrong(y, reference::log_softmax(logits, 1)) == 0);
}

TEST_CASE("a model with bounded sizes computes each of them") {
    SequenceWeights weights;
    static_assert(SEQUENCE_SIZE_0_MAX == 3 && SEQUENCE_OUTPUT_0_MAX_RANK == 3 &&
                  SEQUENCE_OUTPUT_0_MAX_SIZE == 3 * 19 * 20);
    for (Index batch = 0; batch <= 3; ++batch) {
        for (Index length = 0; length <= 19; ++length) {
            CAPTURE(batch);
            CAPTURE(length);
            const Array x = weights.random.array({batch, length, 8});
            const GuardedTensor input = guarded(x.shape);
            const GuardedTensor y = guarded({batch, length, 20});
            const GuardedTensor arena = guarded({SEQUENCE_ARENA_BYTES / sizeof(float)});  // Full of NaNs.
            write(input.view(), x);
            std::array<std::int64_t, 3> sizes{};
            REQUIRE(sequence_predict(arena.view().data, batch, length, input.view().data, y.view().data,
                                     sizes.data()) == 0);
            CHECK(sizes == std::array<std::int64_t, 3>{batch, length, 8});

            std::array<std::size_t, 3> shape{};
            CHECK(sequence_output_shape(0, batch, length, shape.data()) == 3);
            CHECK(Shape{shape[0], shape[1], shape[2]} == Shape{batch, length, 20});

            Array used = weights.positions;
            used.shape = {length, 8};
            used.values.resize(used.size());
            Array sums = relu(reference::matmul(x + used, weights.projection));
            for (Index i = 0; i < sums.size(); ++i) sums.values[i] += i / 20 % length > 0 ? sums.values[i - 20] : 0;
            CHECK(count_wrong(y, sums / scalar(static_cast<double>(length))) == 0);
        }
    }
}

TEST_CASE("a model with bounded sizes declines other sizes, and null pointers to elements") {
    const GuardedTensor arena = guarded({SEQUENCE_ARENA_BYTES / sizeof(float)});
    std::array<std::int64_t, 3> sizes{};
    const auto predict = [&](std::size_t batch, std::size_t length) {
        return sequence_predict(arena.view().data, batch, length, nullptr, nullptr, sizes.data());
    };
    CHECK(predict(4, 1) == 3);
    CHECK(predict(1, 21) == 3);
    CHECK(predict(SIZE_MAX, SIZE_MAX) == 3);
    CHECK(predict(1, 20) == 3);  // The table of positions is too short.
    CHECK(predict(1, 1) == 1);
    CHECK(predict(0, 5) == 0);
    CHECK(sequence_output_shape(1, 2, 5, nullptr) == 1);
    CHECK(sequence_output_shape(2, 2, 5, nullptr) == -1);
    CHECK(sequence_output_shape(0, 1, 20, nullptr) == -1);
}

/// From [channels][time] to [time][channels], or back. Axes of size 1 are dropped.
Array turned(Array x, Index rows) {
    x.shape = {rows, x.size() / rows};
    return reference::transpose(x);
}

TEST_CASE("a generated stream gives the whole signal's result late, however the signal is cut") {
    static_assert(VOICE_FRAME_MULTIPLE == 2 && VOICE_LATENCY == 2 && VOICE_INPUT_1_FRAMES == 0 &&
                  VOICE_OUTPUT_0_CHANNELS == 3);
    constexpr Index frames = 300;
    VoiceWeights weights;
    const Array x = weights.random.array({1, 2, frames});
    const Array gain = weights.random.array({3});
    Array encoded = turned(tanh(reference::conv(x, weights.down, {.strides = {2}, .pads = {1, 1}})), 20);
    encoded.shape = {frames / 2, 1, 20};
    Array mask = turned(
        reference::softmax(reference::recur(encoded, weights.w, weights.r, Array{{1, 30}}, {.hidden_size = 5}), -1),
        frames / 2);
    mask.shape = {1, 5, frames / 2};
    Array wanted = turned(reference::conv_transpose(mask, weights.up, {.strides = {2}}), 3) * gain;
    wanted.values.insert(wanted.values.begin(), 3 * VOICE_LATENCY, 0);
    wanted.values.resize(wanted.size());

    const GuardedTensor input = guarded({frames, 2});
    const GuardedTensor knob = guarded({3});
    const GuardedTensor y = guarded({frames, 3});
    const GuardedTensor arena = guarded({voice_arena_bytes() / sizeof(float)});
    const GuardedTensor state = guarded({voice_state_bytes() / sizeof(float)});
    write(input.view(), turned(x, 2));
    write(knob.view(), gain);
    const auto process = [&](Index first, Index count) {
        return voice_process(arena.view().data, state.view().data, count, input.view().data + 2 * first,
                             knob.view().data, y.view().data + 3 * first);
    };
    write(state.view(), Array{{VOICE_STATE_BYTES / sizeof(float)}});
    REQUIRE(process(0, frames) == 0);
    CHECK(count_wrong(y, wanted) == 0);
    const Array whole = read(y.view());

    write(state.view(), Array{{VOICE_STATE_BYTES / sizeof(float)}});
    write(y.view(), Array{whole.shape});
    for (Index done = 0, count = 0; done < frames; done += count) {
        count = std::min(2 * weights.random.between(0, 9), frames - done);
        REQUIRE(process(done, count) == 0);
    }
    CHECK(read(y.view()).values == whole.values);
    CHECK(process(0, 3) == 3);
    CHECK(voice_process(arena.view().data, nullptr, 2, input.view().data, knob.view().data, y.view().data) == 1);
}

TEST_CASE("generated code rounds to float16") {
    alignas(64) std::byte arena[HALVES_ARENA_BYTES + 1];
    const std::array<float, 2> x{2049, 0.1F};
    std::array<float, 2> y{};
    CHECK(halves_predict(arena, x.data(), y.data()) == 0);
    CHECK(y == std::array<float, 2>{2048, 0x1.998p-4F});
}

TEST_CASE("a model with hostile names runs, and reports bad pointers and indices") {
    alignas(64) std::byte arena[HOSTILE_ARENA_BYTES + 1];
    std::array<std::int64_t, 2> indices{2, -3};
    std::array<float, HOSTILE_OUTPUT_0_SIZE> y{};
    CHECK(hostile_predict(arena, indices.data(), y.data()) == 0);
    CHECK(y == std::array<float, 4>{10, 12, 2, 4});

    CHECK(hostile_predict(arena + 1, indices.data(), y.data()) == 1);
    CHECK(hostile_predict(arena, nullptr, y.data()) == 1);
    indices[1] = 3;
    CHECK(hostile_predict(arena, indices.data(), y.data()) == 2);
}

}  // namespace
}  // namespace zant::test::fused
