// The members of a `Model` whose inputs are streams.
#pragma once

#include "../members.hpp"
#include "stream_steps.hpp"

namespace zant::inline ZANT_TARGET::detail::network {

template <class Vocabulary, class Described, Index Frames, Index Channels>
class ModelClass<Vocabulary, Described, Stream<Frames, Channels>>
    : public ModelMembers<Described, StreamSteps<Vocabulary, Described>> {
    using Steps = StreamSteps<Vocabulary, Described>;
    using Base = ModelMembers<Described, Steps>;

public:
    static constexpr Index max_frames = Frames;

    /// What the model remembers of one signal between runs. It starts as zeros, and can be copied to branch the signal.
    class State {
    public:
        constexpr void reset() {
            for (float& value : values_) value = 0;
            for (std::int32_t& end : ring_ends_) end = 0;
        }

    private:
        friend ModelClass;
        alignas(alignment) float values_[greater(Steps::plan.state_floats, 1)]{};
        std::int32_t ring_ends_[greater(Steps::plan.rings, 1)]{};
    };

    /// Takes the inputs and then the outputs, each `frames` x channels. More than `max_frames` go in several blocks.
    template <class... Tensors>
    static void run(const typename Base::Weights& weights, typename Base::Arena& arena, State& state, Index frames,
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

    ZANT_NOINLINE static void run_blocks(const typename Base::Weights& weights, typename Base::Arena& arena,
                                         State& state, Index frames, float** tensors) {
        while (frames > 0) {
            Steps::run({lesser(frames, max_frames), 0, weights.values, reinterpret_cast<float*>(arena.bytes),
                        state.values_, state.ring_ends_, tensors});
            frames -= max_frames;
            if (frames <= 0) break;
            float** tensor = tensors;
            for (const Shape& shape : Base::input_shapes) *tensor++ += shape.product();
            for (const Shape& shape : Base::output_shapes) *tensor++ += shape.product();
        }
    }
};

}  // namespace zant::inline ZANT_TARGET::detail::network
