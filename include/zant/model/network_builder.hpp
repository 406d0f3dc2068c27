// Builds a `Network` from the flat list of layers, one entry at a time.
//
// The builder keeps a *current value*: the node that the next layer reads unless it names its operands. A layer calls
// `open` to get a node with its operands, gives the node its shape and its parameters (shapes.hpp), and calls `add`.
#pragma once

#include <string_view>

#include "../fusion/wiring.hpp"
#include "../lowering/lower_integers.hpp"
#include "../ops/along_axes.hpp"
#include "network.hpp"

namespace zant::inline ZANT_TARGET::detail::network {

/// The operands that an `On<...>` names. Each is an `Operand` as in a chain, or else the name in a `From<...>`.
struct Sources {
    Operand operands[max_arity]{};
    std::string_view names[max_arity]{};
    /// -1 for a bare operator.
    Index count = -1;
};

constexpr void check_sizes(const Shape& shape, Fault& fault) {
    for (const Index size : shape) {
        if (size < 1) fault.report("the shape is ", shape, ", but every size must be at least 1");
    }
}

class Builder {
public:
    /// What is wrong with the current entry, if anything.
    Fault fault;
    /// Whether the convolutions from here on may use Winograd's algorithm.
    bool winograd = true;

    template <Index Entries>
    constexpr explicit Builder(Network<Entries>& network)
        : nodes_{network.nodes.appender()},
          parameters_{network.parameters.appender()},
          entries_{network.entries.appender()},
          inputs_{&network.inputs},
          outputs_{&network.outputs} {}

    constexpr void begin_entry(std::string_view type, std::string_view name) {
        entry_ = entries_.push({name, type, scope_});
    }

    [[nodiscard]] constexpr Operand current() const { return Operand::result(current_); }

    [[nodiscard]] constexpr const Node& node_of(const Operand& result) const { return nodes_[result.index]; }

    [[nodiscard]] constexpr Shape shape(const Operand& operand) const {
        return operand_shape(operand, nodes_.items, parameters_.items);
    }

    [[nodiscard]] constexpr Shape input_shape(const Node& node) const { return shape(node.link.operands[0]); }

    constexpr void input(const Shape& sizes, ElementType type = ElementType::float32) {
        if (nodes_.size() != *inputs_) fault.report("the inputs come before all layers");
        check_sizes(sizes, fault);
        add({.kind = Node::Kind::input, .shape = sizes, .type = type, .position = (*inputs_)++});
        current_ = 0;
    }

    /// Makes the current value an output. The layers after it go on from the same value, in the same stage.
    constexpr void output() {
        const Index value = current_;
        const Index stage_begin = stage_begin_;
        add(reading_current(Node::Kind::output, (*outputs_)++));
        current_ = value;
        stage_begin_ = stage_begin;
    }

    /// Declares a parameter of the current entry.
    constexpr Operand learn(const Shape& sizes, Learned::Form form, bool is_bias) {
        return Operand::argument(parameters_.push({sizes, form, is_bias, entry_}));
    }

    /// Declares an anchor's weights: floats, or if it reads integers, int8 and a scale for each of its `outputs`
    /// channels.
    constexpr void learn_weights(Node& node, const Shape& sizes, Learned::Form form, Index outputs) {
        node.weights = learn(sizes, form, false);
        if (!node.reads_integers) return;
        parameters_[node.weights.index].type = ElementType::int8;
        learn({outputs}, Learned::Form::scales, false);
        if (sizes.product() / outputs > longest_integer_sum)
            fault.report("a sum of more than ", longest_integer_sum, " products of bytes could pass 32 bits");
    }

    /// If the anchor's input is a DequantizeLinear of bytes, makes the anchor read those bytes with an integer kernel.
    constexpr void bypass_conversion(Node& node) {
        Operand& x = node.link.operands[0];
        if (!x.is(Operand::Kind::result) || !is<DequantizeLinear>(nodes_[x.index].link)) return;
        Node& conversion = nodes_[x.index];
        const ElementType type = nodes_[conversion.source()].type;
        if (!is_byte(type)) return;
        check_integer_input(conversion.dequantize, type, fault);
        node.dequantize = conversion.dequantize;
        node.reads_integers = conversion.is_bypassed = true;
        x = conversion.link.operands[0];
    }

    /// Starts a node for `link`'s operator, and finds the `count` operands that it does not learn.
    constexpr Node open(const Link& link, bool is_anchor, const Sources& sources, Index count) {
        if (is_anchor || stage_begin_ < 0) {
            stage_begin_ = nodes_.size();
            stage_input_ = current_;
        }
        Node node{.kind = is_anchor ? Node::Kind::anchor : Node::Kind::elementwise, .link = link, .winograd = winograd};
        if (sources.count >= 0 && sources.count != count) {
            fault.report("On<...> names ", sources.count, " operands, but must name ", count);
        }
        for (Index i = 0; i < count && !fault; ++i) {
            node.link.operands[i] = sources.count < 0 ? bare_operand(link, i) : resolve(sources, i);
        }
        return node;
    }

    /// Appends `node`, which becomes the current value.
    constexpr void add(Node node) {
        if (fault) return;
        node.entry = entry_;
        current_ = nodes_.size();
        for (const Operand& operand : node.link.operands) note_reader(operand, node);
        note_reader(node.weights, node);
        if (!node.computes()) stage_begin_ = -1;
        nodes_.push(node);
    }

    /// A node that moves the current value without computing anything.
    [[nodiscard]] constexpr Node reading_current(Node::Kind kind, Index position = 0) const {
        return {.kind = kind,
                .link = {.op = {}, .operands = {current()}},
                .shape = shape(current()),
                .type = nodes_[current_].type,
                .position = position};
    }

    /// Gives the current value the current entry's name.
    constexpr void keep() { entries_[entry_].value = current_; }
    constexpr void continue_from(std::string_view name) { continue_from(find(name)); }

    constexpr void enter_scope() { scope_ = entry_; }
    constexpr void leave_scope() { scope_ = entries_[scope_].scope; }

    /// Opens a Residual or a Concat, whose branches all start from the current value.
    constexpr void fork() {
        Entry& entry = entries_[entry_];
        entry.value = current_;
        entry.outer_fork = fork_;
        entry.first_node = nodes_.size();
        fork_ = entry_;
        stage_begin_ = -1;
    }

    /// Ends the innermost fork, and returns the value that it began with.
    constexpr Operand close_fork() {
        const Entry& entry = entries_[fork_];
        fork_ = entry.outer_fork;
        return Operand::result(entry.value);
    }

    constexpr void end_branch() {
        add(reading_current(Node::Kind::concat_input));
        continue_from(entries_[fork_].value);
    }

    /// Closes a Concat. Its inputs are the `concat_input` nodes since its fork that no inner Concat has taken.
    constexpr void join_branches(Index axis) {
        Node joined{.kind = Node::Kind::concat, .position = entries_[fork_].first_node};
        close_fork();
        Index length = 0;
        for (Index i = joined.position; i < nodes_.size() && !fault; ++i) {
            Node& branch = nodes_[i];
            if (branch.kind != Node::Kind::concat_input || branch.concat >= 0) continue;
            if (length == 0) {
                joined.shape = branch.shape;
                joined.type = branch.type;
                joined.axis = resolve_axis(axis, branch.shape, fault);
            }
            if (branch.type != joined.type)
                fault.report("cannot join ", name_of(joined.type), " and ", name_of(branch.type));
            Shape others = branch.shape;
            others[joined.axis] = joined.shape[joined.axis];
            if (others != joined.shape) {
                fault.report("cannot join ", joined.shape, " and ", branch.shape, " along axis ", joined.axis);
            }
            branch.concat = nodes_.size();
            branch.position = length;
            joined.shape[joined.axis] = length += branch.shape[joined.axis];
        }
        if (length == 0) fault.report("there is no branch to join");
        add(joined);
    }

    /// Adds the last output. Returns the entry at fault if a value is never used, or else -1.
    constexpr Index finish() {
        const Node& last = nodes_[nodes_.size() - 1];
        if (last.kind != Node::Kind::output || last.source() != current_) output();
        for (Index i = 0; i < nodes_.size(); ++i) {
            Node& node = nodes_[i];
            if (node.readers == 0 && node.is_bypassed) {
                node.kind = Node::Kind::absorbed;
                --nodes_[node.source()].readers;
            } else if (node.readers == 0 && !needs_place(node)) {
                fault.report("its value is never used");
                return node.entry;
            }
        }
        return -1;
    }

private:
    /// Whether a node needs its operand in one certain place. A reshape or a transpose can view it anywhere.
    static constexpr bool needs_place(const Node& node) {
        return node.kind == Node::Kind::concat_input || node.kind == Node::Kind::output;
    }

    constexpr void continue_from(Index node) {
        current_ = node;
        stage_begin_ = -1;
    }

    constexpr void note_reader(const Operand& operand, const Node& reader) {
        if (!operand.is(Operand::Kind::result)) return;
        Node& read = nodes_[operand.index];
        ++read.readers;
        read.last_reader = current_;
        if (reader.computes()) {
            const bool is_float = read.type == ElementType::float32;
            const bool dequantizes = is<DequantizeLinear>(reader.link);
            if (is_float && dequantizes) fault.report("it reads floats, but needs a QuantizeLinear or an InputOf");
            if (!is_float && !dequantizes && !reader.reads_integers)
                fault.report("it reads ", name_of(read.type), ". Is DequantizeLinear missing?");
        } else if (read.destination < 0 || (needs_place(reader) && !needs_place(nodes_[read.destination]))) {
            read.destination = current_;
        }
    }

    /// An operand of an operator without `On<...>`. The first is the current value. Each other one is the next input of
    /// the model, except in a Mul after a gate, which multiplies by the input of the gate.
    constexpr Operand bare_operand(const Link& link, Index position) {
        if (position == 0) return current();
        if (current_ >= stage_begin_ && closes_gate(nodes_[current_].link, link))
            return nodes_[current_].link.operands[0];
        if (next_input_ >= *inputs_) {
            fault.report("it takes the model's next input, and there is none. Name its operands with On<...>, ",
                         "or make it a Layer to learn them");
        }
        return Operand::result(next_input_++);
    }

    /// An operand that an `On<...>` names.
    constexpr Operand resolve(const Sources& sources, Index position) {
        const Operand& operand = sources.operands[position];
        switch (operand.kind) {
            case Operand::Kind::none: return Operand::result(find(sources.names[position]));
            case Operand::Kind::last: return current();
            case Operand::Kind::constant: return operand;
            case Operand::Kind::result: return Operand::result(result_in_stage(operand.index));
            case Operand::Kind::argument: break;
        }
        if (operand.index < 0 || operand.index >= *inputs_) fault.report("the model has no input ", operand.index);
        next_input_ = greater(next_input_, operand.index + 1);
        return Operand::result(operand.index == 0 ? stage_input_ : operand.index);
    }

    /// The node that `Result<position>` means.
    constexpr Index result_in_stage(Index position) {
        for (Index i = stage_begin_, passed = 0; i < nodes_.size(); ++i) {
            if (nodes_[i].computes() && passed++ == position) return i;
        }
        fault.report("Result<", position, "> must name an earlier operator, counted from the start of its stage");
        return 0;
    }

    /// The node that `From<name>` means.
    constexpr Index find(std::string_view name) {
        if (name.empty()) fault.report("an operand must be Last, From, Arg, Result or Constant");
        for (Index i = entry_; i >= 0; --i) {
            if (entries_[i].value >= 0 && entries_[i].name == name) return entries_[i].value;
        }
        for (Index i = 0; i < *inputs_; ++i) {
            Fault input_name;
            input_name.report("input_", i);
            if (name == input_name.text) return i;
        }
        fault.report("no Keep<\"", name, "\"> comes before it");
        return 0;
    }

    Appender<Node> nodes_;
    Appender<Learned> parameters_;
    Appender<Entry> entries_;
    Index* inputs_;
    Index* outputs_;
    Index entry_ = -1;
    Index current_ = -1;
    Index scope_ = -1;
    Index fork_ = -1;
    /// The first node of the current stage, from which `Result` counts, and its input, which is `Arg<0>`.
    /// `stage_begin_` is -1 between stages.
    Index stage_begin_ = -1;
    Index stage_input_ = -1;
    Index next_input_ = 1;
};

}  // namespace zant::inline ZANT_TARGET::detail::network
