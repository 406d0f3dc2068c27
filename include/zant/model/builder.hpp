// Follows the flat list of layers, and gives each node its operands.
#pragma once

#include <string_view>

#include "../fusion/wiring.hpp"
#include "../lowering/lower_integers.hpp"
#include "../ops/along_axes.hpp"
#include "network.hpp"

namespace zant::inline ZANT_TARGET::detail::network {

/// The operands in an `On<...>`, as a chain spells them or by name.
struct Sources {
    Operand operands[max_arity]{};
    std::string_view names[max_arity]{};
    /// -1 for a bare operator.
    Index count = -1;
};

class Builder {
public:
    /// Why the present entry is declined.
    Fault fault;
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

    constexpr void input(const Shape& sizes, ElementType type = ElementType::float32) {
        if (nodes_.size() != *inputs_) fault.report("the inputs come before all layers");
        for (const Index size : sizes) {
            if (size < 1) fault.report("the shape is ", sizes, ", but every size must be at least 1");
        }
        add({.kind = Node::Kind::input, .shape = sizes, .type = type, .position = (*inputs_)++});
        current_ = 0;
    }

    constexpr void output() {
        const Index value = current_;
        const Index chain = chain_;
        add(reading_current(Node::Kind::output, (*outputs_)++));
        current_ = value;
        chain_ = chain;
    }

    constexpr Operand learn(const Shape& sizes, Learned::Form form, bool is_bias) {
        return Operand::argument(parameters_.push({sizes, form, is_bias, entry_}));
    }

    /// A weight of floats; or for an anchor on integers, one of bytes and a scale for each of the `outputs`.
    constexpr void learn_weights(Node& node, const Shape& sizes, Learned::Form form, Index outputs) {
        node.weights = learn(sizes, form, false);
        if (!node.reads_integers) return;
        parameters_[node.weights.index].type = ElementType::int8;
        learn({outputs}, Learned::Form::scales, false);
        if (sizes.product() / outputs > longest_integer_sum)
            fault.report("a sum of more than ", longest_integer_sum, " products of bytes could pass 32 bits");
    }

    /// If `node` reads dequantized bytes, makes it read the bytes.
    constexpr void bypass_conversion(Node& node) {
        Operand& x = node.link.operands[0];
        if (!x.is(Operand::Kind::result) || !dequantizes(nodes_[x.index])) return;
        Node& conversion = nodes_[x.index];
        const ElementType type = nodes_[conversion.source()].type;
        if (!is_byte(type)) return;
        check_integer_input(conversion.dequantize, type, fault);
        node.dequantize = conversion.dequantize;
        node.reads_integers = conversion.is_bypassed = true;
        x = conversion.link.operands[0];
    }

    /// A node of `link`'s operator, which reads `count` tensors that are not learned.
    constexpr Node open(const Link& link, bool is_anchor, const Sources& sources, Index count) {
        if (is_anchor || chain_ < 0) {
            chain_ = nodes_.size();
            chain_input_ = current_;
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

    /// Makes `node` the present value.
    constexpr void add(Node node) {
        if (fault) return;
        node.entry = entry_;
        current_ = nodes_.size();
        for (const Operand& operand : node.link.operands) note_reader(operand, node);
        note_reader(node.weights, node);
        if (!node.computes()) chain_ = -1;
        nodes_.push(node);
    }

    [[nodiscard]] constexpr Node reading_current(Node::Kind kind, Index position = 0) const {
        return {.kind = kind,
                .link = {.op = {}, .operands = {current()}},
                .shape = shape(current()),
                .type = nodes_[current_].type,
                .position = position};
    }

    constexpr void keep() { entries_[entry_].value = current_; }
    constexpr void go_on_from(std::string_view name) { go_on_from(find(name)); }

    constexpr void enter_scope() { scope_ = entry_; }
    constexpr void leave_scope() { scope_ = entries_[scope_].scope; }

    constexpr void fork() {
        Entry& entry = entries_[entry_];
        entry.value = current_;
        entry.outer_fork = fork_;
        entry.first_node = nodes_.size();
        fork_ = entry_;
        chain_ = -1;
    }

    /// Ends the innermost fork, and returns the value that it began with.
    constexpr Operand close_fork() {
        const Entry& entry = entries_[fork_];
        fork_ = entry.outer_fork;
        return Operand::result(entry.value);
    }

    constexpr void end_branch() {
        add(reading_current(Node::Kind::piece));
        go_on_from(entries_[fork_].value);
    }

    constexpr void join_branches(Index axis) {
        Node whole{.kind = Node::Kind::concat, .position = entries_[fork_].first_node};
        close_fork();
        Index length = 0;
        for (Index i = whole.position; i < nodes_.size() && !fault; ++i) {
            Node& piece = nodes_[i];
            if (piece.kind != Node::Kind::piece || piece.whole >= 0) continue;
            if (length == 0) {
                whole.shape = piece.shape;
                whole.type = piece.type;
                whole.axis = resolve_axis(axis, piece.shape, fault);
            }
            if (piece.type != whole.type)
                fault.report("cannot join ", name_of(whole.type), " and ", name_of(piece.type));
            Shape others = piece.shape;
            others[whole.axis] = whole.shape[whole.axis];
            if (others != whole.shape) {
                fault.report("cannot join ", whole.shape, " and ", piece.shape, " along axis ", whole.axis);
            }
            piece.whole = nodes_.size();
            piece.position = length;
            whole.shape[whole.axis] = length += piece.shape[whole.axis];
        }
        if (length == 0) fault.report("there is no branch to join");
        add(whole);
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
                continue;
            }
            if (node.readers > 0 || node.kind == Node::Kind::output || node.kind == Node::Kind::piece) continue;
            fault.report("its value is never used");
            return node.entry;
        }
        return -1;
    }

private:
    static constexpr bool dequantizes(const Node& node) { return node.link.op == qualified_name<DequantizeLinear>(); }

    constexpr void go_on_from(Index node) {
        current_ = node;
        chain_ = -1;
    }

    constexpr void note_reader(const Operand& operand, const Node& reader) {
        if (!operand.is(Operand::Kind::result)) return;
        Node& read = nodes_[operand.index];
        ++read.readers;
        read.last_reader = current_;
        // A view can read its source anywhere, so a piece or an output has the better claim.
        const auto is_fixed = [](const Node& node) {
            return node.kind == Node::Kind::piece || node.kind == Node::Kind::output;
        };
        if (reader.computes()) {
            const bool is_real = read.type == ElementType::float32;
            if (is_real && dequantizes(reader))
                fault.report("it reads floats, but needs a QuantizeLinear or an InputOf");
            if (!is_real && !dequantizes(reader) && !reader.reads_integers)
                fault.report("it reads ", name_of(read.type), ". Is DequantizeLinear missing?");
            return;
        }
        if (read.destination < 0 || (is_fixed(reader) && !is_fixed(nodes_[read.destination]))) {
            read.destination = current_;
        }
    }

    constexpr Operand bare_operand(const Link& link, Index position) {
        if (position == 0) return current();
        if (current_ >= chain_ && closes_gate(nodes_[current_].link, link)) return nodes_[current_].link.operands[0];
        if (next_input_ >= *inputs_) {
            fault.report("it takes the model's next input, and there is none. Name its operands with On<...>, ",
                         "or make it a Layer to learn them");
        }
        return Operand::result(next_input_++);
    }

    constexpr Operand resolve(const Sources& sources, Index position) {
        const Operand& operand = sources.operands[position];
        switch (operand.kind) {
            case Operand::Kind::none: return Operand::result(find(sources.names[position]));
            case Operand::Kind::last: return current();
            case Operand::Kind::constant: return operand;
            case Operand::Kind::result: return Operand::result(result_in_chain(operand.index));
            case Operand::Kind::argument: break;
        }
        if (operand.index < 0 || operand.index >= *inputs_) fault.report("the model has no input ", operand.index);
        next_input_ = greater(next_input_, operand.index + 1);
        return Operand::result(operand.index == 0 ? chain_input_ : operand.index);
    }

    constexpr Index result_in_chain(Index position) {
        for (Index i = chain_, passed = 0; i < nodes_.size(); ++i) {
            if (nodes_[i].computes() && passed++ == position) return i;
        }
        fault.report("Result<", position, "> must name an earlier operator, counted from the start of its stage");
        return 0;
    }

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
    /// The first node and the input of the stage as written, which `Result` and `Arg<0>` refer to; or -1.
    Index chain_ = -1;
    Index chain_input_ = -1;
    Index next_input_ = 1;
};

}  // namespace zant::inline ZANT_TARGET::detail::network
