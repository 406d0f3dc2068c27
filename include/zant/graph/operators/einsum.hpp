// Einsum, as transposes, sums and matrix products. The operands are combined from left to right.
#pragma once

#include <string>
#include <string_view>

#include "gather.hpp"
#include "matmul.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// A value, and a letter for each of its axes.
struct Labelled {
    ValueId value;
    std::string labels;
};

class Einsum {
public:
    ZANT_COLD explicit Einsum(Builder& builder) : builder_{&builder} {
        for (Index& size : sizes_) size = 1;
    }

    /// A term of the equation with its ellipsis written out, for a tensor of `rank` axes.
    ZANT_COLD static std::string spelled_out(std::string_view term, Index rank) {
        const std::size_t dots = term.find("...");
        std::string labels{term};
        if (dots != std::string::npos) labels.erase(dots, 3);
        for (const char letter : labels) {
            if ((letter < 'a' || letter > 'z') && (letter < 'A' || letter > 'Z'))
                fail("the term ", in_quotes(term), " must consist of letters and at most one ellipsis");
        }
        // The axes of an ellipsis are numbered 1, 2, ... from its end, so that they broadcast.
        for (char number = 1; dots != std::string::npos && std::ssize(labels) < rank; ++number)
            labels.insert(dots, 1, number);
        return labels;
    }

    /// Notes the operand's sizes, drops its axes of one element, which broadcast, and takes the diagonal where a letter
    /// repeats.
    ZANT_COLD Labelled operand(ValueId x, const std::string& labels) {
        const Shape shape = builder_->shape(x);
        Labelled result{x, {}};
        for (Index axis = 0; axis < shape.size(); ++axis) {
            Index& size = sizes_[static_cast<unsigned char>(labels[axis])];
            const Index first = shape[static_cast<Index>(labels.find(labels[axis]))];
            if (shape[axis] != first || (shape[axis] != 1 && size != 1 && size != shape[axis]))
                fail("axis ", axis, " of ", shape, " must have the size ", shape[axis] != first ? first : size,
                     ", as others of its label do");
            if (shape[axis] == 1) continue;
            size = shape[axis];
            result.labels += labels[axis];
        }
        result.value = reshape(*builder_, x, shape_of(result.labels));
        for (Index axis = std::ssize(result.labels) - 1; axis > 0; --axis) {
            const auto first = static_cast<Index>(result.labels.find(result.labels[axis]));
            if (first == axis) continue;
            // A view in which one axis steps along both.
            GatherNode node;
            node.axes.chosen = {axis};
            node.axes.append(std::ssize(result.labels) - 1, 0, -1);
            for (Index later = axis; later < node.axes.of_data.size(); ++later) ++node.axes.of_data[later];
            node.axes.of_indices[first] = 0;
            node.progression = Progression{0, {1}};
            result.labels.erase(axis, 1);
            result.value = builder_->add(node, {result.value}, builder_->type(x), shape_of(result.labels));
        }
        return result;
    }

    /// Sums over the axes whose letters are not in `kept`.
    ZANT_COLD void sum(Labelled& x, const std::string& kept) const {
        Dims axes;
        for (Index axis = 0; axis < std::ssize(x.labels); ++axis) {
            if (kept.find(x.labels[axis]) == std::string::npos) axes.push_back(axis);
        }
        x.labels = those(x.labels, kept, true);
        x.value = reshape(*builder_, sum_along(*builder_, x.value, axes), shape_of(x.labels));
    }

    /// Replaces `a` by its product with `b`, summed over the letters that are not in `kept`.
    ZANT_COLD void multiply(Labelled& a, Labelled b, const std::string& kept) const {
        sum(a, kept + b.labels);
        sum(b, kept + a.labels);
        const std::string common = those(a.labels, b.labels, true);
        const std::string batch = those(common, kept, true);
        const std::string depth = those(common, kept, false);
        const std::string rows = those(a.labels, common, false);
        const std::string columns = those(b.labels, common, false);
        Builder& builder = *builder_;
        if (depth.empty() || (rows.empty() && columns.empty())) {
            // Nothing is summed, or no element is read twice, so a matrix product would gain nothing.
            const std::string all = a.labels + columns;
            a.value = combine(builder, instance_of(Mul{}), Operation::multiply, arranged(a, all), arranged(b, all));
            a.labels = all;
            sum(a, kept);
            return;
        }
        const ValueId left = matrices(a, batch, rows, depth);
        const ValueId right = matrices(b, batch, depth, columns);
        a.labels = text(batch, rows, columns);
        a.value = builder.type(left) == ElementType::float32 ? matmul(builder, left, right)
                  : builder.type(left) == float64_type       ? double_matmul(builder, left, right)
                                                             : integer_matmul(builder, left, right);
        a.value = reshape(builder, a.value, shape_of(a.labels));
    }

    /// `x` with its axes in the order of `labels`, and an axis of one element for each letter that it lacks.
    [[nodiscard]] ZANT_COLD ValueId arranged(const Labelled& x, const std::string& labels) const {
        Dims order;
        Shape shape = shape_of(labels);
        for (Index axis = 0; axis < shape.size(); ++axis) {
            const std::size_t own = x.labels.find(labels[axis]);
            if (own == std::string::npos) shape[axis] = 1;
            if (own != std::string::npos) order.push_back(static_cast<Index>(own));
        }
        return reshape(*builder_, transpose(*builder_, x.value, order), shape);
    }

private:
    /// The letters of `labels` that are, or are not, among `others`.
    ZANT_COLD static std::string those(const std::string& labels, const std::string& others, bool among) {
        std::string result;
        for (const char label : labels) {
            if ((others.find(label) != std::string::npos) == among) result += label;
        }
        return result;
    }

    [[nodiscard]] ZANT_COLD Shape shape_of(const std::string& labels) const {
        Shape shape;
        for (const char label : labels) shape.push_back(sizes_[static_cast<unsigned char>(label)]);
        return shape;
    }

    [[nodiscard]] ZANT_COLD ValueId matrices(const Labelled& x, const std::string& batch, const std::string& rows,
                                             const std::string& columns) const {
        return reshape(*builder_, arranged(x, text(batch, rows, columns)),
                       concatenated(shape_of(batch), {shape_of(rows).product(), shape_of(columns).product()}));
    }

    Builder* builder_;
    /// By the label's code.
    Index sizes_[128]{};
};

ZANT_COLD inline void import_einsum(Import& in) {
    if (in.attribute("equation").strings.size() != 1) fail("the attribute equation must be one string");
    std::string equation;
    for (const char letter : in.attribute("equation").strings[0]) {
        if (letter != ' ') equation += letter;
    }
    const std::size_t arrow = equation.find("->");
    std::string_view terms = std::string_view{equation}.substr(0, arrow);
    if (std::count(terms.begin(), terms.end(), ',') + 1 != std::ssize(in.inputs()))
        fail("the equation ", in_quotes(equation), " does not have a term for each of the ", in.inputs().size(),
             " inputs");
    // The bound keeps the work on the labels small.
    constexpr std::size_t most_operands = 64;
    if (in.inputs().size() > most_operands)
        fail("it has ", in.inputs().size(), " inputs, but zant takes ", most_operands);

    Einsum einsum{in};
    std::vector<Labelled> operands(in.inputs().size());
    std::string all;
    for (Index i = 0; i < std::ssize(operands); ++i) {
        const std::string_view term = terms.substr(0, terms.find(','));
        terms.remove_prefix(std::min(term.size() + 1, terms.size()));
        const std::string labels = Einsum::spelled_out(term, in.shape(i).size());
        if (std::ssize(labels) != in.shape(i).size())
            fail("the term ", in_quotes(term), " does not fit input ", i, ", which is ", in.shape(i));
        operands[i] = einsum.operand(in.input(i, in.builder.type(numeric_input(in, 0))), labels);
        all += labels;
    }

    // Without an arrow, the result has the ellipsis, and then the letters that occur once, in alphabetical order.
    std::string wanted;
    for (char label = 1; label <= 'z'; ++label) {
        if (all.find(label) == std::string::npos) continue;
        if (label < 'A') wanted.insert(0, 1, label);
        if (label >= 'A' && arrow == std::string::npos && all.find(label) == all.rfind(label)) wanted += label;
    }
    if (arrow != std::string::npos) {
        const std::string_view term = std::string_view{equation}.substr(arrow + 2);
        wanted = Einsum::spelled_out(term, std::ssize(term) - 3 + std::ssize(wanted));
    }
    for (const char label : wanted) {
        if (all.find(label) == std::string::npos || wanted.find(label) != wanted.rfind(label))
            fail("the result of ", in_quotes(equation), " has a letter twice, or one that no input has");
    }

    for (std::size_t i = 1; i < operands.size(); ++i) {
        std::string kept = wanted;
        for (std::size_t later = i + 1; later < operands.size(); ++later) kept += operands[later].labels;
        einsum.multiply(operands[0], operands[i], kept);
    }
    einsum.sum(operands[0], wanted);
    in.output(einsum.arranged(operands[0], wanted));
}

inline constexpr OperatorEntry einsum_operators[]{
    {"Einsum", import_einsum, -1},
};

}  // namespace zant::inline ZANT_TARGET::detail
