// What every kind of `Model` has: its shapes, its parameters, and their packing.
#pragma once

#include <array>
#include <cstddef>
#include <type_traits>

#include "decline.hpp"
#include "packing.hpp"

namespace zant::inline ZANT_TARGET::detail::network {

/// `Packing` has `weight_floats` and `pack(arrays, weights)`.
template <class Described, class Packing>
class ModelMembers {
    static constexpr Index input_count = Described::network.inputs;
    static constexpr Index output_count = Described::network.outputs;
    static constexpr Index parameter_count = Described::network.parameters.size;

public:
    static constexpr std::array<Shape, input_count> input_shapes =
        shapes_of<input_count>(Described::network, Node::Kind::input);
    static constexpr std::array<Shape, output_count> output_shapes =
        shapes_of<output_count>(Described::network, Node::Kind::output);

    static constexpr std::array<ElementType, input_count> input_types =
        types_of<input_count>(Described::network, Node::Kind::input);
    static constexpr std::array<ElementType, output_count> output_types =
        types_of<output_count>(Described::network, Node::Kind::output);

    /// The arrays that `pack` takes, in order. Each has a `name()`, a `shape` and a `type`.
    static constexpr std::array<Parameter, parameter_count> parameters =
        parameters_of<parameter_count>(Described::network);

    /// The parameters as the kernels read them.
    struct Weights {
        alignas(alignment) float values[greater(Packing::weight_floats, 1)];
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
        const float* const pointers[]{as_parameter(first_element(arrays))..., nullptr};
        Packing::pack(pointers, weights.values);
    }
};

/// The `Described` network and the `Members` of a model with these entries.
template <class Vocabulary, class Entries>
struct ModelKind;

}  // namespace zant::inline ZANT_TARGET::detail::network
