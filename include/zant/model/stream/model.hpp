// The members of a `Model` whose inputs are streams.
#pragma once

#include "../members.hpp"
#include "steps.hpp"

namespace zant::inline ZANT_TARGET::detail::network {

template <class Vocabulary, class Described>
struct StreamPacking {
    using Steps = StreamSteps<Vocabulary, Described>;
    static constexpr Index weight_floats = Steps::plan.weight_floats;
    static constexpr void pack(const float* const* arrays, float* weights) { Steps::pack(arrays, weights); }
};

template <class Vocabulary, class Described>
class StreamModel : public ModelMembers<Described, StreamPacking<Vocabulary, Described>> {
    using Base = ModelMembers<Described, StreamPacking<Vocabulary, Described>>;
    using Steps = StreamSteps<Vocabulary, Described>;

public:
    static constexpr Index max_frames = Base::input_shapes[0][0];
    static constexpr auto steps = Steps::names;
    static constexpr std::size_t arena_bytes = Steps::plan.arena_bytes;

    /// The memory that a run works in. It keeps nothing between runs; runs at the same time need one each.
    struct Arena {
        alignas(alignment) std::byte bytes[arena_bytes];
    };

    /// What one signal has left behind. It starts as zeros, and a copy goes on as the original would.
    class State {
    public:
        constexpr void reset() {
            for (float& value : values_) value = 0;
            for (Index& end : ring_ends_) end = 0;
        }

    private:
        friend StreamModel;
        alignas(alignment) float values_[greater(Steps::plan.state_floats, 1)]{};
        Index ring_ends_[greater(Steps::plan.rings, 1)]{};
    };

    /// Takes the inputs and then the outputs, each `frames` x channels. More than `max_frames` go in several blocks.
    template <class... Tensors>
    static void run(const typename Base::Weights& weights, Arena& arena, State& state, Index frames,
                    Tensors&&... tensors) {
        constexpr Fault fault = check_tensors<Base>({of_any_size(facts_of<std::remove_reference_t<Tensors>>)...});
        if constexpr (fault.length > 0) {
            decline<fault>();
        } else {
            float* pointers[]{const_cast<float*>(first_element(tensors))...};
            run_blocks(weights, arena, state, frames, pointers);
        }
    }

private:
    static constexpr ArrayFacts of_any_size(ArrayFacts facts) {
        facts.size = unknown_size;
        return facts;
    }

    ZANT_NOINLINE static void run_blocks(const typename Base::Weights& weights, Arena& arena, State& state,
                                         Index frames, float** tensors) {
        while (frames > 0) {
            Steps::run({lesser(frames, max_frames), weights.values, reinterpret_cast<float*>(arena.bytes),
                        state.values_, state.ring_ends_, tensors});
            frames -= max_frames;
            if (frames <= 0) break;
            float** tensor = tensors;
            for (const Shape& shape : Base::input_shapes) *tensor++ += shape.product();
            for (const Shape& shape : Base::output_shapes) *tensor++ += shape.product();
        }
    }
};

template <class Vocabulary, Index Frames, Index Channels, class... Entries>
struct ModelKind<Vocabulary, List<Stream<Frames, Channels>, Entries...>> {
    using Described = StreamDescription<Stream<Frames, Channels>, Entries...>;
    using Members = StreamModel<Vocabulary, Described>;
};

}  // namespace zant::inline ZANT_TARGET::detail::network
