// The arrays that a user passes to a model's `pack` and `run`: which are expected, and the checks of their types and
// sizes.
#pragma once

#include <array>
#include <iterator>
#include <span>
#include <string_view>
#include <type_traits>

#include "network.hpp"

namespace zant::inline ZANT_TARGET::detail::network {

/// An array that a model learns: "conv1.weight", and its shape in ONNX's layout.
struct Parameter {
    Shape shape{};
    Learned::Form form = Learned::Form::exact;
    /// Its place among the parameters of its layer.
    Index position = 0;
    Fault text{};
    ElementType type = ElementType::float32;

    [[nodiscard]] constexpr std::string_view name() const { return text.text; }
    [[nodiscard]] constexpr std::string_view layer() const { return name().substr(0, name().rfind('.')); }
};

template <Index Count, Index Entries>
constexpr std::array<Parameter, Count> parameters_of(const Network<Entries>& network) {
    std::array<Parameter, Count> parameters{};
    for (Index i = 0; i < Count; ++i) {
        const Learned& learned = network.parameters[i];
        parameters[i] = {
            learned.shape, learned.form,
            i > 0 && network.parameters[i - 1].entry == learned.entry ? parameters[i - 1].position + 1 : 0};
        append_name(parameters[i].text, network.entries.items, learned.entry);
        const char* const second = learned.form == Learned::Form::scales ? ".scale" : ".recurrence";
        parameters[i].text.append(learned.is_bias ? ".bias" : (parameters[i].position == 0 ? ".weight" : second));
        parameters[i].type = learned.type;
    }
    return parameters;
}

/// The shape or the type of each of the network's inputs, or of each of its outputs.
template <Index Count, Index Entries, class T>
constexpr std::array<T, Count> ports_of(const Network<Entries>& network, Node::Kind kind, T Node::* property) {
    std::array<T, Count> result{};
    for (Index i = 0; i < network.nodes.size; ++i) {
        if (network.nodes[i].kind == kind) result[network.nodes[i].position] = network.nodes[i].*property;
    }
    return result;
}

inline constexpr Index unknown_size = -1;

/// How many elements an array's type says that it has.
template <class Array>
consteval Index static_size() {
    if constexpr (std::is_bounded_array_v<Array>) {
        return sizeof(Array) / sizeof(std::remove_all_extents_t<Array>);
    } else if constexpr (requires { std::tuple_size<Array>::value; }) {
        return std::tuple_size_v<Array>;
    } else if constexpr (requires { requires Array::extent != std::dynamic_extent; }) {
        return Array::extent;
    } else {
        return unknown_size;
    }
}

/// The first element of a container, of what a pointer points to, or of an array of any rank.
template <class Array>
constexpr auto* first_element(Array& array) {
    if constexpr (std::rank_v<Array> > 1) {
        return reinterpret_cast<std::remove_all_extents_t<Array>*>(array);
    } else if constexpr (std::is_pointer_v<std::decay_t<Array>>) {
        return +array;
    } else if constexpr (requires { std::data(array); }) {
        return std::data(array);
    } else {
        return static_cast<void*>(nullptr);
    }
}

/// What the type of an argument says about the array.
struct ArrayFacts {
    Index size = unknown_size;
    /// 0 if the elements have no type that a model takes.
    ElementType type{};
    bool is_writable = false;
    bool is_resizable = false;
};

template <class Array>
inline constexpr ArrayFacts facts_of = [] {
    using Element = std::remove_pointer_t<decltype(first_element(std::declval<Array&>()))>;
    ElementType type{};
    if constexpr (std::is_same_v<const Element, const float> || QuantizedElement<Element>)
        type = element_type_of<std::remove_const_t<Element>>();
    constexpr Index size = static_size<std::remove_const_t<Array>>();
    return ArrayFacts{size, type, !std::is_const_v<Element>, size == unknown_size && std::is_class_v<Array>};
}();

constexpr void check_array(std::string_view name, const Shape& shape, ElementType type, const ArrayFacts& array,
                           Fault& fault) {
    const bool is_real = type == ElementType::float32;
    if (array.type != type)
        fault.report(name, " must be an array of ", is_real ? "float" : name_of(type), ", or a pointer to one");
    if (array.size != unknown_size && array.size != shape.product()) {
        fault.report(name, " is ", shape, ", which is ", shape.product(), is_real ? " floats" : " integers",
                     ", but its array has ", array.size);
    }
}

constexpr Fault check_parameters(std::span<const Parameter> parameters, std::initializer_list<ArrayFacts> arrays) {
    Fault fault;
    if (arrays.size() != parameters.size()) {
        fault.report("the model has ", parameters.size(), " parameters, but ", arrays.size(), " arrays are given");
    }
    for (std::size_t i = 0; i < arrays.size() && !fault; ++i) {
        check_array(parameters[i].name(), parameters[i].shape, parameters[i].type, arrays.begin()[i], fault);
    }
    return fault;
}

template <class Members>
constexpr Fault check_tensors(std::initializer_list<ArrayFacts> arrays) {
    const std::span<const Shape> inputs = Members::input_shapes;
    const std::span<const Shape> outputs = Members::output_shapes;
    Fault fault;
    if (arrays.size() != inputs.size() + outputs.size()) {
        fault.report("run takes ", inputs.size(), " inputs and ", outputs.size(), " outputs, but ", arrays.size(),
                     " tensors are given");
    }
    for (std::size_t i = 0; i < arrays.size() && !fault; ++i) {
        const ArrayFacts& array = arrays.begin()[i];
        const bool is_input = i < inputs.size();
        const std::size_t port = is_input ? i : i - inputs.size();
        Fault name;
        name.report(is_input ? "input " : "output ", port);
        check_array(name.text, (is_input ? inputs : outputs)[port],
                    is_input ? Members::input_types[port] : Members::output_types[port], array, fault);
        if (!is_input && !array.is_writable) fault.report(name.text, " must not be const");
        if (array.is_resizable) fault.report("run cannot check the size of ", name.text, ": pass its data()");
    }
    return fault;
}

/// Checks the size of a container whose type does not give it.
template <class Array>
constexpr void check_size([[maybe_unused]] const Parameter& parameter, [[maybe_unused]] const Array& array) {
    if constexpr (facts_of<const Array>.is_resizable) {
        Fault fault;
        check_array(parameter.name(), parameter.shape, parameter.type, {std::ssize(array), parameter.type}, fault);
        fault.raise_if_any();
    }
}

/// Copies an array of several dimensions into a flat one, since a constant evaluation cannot step a pointer across
/// rows.
template <class Array>
    requires(std::rank_v<Array> > 1)
constexpr auto flattened(const Array& array) {
    std::array<std::remove_cv_t<std::remove_all_extents_t<Array>>, static_size<Array>()> result{};
    auto* next = result.data();
    const auto append = [&](const auto& self, const auto& rows) -> void {
        if constexpr (std::is_array_v<std::remove_reference_t<decltype(rows)>>) {
            for (const auto& row : rows) self(self, row);
        } else {
            *next++ = rows;
        }
    };
    append(append, array);
    return result;
}

template <class Array>
constexpr const auto* flattened(const Array& array) {
    return first_element(array);
}

/// `pack` passes all parameters as one list of float pointers. The kernel that takes int8 weights casts them back.
constexpr const float* as_parameter(const float* floats) { return floats; }
constexpr const float* as_parameter(const std::int8_t* bytes) {
    return std::is_constant_evaluated() ? nullptr : reinterpret_cast<const float*>(bytes);
}

/// The compiler cannot cast pointers, so the kernels that pack at compile time get a second list.
constexpr const std::int8_t* as_byte_parameter(const float* /*floats*/) { return nullptr; }
constexpr const std::int8_t* as_byte_parameter(const std::int8_t* bytes) { return bytes; }

}  // namespace zant::inline ZANT_TARGET::detail::network
