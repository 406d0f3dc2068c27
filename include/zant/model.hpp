// A network as a type: shapes, fusion and memory are settled by the compiler. See docs/models.md.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>
#include <type_traits>

#include "fusion/standard.hpp"  // IWYU pragma: export
#include "model/decline.hpp"
#include "model/layers.hpp"  // IWYU pragma: export
#include "model/packing.hpp"

namespace zant::inline ZANT_TARGET {

namespace detail::network {

/// The members of a `Model`.
template <class Vocabulary, class Described>
class SoundModel {
    using Low = Lowered<Scheduled<Vocabulary, Described>>;
    static constexpr Index input_count = Described::network.inputs;
    static constexpr Index output_count = Described::network.outputs;
    static constexpr Index parameter_count = Described::network.parameters.size;

public:
    static constexpr std::array<Shape, input_count> input_shapes =
        shapes_of<input_count>(Described::network, Node::Kind::input);
    static constexpr std::array<Shape, output_count> output_shapes =
        shapes_of<output_count>(Described::network, Node::Kind::output);

    /// The arrays that `pack` takes, in order. Each has a `name()` and a `shape`.
    static constexpr std::array<Parameter, parameter_count> parameters =
        parameters_of<parameter_count>(Described::network);

    /// The operators of each step, after the rules: "Conv2D, Silu".
    static constexpr std::array<std::string_view, Low::size> steps = Low::names;

    static constexpr std::size_t arena_bytes = Low::Steps::arena_bytes;

    /// The memory that a run works in. It keeps nothing between runs; runs at the same time need one each.
    struct Arena {
        alignas(alignment) std::byte bytes[greater(arena_bytes, 1)];
    };

    /// The parameters as the kernels read them.
    struct Weights {
        alignas(alignment) float values[greater(Low::offsets.weight_bytes / float_bytes, 1)];
    };

    /// Takes an array for each of `parameters`. As the value of a constexpr variable, the result is read-only memory.
    template <class... Arrays>
    static constexpr Weights pack(const Arrays&... arrays) {
        Weights weights{};
        pack_into(weights, arrays...);
        return weights;
    }

    /// The same into the caller's storage. Throws `Error` for a container of the wrong size.
    template <class... Arrays>
    static constexpr void pack_into(Weights& weights, const Arrays&... arrays) {
        constexpr Fault fault = check_parameters(parameters, {facts_of<const Arrays>...});
        if constexpr (fault.length > 0) {
            decline<fault>();
        } else {
            std::size_t position = 0;
            [[maybe_unused]] const std::size_t checked[]{0, (check_at(position, arrays), ++position)...};
            if (std::is_constant_evaluated()) {
                pack_copies(weights, arrays...);
            } else {
                pack_in_place(weights, arrays...);
            }
        }
    }

    /// Takes the inputs and then the outputs, dense in ONNX's layout. No output may overlap another tensor.
    template <class... Tensors>
    static void run(const Weights& weights, Arena& arena, Tensors&&... tensors) {
        constexpr Fault fault =
            check_tensors(input_shapes, output_shapes, {facts_of<std::remove_reference_t<Tensors>>...});
        if constexpr (fault.length > 0) {
            decline<fault>();
        } else {
            void* const pointers[]{const_cast<float*>(first_element(tensors))...};
            Low::Steps::run(arena.bytes, weights.values, pointers, pointers + input_count);
        }
    }

private:
    template <class Array>
    static constexpr void check_at([[maybe_unused]] std::size_t position, [[maybe_unused]] const Array& array) {
        if constexpr (facts_of<const Array>.is_resizable) check_size(parameters[position], array);
    }

    template <class... Arrays>
    static constexpr void pack_copies(Weights& weights, const Arrays&... arrays) {
        pack_in_place(weights, in_one_piece(arrays)...);
    }

    template <class... Arrays>
    static constexpr void pack_in_place(Weights& weights, const Arrays&... arrays) {
        const float* const pointers[]{first_element(arrays)..., nullptr};
        Packer<Low>::pack(pointers, weights.values);
    }
};

/// Takes the place of a model with a fault, so that its message is the only error.
struct DeclinedModel {
    static constexpr std::array<Shape, 8> input_shapes{};
    static constexpr std::array<Shape, 8> output_shapes{};
    static constexpr std::array<std::string_view, 0> steps{};
    static constexpr std::size_t arena_bytes = 1;
    struct Arena {};
    struct Weights {};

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
                                        SoundModel<Vocabulary, Description<Flat<Layers...>>>, DeclinedModel>;

/// A short name, which keeps the whole list out of every symbol and message.
struct StandardEntries : std::type_identity<Standard> {};

}  // namespace detail::network

/// `Model`, with the operators and rules of another vocabulary.
template <class Vocabulary, class... Layers>
struct ModelWith : detail::network::CheckedModel<std::type_identity<Vocabulary>, Layers...> {};

/// The shapes of the inputs, and then the layers. An anchor and the elementwise operators after it run as one kernel.
template <class... Layers>
struct Model : detail::network::CheckedModel<detail::network::StandardEntries, Layers...> {};

}  // namespace zant::inline ZANT_TARGET
