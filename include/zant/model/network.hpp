// A model's layers as values: a graph whose nodes have shapes.
#pragma once

#include <cstdint>
#include <string_view>

#include "../core/message.hpp"
#include "../fusion/links.hpp"
#include "../ops/quantize.hpp"

namespace zant::inline ZANT_TARGET::detail::network {

/// Grows a `Bounded` without knowing its capacity, so that the code that does is compiled once for all models.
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

/// A vector that can outlive a constant evaluation.
template <class T, Index Capacity>
struct Bounded {
    T items[Capacity]{};
    Index size = 0;

    constexpr const T& operator[](Index position) const { return items[position]; }
    constexpr Appender<T> appender() { return {items, &size}; }
};

/// A value, and how it comes about. Among its operands, a result is a node and an argument is a parameter.
struct Node {
    enum class Kind : std::uint8_t { input, anchor, elementwise, reshape, transpose, piece, concat, output, absorbed };
    Kind kind = Kind::input;
    Link link{};
    Shape shape{};
    /// What a convolution or a product takes besides the operands of its link.
    Operand weights{};
    Operand bias{};
    /// Of attention, whose keys and mask are the two above.
    struct {
        Operand values{};
        float scale = 1;
    } attention{};
    ElementType type = ElementType::float32;
    /// Of a DequantizeLinear, and of an anchor that reads the bytes behind one. That one is then bypassed.
    DequantizeLinear dequantize{};
    bool reads_integers = false;
    bool is_bypassed = false;
    /// Whether its tail runs in place, over floats.
    bool leaves_floats = false;
    bool winograd = true;
    Dims permutation{};
    /// Which input or output; where a piece starts; or a concat's first piece.
    Index position = 0;
    /// A piece's concat; and the axis of a concat, or the first that an anchor works along.
    Index whole = -1;
    Index axis = 0;

    /// Its place in the flat list of layers.
    Index entry = 0;
    Index readers = 0;
    Index last_reader = -1;
    /// A reader that computes nothing, and costs nothing if this value is put in the right place.
    Index destination = -1;

    [[nodiscard]] constexpr Index source() const { return link.operands[0].index; }
    [[nodiscard]] constexpr bool computes() const { return kind == Kind::anchor || kind == Kind::elementwise; }
};

/// An array that the user supplies.
struct Learned {
    enum class Form : std::uint8_t { exact, matrix, transposed_matrix, broadcast, scales };
    Shape shape{};
    Form form = Form::exact;
    bool is_bias = false;
    Index entry = 0;
    ElementType type = ElementType::float32;
};

/// One of the flat list of layers.
struct Entry {
    std::string_view name{};
    std::string_view type{};
    /// The entry that opens the scope around it.
    Index scope = -1;
    /// The node that it keeps under its name, or that it forks.
    Index value = -1;
    /// Of a fork: the one around it, and the first node within it.
    Index outer_fork = -1;
    Index first_node = 0;
};

/// A constant is a scalar.
constexpr Shape operand_shape(const Operand& operand, const Node* nodes, const Learned* parameters) {
    if (operand.is(Operand::Kind::result)) return nodes[operand.index].shape;
    return operand.is(Operand::Kind::argument) ? parameters[operand.index].shape : Shape{};
}

template <Index Entries>
struct Network {
    Bounded<Node, Entries + 1> nodes;
    Bounded<Learned, 3 * Entries + 1> parameters;
    Bounded<Entry, Entries + 1> entries;
    Index inputs = 0;
    Index outputs = 0;
    Fault fault;

    [[nodiscard]] constexpr Shape shape(const Operand& operand) const {
        return operand_shape(operand, nodes.items, parameters.items);
    }
};

constexpr void append_name(Fault& text, const Entry* entries, Index entry) {
    if (entries[entry].scope >= 0) {
        append_name(text, entries, entries[entry].scope);
        text.append(".");
    }
    text.append(entries[entry].name);
}

/// `cause` after `layer "conv1" (Conv2D)` or `the Softmax after "fc"`.
constexpr Fault blame(const Entry* entries, Index entry, const Fault& cause) {
    const auto is_layer = [&](Index i) { return !entries[i].name.empty() && !entries[i].type.empty(); };
    Index named = entry;
    while (named >= 0 && !is_layer(named)) --named;
    Fault text;
    if (named == entry) {
        text.report("layer \"");
    } else {
        text.report("the ", entries[entry].type, named < 0 ? "" : " after \"");
    }
    if (named >= 0) {
        append_name(text, entries, named);
        text.append("\"");
    }
    Fault result;
    if (named == entry) result.report(text.text, " (", entries[entry].type, "): ", cause.text);
    result.report(text.text, ": ", cause.text);
    return result;
}

}  // namespace zant::inline ZANT_TARGET::detail::network
