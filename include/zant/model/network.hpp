// A `Model` as a constant graph, which the compiler builds from the layers' types and then plans.
//
//     describe.hpp         turns the layers into a `Network`: nodes with shapes, and the parameters that they learn
//     fused_stage.hpp      groups the nodes into stages, and applies the rules to each
//     schedule.hpp         lowers each stage to a kernel, and decides where its tensors lie
//     constant_steps.hpp   makes each step a constant (step.hpp), and packs the weights
//
// Nodes stand in the order of the layers, so a node reads only earlier ones.
#pragma once

#include <cstdint>
#include <string_view>

#include "../core/message.hpp"
#include "../fusion/links.hpp"
#include "../ops/quantize.hpp"

namespace zant::inline ZANT_TARGET::detail::network {

/// A reference to a `FixedVector` of any capacity. Code that appends through it is compiled once for all models.
template <class T>
struct Appender {
    T* items;
    Index* count;

    [[nodiscard]] constexpr Index size() const { return *count; }
    constexpr T& operator[](Index position) const { return items[position]; }

    /// Returns the item's position.
    constexpr Index push(const T& item) {
        items[*count] = item;
        return (*count)++;
    }
};

/// A vector with a fixed capacity. Unlike a std::vector, it can be the value of a constexpr variable.
template <class T, Index Capacity>
struct FixedVector {
    T items[Capacity]{};
    Index size = 0;

    constexpr const T& operator[](Index position) const { return items[position]; }
    constexpr Appender<T> appender() { return {items, &size}; }
};

/// One value of the network, and the operation that gives it. In its `Operand`s, a `result` is the number of a node,
/// and an `argument` is the number of a learned parameter.
struct Node {
    enum class Kind : std::uint8_t {
        input,
        anchor,
        elementwise,
        reshape,
        transpose,
        /// The end of one branch of a Concat.
        concat_input,
        concat,
        output,
        /// Another node does its work: it is part of an attention, or a DequantizeLinear that no one reads any more.
        absorbed
    };
    Kind kind = Kind::input;
    /// Its operator and its operands.
    Link link{};
    Shape shape{};
    /// What an anchor reads besides the operands of its link. For attention, these are the keys and the mask.
    Operand weights{};
    Operand bias{};
    /// The rest of an attention anchor's operands.
    struct {
        Operand values{};
        float scale = 1;
    } attention{};
    ElementType type = ElementType::float32;
    /// The attributes of a DequantizeLinear node. An anchor that `reads_integers` has those of the one that it skips.
    DequantizeLinear dequantize{};
    /// Whether this anchor reads the bytes that a DequantizeLinear would have converted for it.
    bool reads_integers = false;
    /// Whether some anchor skips this DequantizeLinear in that way.
    bool is_bypassed = false;
    /// Whether this anchor's kernel stores floats that its tail then updates, so that its stage cannot end in integers.
    bool tail_runs_in_place = false;
    /// False after a `NoWinograd`.
    bool winograd = true;
    /// A transpose's order of axes.
    Dims permutation{};
    /// For an input or an output, its number. For a `concat_input`, where it starts along the concat's axis. For a
    /// concat, the first node of its first branch.
    Index position = 0;
    /// For a `concat_input`, the concat's node.
    Index concat = -1;
    /// The axis of a concat or of a Softmax.
    Index axis = 0;

    /// The entry that it was made from.
    Index entry = 0;
    /// How many times other nodes read it, and the last node that does.
    Index readers = 0;
    Index last_reader = -1;
    /// A reader that only moves data: an output, a `concat_input`, a reshape or a transpose. It needs no copy if this
    /// value is computed in the right place (memory/placement.hpp).
    Index destination = -1;

    /// The node of its first operand.
    [[nodiscard]] constexpr Index source() const { return link.operands[0].index; }
    [[nodiscard]] constexpr bool computes() const { return kind == Kind::anchor || kind == Kind::elementwise; }
};

/// A learned parameter: an array of weights, biases or scales that the user supplies.
struct Learned {
    /// Which other shapes `load_weights` accepts for it. A `matrix` (K x N) or a `transposed_matrix` (N x K) may be
    /// stored the other way round, and a `broadcast` parameter with other axes of size 1. `scales` belong to int8
    /// weights.
    enum class Form : std::uint8_t { exact, matrix, transposed_matrix, broadcast, scales };
    Shape shape{};
    Form form = Form::exact;
    bool is_bias = false;
    /// The entry of the layer that learns it.
    Index entry = 0;
    ElementType type = ElementType::float32;
};

/// One item of the flattened list of layers: an operator, or a marker such as the start of a Residual.
struct Entry {
    std::string_view name{};
    std::string_view type{};
    /// The entry that opens the innermost `Scope` around it, or -1.
    Index scope = -1;
    /// The node that a `Keep` names, or that a fork hands to its branches. A *fork* opens a Residual or a Concat.
    Index value = -1;
    /// For a fork: the fork around it, and the first node inside it.
    Index outer_fork = -1;
    Index first_node = 0;
};

/// The shape of a node's operand. A constant or absent operand is a scalar.
constexpr Shape operand_shape(const Operand& operand, const Node* nodes, const Learned* parameters) {
    if (operand.is(Operand::Kind::result)) return nodes[operand.index].shape;
    return operand.is(Operand::Kind::argument) ? parameters[operand.index].shape : Shape{};
}

template <Index Entries>
struct Network {
    FixedVector<Node, Entries + 1> nodes;
    FixedVector<Learned, 3 * Entries + 1> parameters;
    FixedVector<Entry, Entries + 1> entries;
    Index inputs = 0;
    Index outputs = 0;
    Fault fault;
};

/// Appends the name of an entry after those of its scopes: "block.conv1".
constexpr void append_name(Fault& text, const Entry* entries, Index entry) {
    if (entries[entry].scope >= 0) {
        append_name(text, entries, entries[entry].scope);
        text.append(".");
    }
    text.append(entries[entry].name);
}

/// Puts the place of a fault before its cause: `layer "conv1" (Conv2D): ...`, or for an entry without a name, `the
/// Softmax after "fc": ...`.
constexpr Fault fault_in_layer(const Entry* entries, Index entry, const Fault& cause) {
    const auto is_layer = [&](Index i) { return !entries[i].name.empty() && !entries[i].type.empty(); };
    Index named = entry;
    while (named >= 0 && !is_layer(named)) --named;
    const std::string_view type = entries[entry].type;
    Fault name;
    if (named >= 0) append_name(name, entries, named);
    Fault result;
    if (named == entry) {
        result.report("layer \"", name.text, "\" (", type, "): ", cause.text);
    } else if (named >= 0) {
        result.report("the ", type, " after \"", name.text, "\": ", cause.text);
    } else {
        result.report("the ", type, ": ", cause.text);
    }
    return result;
}

}  // namespace zant::inline ZANT_TARGET::detail::network
