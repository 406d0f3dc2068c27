// What every kind of `Model` has: its shapes, its parameters, and their packing.
#pragma once

#include <array>
#include <cstddef>
#include <type_traits>

#include "decline.hpp"
#include "user_arrays.hpp"

namespace zant::inline ZANT_TARGET::detail::network {

/// `Planned` has the `names` of the steps, `arena_bytes`, `weight_floats` and `pack(arrays, weights)`.
template <class Described, class Planned>
class ModelMembers {
    static constexpr const auto& network = Described::network;

public:
    static constexpr auto input_shapes = ports_of<network.inputs>(network, Node::Kind::input, &Node::shape);
    static constexpr auto output_shapes = ports_of<network.outputs>(network, Node::Kind::output, &Node::shape);
    static constexpr auto input_types = ports_of<network.inputs>(network, Node::Kind::input, &Node::type);
    static constexpr auto output_types = ports_of<network.outputs>(network, Node::Kind::output, &Node::type);

    /// The operators of each step, after the rules: "Conv2D, Silu".
    static constexpr auto steps = Planned::names;

    static constexpr std::size_t arena_bytes = Planned::arena_bytes;

    /// The memory that a run works in. It keeps nothing between runs; runs at the same time need one each.
    struct Arena {
        alignas(alignment) std::byte bytes[greater(arena_bytes, 1)];
    };

    /// The arrays that `pack` takes, in order. Each has a `name()`, a `shape` and a `type`.
    static constexpr auto parameters = parameters_of<network.parameters.size>(network);

    /// The parameters as the kernels read them.
    struct Weights {
        alignas(alignment) float values[greater(Planned::weight_floats, 1)];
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
            [[maybe_unused]] const std::size_t checked[]{0, (check_size(parameters[position], arrays), ++position)...};
            if (std::is_constant_evaluated()) {
                pack_copies(weights, arrays...);
            } else {
                pack_in_place(weights, arrays...);
            }
        }
    }

private:
    /// A function of its own, so that the copies take no stack in a call at run time.
    template <class... Arrays>
    static constexpr void pack_copies(Weights& weights, const Arrays&... arrays) {
        pack_in_place(weights, flattened(arrays)...);
    }

    template <class... Arrays>
    static constexpr void pack_in_place(Weights& weights, const Arrays&... arrays) {
        const float* const pointers[]{as_parameter(first_element(arrays))..., nullptr};
        Planned::pack(pointers, weights.values);
        if constexpr (requires { Planned::pack_bytes; }) {
            const std::int8_t* const bytes[]{as_byte_parameter(first_element(arrays))..., nullptr};
            Planned::pack_bytes(pointers, bytes, weights.values);
        }
    }
};

/// The class with all the members of a model whose first entry is `First`. A model of streams has one of its own.
template <class Vocabulary, class Described, class First = typename Described::First>
class ModelClass;

}  // namespace zant::inline ZANT_TARGET::detail::network
