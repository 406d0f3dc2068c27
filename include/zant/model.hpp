// A network as a type: shapes, fusion and memory are settled by the compiler. See docs/models.md.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>
#include <type_traits>

#include "fusion/standard.hpp"  // IWYU pragma: export
#include "model/constant_steps.hpp"
#include "model/layers.hpp"  // IWYU pragma: export
#include "model/members.hpp"

namespace zant::inline ZANT_TARGET {

namespace detail::network {

/// The members of a `Model` of fixed shapes.
template <class Vocabulary, class Described, class First>
class ModelClass : public ModelMembers<Described, ConstantSteps<typename Planning<Vocabulary, Described>::Type>> {
    using Planned = ConstantSteps<typename Planning<Vocabulary, Described>::Type>;
    using Base = ModelMembers<Described, Planned>;

public:
    /// For zant's own tests.
    friend constexpr Planned constant_steps(const ModelClass& /*model*/) { return {}; }

    /// Takes the inputs and then the outputs, dense in ONNX's layout. No output may overlap another tensor.
    template <class... Tensors>
    static void run(const typename Base::Weights& weights, typename Base::Arena& arena, Tensors&&... tensors) {
        constexpr Fault fault = check_tensors<Base>({facts_of<std::remove_reference_t<Tensors>>...});
        if constexpr (fault.length > 0) {
            decline<fault>();
        } else {
            void* const pointers[]{const_cast<void*>(static_cast<const void*>(first_element(tensors)))...};
            Planned::Steps::run(arena.bytes, weights.values, pointers, pointers + Base::input_shapes.size());
        }
    }
};

/// Takes the place of a model with a fault, so that its message is the only error.
struct DeclinedModel {
    static constexpr std::array<Shape, 8> input_shapes{};
    static constexpr std::array<Shape, 8> output_shapes{};
    static constexpr std::array<std::string_view, 0> steps{};
    static constexpr std::size_t arena_bytes = 1;
    static constexpr Index max_frames = 1;
    struct Arena {};
    struct Weights {};
    struct State {
        void reset() {}
    };

    static constexpr Weights pack(const auto&... /*arrays*/) { return {}; }
    static constexpr void pack_into(const auto&... /*arguments*/) {}
    static void run(const auto&... /*arguments*/) {}
};

template <class Described>
consteval bool check_model() {
    if constexpr (Described::network.fault.length > 0) decline<Described::network.fault>();
    return !Described::network.fault;
}

template <class Vocabulary, class... Layers>
using CheckedModel = std::conditional_t<check_model<Description<Flat<Layers...>>>(),
                                        ModelClass<Vocabulary, Description<Flat<Layers...>>>, DeclinedModel>;

/// Stands for the `Standard` vocabulary, whose long list of types would otherwise be part of every symbol and message.
struct StandardEntries : std::type_identity<Standard> {};

}  // namespace detail::network

/// `Model`, with the operators and rules of another vocabulary.
template <class Vocabulary, class... Layers>
struct ModelWith : detail::network::CheckedModel<std::type_identity<Vocabulary>, Layers...> {};

/// The shapes of the inputs, and then the layers. An anchor and the elementwise operators after it run as one kernel.
template <class... Layers>
struct Model : detail::network::CheckedModel<detail::network::StandardEntries, Layers...> {};

}  // namespace zant::inline ZANT_TARGET
