// The --shape and --max options of a command, and the input shapes that follow from them. cmake/compiler.cpp uses this
// too.
#pragma once

#include <algorithm>
#include <charconv>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>
#include <zant/graph/fail.hpp>
#include <zant/graph/input_check.hpp>

namespace cli {

using zant::Index;
using zant::Port;
using zant::Shape;
using zant::detail::fail;
using zant::detail::in_quotes;
using zant::detail::text;

/// Finds a model's inputs by name.
class InputNames {
public:
    ZANT_COLD explicit InputNames(std::span<const Port> inputs) : inputs_{inputs} {
        for (Index i = 0; i < std::ssize(inputs); ++i) positions_.emplace(inputs[i].name, i);
    }

    /// The input's position, or -1.
    [[nodiscard]] ZANT_COLD Index find(std::string_view name) const {
        const auto found = positions_.find(name);
        return found == positions_.end() ? -1 : found->second;
    }

    /// For an error message.
    [[nodiscard]] ZANT_COLD std::string listed() const {
        std::string names;
        for (const Port& port : inputs_) {
            if (!port.has_default) names += text(names.empty() ? "" : ", ", in_quotes(port.name));
        }
        return names.empty() ? "the model has no inputs" : "the model's inputs are " + names;
    }

private:
    std::span<const Port> inputs_;
    std::map<std::string_view, Index> positions_;
};

using Maxima = std::vector<std::pair<std::string, Index>>;

/// Each option is `SIZE=128`.
ZANT_COLD inline Maxima parse_maxima(std::span<const std::string> options) {
    Maxima maxima;
    for (const std::string& option : options) {
        const std::size_t sign = option.rfind('=');
        const char* const end = option.data() + option.size();
        Index most = -1;
        if (sign == std::string::npos || std::from_chars(option.data() + sign + 1, end, most).ptr != end || most < 0)
            fail("--max ", in_quotes(option), " must be the name of a size, =, and a whole number");
        maxima.emplace_back(option.substr(0, sign), most);
    }
    return maxima;
}

/// Each option is `INPUT=1x3x224x224` for one input, or `SIZE=32` for every axis that the file calls SIZE.
class ShapeOptions {
public:
    ZANT_COLD ShapeOptions(std::span<const Port> inputs, std::span<const std::string> options)
        : inputs_{inputs}, names_{inputs}, shapes_(inputs.size()) {
        for (const Port& port : inputs) symbols_.insert(port.symbols.begin(), port.symbols.end());
        symbols_.erase("");
        for (const std::string& option : options) add(option);
        for (Index i = 0; i < std::ssize(inputs); ++i) {
            if (shapes_[i]) check(i, *shapes_[i], "another --shape gives");
        }
    }

    /// Declines a shape of input `position` that contradicts the options. `source` says where it comes from.
    ZANT_COLD void check(Index position, const Shape& shape, const char* source) const {
        const Port& port = inputs_[position];
        if (shapes_[position] && *shapes_[position] != shape)
            fail("--shape gives ", *shapes_[position], " for input ", in_quotes(port.name), ", but ", source, " ",
                 shape);
        for (Index axis = 0; axis < shape.size() && shape.size() == std::ssize(port.symbols); ++axis) {
            const Index size = named_size(port, axis);
            if (size < 0 || size == shape[axis]) continue;
            fail("--shape gives ", size, " for the size ", in_quotes(port.symbols[axis]), ", but for input ",
                 in_quotes(port.name), ", which is ", zant::detail::declared_shape(port), ", ", source, " ", shape);
        }
    }

    /// The shape of each input with -1 for the sizes that the options leave open, and none where they say nothing of
    /// it.
    [[nodiscard]] ZANT_COLD std::vector<std::optional<Shape>> partly_open() const {
        std::vector<std::optional<Shape>> shapes = shapes_;
        for (Index i = 0; i < std::ssize(inputs_); ++i) {
            if (shapes[i] || inputs_[i].has_default || !inputs_[i].shape) continue;
            Shape& shape = shapes[i].emplace(*inputs_[i].shape);
            for (Index axis = 0; axis < shape.size(); ++axis) {
                if (shape[axis] < 0) shape[axis] = named_size(inputs_[i], axis);
            }
        }
        return shapes;
    }

    /// The shape of each input, and none where its default stands. An open first axis is taken as a batch of 1, and
    /// `notes` gets a line that says so. A size among `maxima` stays -1. Any other open size is an error.
    ZANT_COLD std::vector<std::optional<Shape>> resolve(std::string& notes, const Maxima& maxima = {}) const {
        for (const auto& [name, most] : maxima) {
            if (!symbols_.contains(name)) fail("--max names ", in_quotes(name), ", which is no size; ", listed());
        }
        std::vector<std::optional<Shape>> shapes = shapes_;
        std::vector<Index> open;
        for (Index i = 0; i < std::ssize(inputs_); ++i) {
            const Port& port = inputs_[i];
            if (shapes[i] || port.has_default) continue;
            Shape& shape = shapes[i].emplace(port.shape.value_or(Shape{}));
            // The shape with each bounded size at its maximum.
            Shape largest = shape;
            for (Index axis = 0; axis < shape.size(); ++axis) {
                if (shape[axis] < 0) shape[axis] = largest[axis] = named_size(port, axis);
                for (const auto& [name, most] : maxima) {
                    if (shape[axis] < 0 && name == symbol_of(port, axis)) largest[axis] = most;
                }
            }
            if (!shape.empty() && largest[0] < 0) {
                shape[0] = largest[0] = 1;
                notes += text("zant: taking input ", in_quotes(port.name), " as ", largest == shape ? "" : "at most ",
                              largest, "; --shape changes that\n");
            }
            if (port.shape && !zant::detail::contains(largest, -1)) continue;
            open.push_back(i);
            shape = largest;
        }
        if (open.empty()) return shapes;

        std::string hint;
        std::set<std::string> hinted;
        for (const Index i : open) {
            for (const std::string& option : options_to_close(inputs_[i], *shapes[i])) {
                if (hinted.insert(option).second) hint += " --shape " + option;
            }
        }
        const Port& first = inputs_[open[0]];
        fail("input ", in_quotes(first.name), " is ", zant::detail::declared_shape(first), "; give the open sizes with",
             hint);
    }

private:
    /// For an error message.
    [[nodiscard]] ZANT_COLD std::string listed() const {
        std::string sizes;
        for (const std::string_view symbol : symbols_)
            sizes += text(sizes.empty() ? ", and its named sizes are " : ", ", in_quotes(symbol));
        return names_.listed() + sizes;
    }

    ZANT_COLD void add(std::string_view option) {
        // A name may hold `=`, and a shape cannot.
        const std::size_t sign = option.rfind('=');
        const std::string_view name = option.substr(0, sign);
        const Index position = names_.find(name);
        const bool names_size = symbols_.contains(name);
        if (sign == std::string_view::npos || (position < 0 && !names_size)) {
            fail("--shape ", in_quotes(option), " must begin with the name of an input or a size, and =; ", listed());
        }
        const Shape shape = parse(option.substr(sign + 1));
        // Where an input and a size have the same name, the input is meant if the shape suits it.
        if (position >= 0 &&
            (!names_size || !inputs_[position].shape || zant::detail::fits(shape, *inputs_[position].shape))) {
            shapes_[position] = shape;
        } else if (shape.size() == 1) {
            sizes_[std::string{name}] = shape[0];
        } else {
            fail("--shape ", in_quotes(option), " must give one number, since ", in_quotes(name), " names a size");
        }
    }

    ZANT_COLD static Shape parse(std::string_view spelled) {
        Shape shape;
        const char* const end = spelled.data() + spelled.size();
        for (const char* next = spelled.data(); next != end;) {
            Index size = -1;
            next = std::from_chars(next + (shape.empty() ? 0 : 1), end, size).ptr;
            if (size < 0 || (next != end && *next != 'x'))
                fail(in_quotes(spelled), " is no shape; write whole numbers with an x between them");
            shape.push_back(size);
        }
        return shape;
    }

    static std::string_view symbol_of(const Port& port, Index axis) {
        return axis < std::ssize(port.symbols) ? std::string_view{port.symbols[axis]} : "";
    }

    /// What the options give for this axis by its name, or -1.
    [[nodiscard]] ZANT_COLD Index named_size(const Port& port, Index axis) const {
        const auto found = sizes_.find(symbol_of(port, axis));
        return found == sizes_.end() ? -1 : found->second;
    }

    /// The options that would give the sizes which are -1 in `shape`, with N for each number.
    [[nodiscard]] ZANT_COLD std::vector<std::string> options_to_close(const Port& port, const Shape& shape) const {
        if (!port.shape) return {shell_word(port.name) + "=NxNx..."};
        std::vector<std::string> by_size;
        std::string whole = shell_word(port.name) + "=";
        bool all_named = true;
        for (Index axis = 0; axis < shape.size(); ++axis) {
            whole += text(axis > 0 ? "x" : "", shape[axis] < 0 ? "N" : text(shape[axis]));
            if (shape[axis] >= 0) continue;
            const std::string_view symbol = symbol_of(port, axis);
            all_named = all_named && !symbol.empty() && names_.find(symbol) < 0;
            by_size.push_back(shell_word(symbol) + "=N");
        }
        return all_named ? by_size : std::vector{whole};
    }

    ZANT_COLD static std::string shell_word(std::string_view name) {
        const bool is_plain = std::ranges::all_of(name, [](char c) {
            return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '.' && c <= ':') || c == '_';
        });
        return is_plain ? std::string{name} : in_quotes(name);
    }

    std::span<const Port> inputs_;
    InputNames names_;
    std::set<std::string_view> symbols_;
    std::vector<std::optional<Shape>> shapes_;
    std::map<std::string, Index, std::less<>> sizes_;
};

}  // namespace cli
