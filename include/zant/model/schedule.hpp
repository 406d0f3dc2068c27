// Goes through a network's stages in order, lowers each, and places its tensors.
//
// The type of a step's kernel depends on the layouts that are found here, and one constant evaluation cannot turn its
// own values into types. So the schedule records only what each step was lowered for, and constant_steps.hpp lowers it
// again.
#pragma once

#include <vector>

#include "../kernels/launch.hpp"
#include "../lowering/lower_integers.hpp"
#include "../lowering/lower_weightless.hpp"
#include "../memory/placement.hpp"
#include "network.hpp"

namespace zant::inline ZANT_TARGET::detail::network {

/// A step without its kernel.
struct ScheduledStep {
    /// The node that opens its stage, or -1 for a copy.
    Index head = -1;
    /// Its `StepTensors` are `tensor_count` of the schedule's tensors, from `first_tensor` on. The first `grid_count`
    /// of them are the result and the tail's operands.
    Index first_tensor = 0;
    Index tensor_count = 0;
    Index grid_count = 0;
    /// What its anchor was lowered for.
    OperandLayouts operands{};
};

/// A part of the weights that needs no packing: a copy of a parameter, or if `parameter` is -1, one `number`.
struct PlainConstant {
    Index parameter = -1;
    float number = 0;
    /// In floats.
    Index offset = 0;
    Index size = 0;
};

template <Index Nodes>
struct Schedule {
    /// A node adds at most a result, an integer kernel's inputs, and the two tensors of a copy before the kernel.
    static constexpr Index most_tensors = (1 + integer_input::table + 1 + 2) * Nodes;

    FixedVector<ScheduledStep, 2 * Nodes> steps;
    FixedVector<Placed, most_tensors> tensors;
    FixedVector<Storage, most_tensors> storages;
    FixedVector<PlainConstant, max_arity * Nodes> constants;
    Index weight_bytes = 0;
};

/// What is known of a stage before it is scheduled. Its operands are those of the network.
struct StageFacts {
    Index first;
    Index last;
    /// What the tail reads from memory.
    Bindings tail_operands{};
    /// The input, the weights, the addend and the values, as in `OperandLayouts`.
    Operand anchor_operands[4]{};
    /// Whether its kernel takes a table of bytes.
    bool has_table = false;
};

/// The network as `Placement` reads it. Of a value's readers, only its `destination` can rearrange it for free.
struct NodeGraph {
    const Node* nodes;

    [[nodiscard]] constexpr const Shape& shape(Index id) const { return nodes[id].shape; }
    [[nodiscard]] constexpr ElementType type(Index id) const { return nodes[id].type; }

    [[nodiscard]] constexpr Index output_position(Index id) const {
        const Index next = nodes[id].destination;
        return next >= 0 && nodes[next].kind == Node::Kind::output ? nodes[next].position : -1;
    }

    [[nodiscard]] constexpr Index reader_count(Index id) const {
        return nodes[id].readers - (output_position(id) >= 0 ? 1 : 0);
    }

    [[nodiscard]] constexpr Rearrangement reader(Index id, Index position) const {
        using enum Rearrangement::Kind;
        const Index next = nodes[id].destination;
        if (position > 0 || next < 0 || nodes[next].kind == Node::Kind::output) return {};
        const Node& node = nodes[next];
        if (node.kind == Node::Kind::concat_input) return {concat, node.concat, nodes[node.concat].axis, node.position};
        return {.kind = node.kind == Node::Kind::transpose ? transpose : reshape,
                .result = next,
                .permutation = node.permutation};
    }
};

class Scheduler {
public:
    template <Index Entries, Index Nodes>
    constexpr Scheduler(const Network<Entries>& network, Schedule<Nodes>& schedule)
        : nodes_{network.nodes.items},
          parameters_{network.parameters.items},
          placement_{{nodes_}, Nodes},
          steps_{schedule.steps.appender()},
          tensors_{schedule.tensors.appender()},
          storages_{schedule.storages.appender()},
          constants_{schedule.constants.appender()},
          weight_bytes_{&schedule.weight_bytes} {
        for (Index id = 0; id < Nodes; ++id) {
            if (nodes_[id].kind == Node::Kind::input) placement_.add_input(nodes_[id].position, id);
            if (nodes_[id].kind == Node::Kind::output) placement_.add_output(id);
        }
    }

    /// Adds a stage without an anchor.
    constexpr void add_map(const StageFacts& stage) {
        Placed table[1];
        if (stage.has_table) table[0] = constant(table_floats);
        Layout layouts[max_operands];
        for (Index i = 0; i < stage.tail_operands.count; ++i) layouts[i] = layout_of(stage.tail_operands.operands[i]);
        add_stage(stage, {}, elementwise_order(layouts, stage.tail_operands.count, nodes_[stage.last].shape), true,
                  table);
    }

    /// Adds a stage with an anchor, after a copy of its input if the kernel cannot read that as it lies.
    template <class Anchor, KernelSet Set>
    constexpr void add_anchor(const StageFacts& stage, const Anchor& anchor, LoweringOptions<Set> options) {
        const Node& head = nodes_[stage.first];
        const auto& [x, weights, addend, values] = stage.anchor_operands;
        Placed inputs[integer_input::table + 1]{place_of(x)};
        const OperandLayouts operands{inputs[0].layout,
                                      layout_of(weights),
                                      addend.is(Operand::Kind::none) ? std::nullopt : std::optional{layout_of(addend)},
                                      layout_of(values),
                                      head.shape,
                                      inputs[0].type,
                                      weights.is(Operand::Kind::argument)};
        const auto lowered = lower(anchor, operands, native_target, options);
        if (lowered.input_order) {
            const Placed source = inputs[0];
            inputs[0] = placement_.temporary(source.type, dense(source.shape(), *lowered.input_order));
            copy(source, inputs[0]);
        }
        bool writes_once = false;
        visit_kernel(lowered.choice, lowered.choice.chosen, [&]<class Kernel>(const Kernel& kernel) {
            writes_once = WritesOnce<Kernel>;
            if constexpr (requires { kernel.packed_floats(); }) {
                if (lowered.packs) inputs[1] = constant(kernel.packed_floats());
            }
        });
        if (!lowered.packs) inputs[1] = place_of(weights);
        if (head.reads_integers) {
            const Index channels = head.shape[lowered.traversal.order.back()];
            inputs[integer_input::x_zero] = constant(1);
            inputs[integer_input::scales] = constant(channels);
            if (operands.addend) inputs[integer_input::bias] = constant(channels);
            if (stage.has_table) inputs[integer_input::table] = constant(table_floats);
        } else {
            inputs[2] = place_of(addend);
            inputs[3] = place_of(values);
        }
        add_stage(stage, operands, lowered.traversal.order, writes_once,
                  {inputs, head.reads_integers ? std::size(inputs) : 4});
    }

    /// Places a node that only moves data, and adds the copies that this takes.
    constexpr void pass_through(Index id) {
        const Node& node = nodes_[id];
        const auto copier = [this](const Placed& source, const Placed& target) { copy(source, target); };
        if (node.kind == Node::Kind::output) {
            copy(placement_.of(node.source()), placement_.output(node.position));
        } else if (node.kind == Node::Kind::transpose) {
            const Placed source = placement_.of(node.source());
            placement_.set(id, source.with(transposed(source.layout, node.permutation)));
        } else if (node.kind == Node::Kind::reshape) {
            placement_.reshape(id, Placed{placement_.of(node.source())}, copier);
        } else if (node.kind == Node::Kind::concat) {
            std::vector<Placed> branches;
            for (Index i = node.position; i < id; ++i) {
                if (nodes_[i].concat == id) branches.push_back(placement_.of(nodes_[i].source()));
            }
            placement_.join(id, node.axis, branches, copier);
        }
    }

    /// Adds a step of a microcontroller, whose tensors are placed already.
    constexpr void add_bare(Index head, StepTensors tensors) {
        const Index first = tensors_.size();
        for (const Placed& tensor : tensors) tensors_.push(tensor);
        add_step({head, first, std::ssize(tensors), 1}, 0);
    }

    constexpr Placement<NodeGraph>& placement() { return placement_; }

    /// Reserves room in the weights.
    constexpr Placed constant(Index floats) {
        const Placed place = placement_.add(Address::Space::constant, 0, ElementType::float32, dense({floats}));
        Storage& storage = placement_.storages().back();
        storage.offset = round_up(*weight_bytes_, weight_alignment(storage.bytes));
        *weight_bytes_ = storage.offset + storage.bytes;
        return place;
    }

    constexpr void copy(const Placed& source, const Placed& target) {
        if (source.is_at(target)) return;
        const Index first = tensors_.push(target);
        tensors_.push(source);
        add_step({-1, first, 2, 2}, 0);
    }

    constexpr void finish() {
        for (const Storage& storage : placement_.storages()) storages_.push(storage);
    }

private:
    static constexpr Index table_floats = 256 / float_bytes;

    [[nodiscard]] constexpr Layout layout_of(const Operand& operand) const {
        if (operand.is(Operand::Kind::result)) return placement_.of(operand.index).layout;
        return operand.is(Operand::Kind::argument) ? dense(parameters_[operand.index].shape) : Layout{};
    }

    /// Where an operand lies. A parameter or a number gets room in the weights, as a `PlainConstant`.
    constexpr Placed place_of(const Operand& operand) {
        if (operand.is(Operand::Kind::none)) return {};
        if (operand.is(Operand::Kind::result)) return placement_.of(operand.index);
        const Layout layout = layout_of(operand);
        const Placed place = constant(layout.shape.product()).with(layout);
        constants_.push({operand.is(Operand::Kind::argument) ? operand.index : -1, operand.value,
                         placement_.storages().back().offset / float_bytes, layout.shape.product()});
        return place;
    }

    constexpr void add_stage(const StageFacts& stage, const OperandLayouts& operands, const Dims& order,
                             bool writes_once, StepTensors inputs) {
        const Index first = tensors_.push(placement_.choose(stage.last, order, writes_once ? Fit::any : Fit::exact));
        const Index count = stage.tail_operands.count;
        for (Index i = 0; i < count; ++i) tensors_.push(place_of(stage.tail_operands.operands[i]));
        for (const Placed& input : inputs) tensors_.push(input);
        add_step({stage.first, first, tensors_.size() - first, 1 + count, operands}, writes_once ? count : 0);
    }

    constexpr void add_step(const ScheduledStep& step, Index overwritable) {
        const Placed* const first = &tensors_[step.first_tensor];
        note_step(placement_.storages(), steps_.push(step), {first, first + step.tensor_count}, overwritable);
    }

    const Node* nodes_;
    const Learned* parameters_;
    Placement<NodeGraph> placement_;
    Appender<ScheduledStep> steps_;
    Appender<Placed> tensors_;
    Appender<Storage> storages_;
    Appender<PlainConstant> constants_;
    Index* weight_bytes_;
};

}  // namespace zant::inline ZANT_TARGET::detail::network
