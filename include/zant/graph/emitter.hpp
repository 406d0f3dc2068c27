// What a primitive uses to turn itself into steps: its inputs in memory, a place for its result, and the stage's tail.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <unordered_map>
#include <vector>

#include "../kernels/copy.hpp"
#include "../kernels/pack.hpp"
#include "../kernels/transfer.hpp"
#include "../lowering/lower_weightless.hpp"
#include "../memory/placement.hpp"
#include "bf16_choice.hpp"
#include "graph.hpp"
#include "options.hpp"
#include "packed_weights.hpp"
#include "plan.hpp"
#include "varying_tensors.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The graph as `Placement` reads it.
struct ValueGraph {
    const Graph* graph;

    [[nodiscard]] const Shape& shape(ValueId id) const { return (*graph)[id].shape; }
    [[nodiscard]] ElementType type(ValueId id) const { return (*graph)[id].type; }
    [[nodiscard]] Index output_position(ValueId id) const { return graph->output_position[id]; }
    [[nodiscard]] Index reader_count(ValueId id) const { return std::ssize(graph->uses[id]); }

    [[nodiscard]] ZANT_NOINLINE Rearrangement reader(ValueId id, Index position) const {
        using Kind = Rearrangement::Kind;
        const Graph::Use use = graph->uses[id][position];
        const Node& node = graph->nodes[use.node];
        if (const auto* concat = node.as<ConcatNode>())
            return {Kind::concat, node.output(), concat->axis, concat->starts[use.position]};
        const auto* view = node.as<ViewNode>();
        if (view != nullptr && view->kind == ViewNode::Kind::transpose)
            return {Kind::transpose, node.output(), 0, 0, view->permutation};
        return {view != nullptr && view->kind == ViewNode::Kind::reshape ? Kind::reshape : Kind::other, node.output()};
    }
};

/// A stage's nodes as a chain, and the values that the chain's arguments stand for.
struct WiredStage {
    RuntimeChain chain;
    ValueIds arguments;
    StepLabel label;
    ValueId result = no_value;
};

class Builder;

/// What only the plans for a microcontroller need. Other programs do not refer to it, and so do not compile it.
struct MicroPlanning {
    void (*rewrite)(Builder& builder, const Target& target) = nullptr;
    OverlapPlanner overlap = nullptr;
};

/// What all plans of a model are made with.
struct PlanningContext {
    const Catalog* catalog;
    LoadOptions options;
    ConstantStore* store;
    /// Whether the plan folds constants, and so is run once, in the middle of planning another.
    bool is_folding = false;
    /// Set if the plan is one of those that `zant compile --max` makes for all sizes.
    const VaryingTensors* varying = nullptr;
    MicroPlanning micro{};
};

class Emitter {
public:
    ZANT_NOINLINE Emitter(const Graph& graph, const PlanningContext& context, Plan& plan)
        : graph_{&graph},
          context_{&context},
          catalog_{context.catalog},
          options_{&context.options},
          plan_{&plan},
          placement_{{&graph}, std::ssize(graph.values)} {
        for (Index i = 0; i < std::ssize(graph.inputs); ++i) {
            if (graph.inputs[i] != no_value && !graph[graph.inputs[i]].constant) add_input(i);
        }
        for (const ValueId id : graph.outputs) placement_.add_output(id);
    }

    [[nodiscard]] const Graph& graph() const { return *graph_; }
    [[nodiscard]] Placement<ValueGraph>& placement() { return placement_; }

    /// The stage that `emit` completes, and the ONNX nodes that its steps are listed with.
    void begin(WiredStage stage, Indices sources) {
        stage_ = std::move(stage);
        sources_ = std::move(sources);
    }

    /// A value as it lies, with any strides.
    ZANT_NOINLINE Placed input(ValueId id) {
        if (id == no_value) return {};
        if (!placement_.of(id)) placement_.set(id, constant((*graph_)[id].constant));
        return placement_.of(id);
    }

    /// A value that is dense in `order`, by way of a copy if need be.
    ZANT_NOINLINE Placed input(ValueId id, const Dims& order) {
        const Placed source = input(id);
        if (is_dense(source.layout, order)) return source;
        const Placed target = placement_.temporary(source.type, dense(source.shape(), order));
        copy(source, target);
        return target;
    }

    Placed row_major_input(ValueId id) {
        return id == no_value ? Placed{} : input(id, row_major_order((*graph_)[id].shape.size()));
    }

    /// A row-major place for one of a node's results, which `emit_into` then writes.
    Placed row_major_output(ValueId id) {
        return placement_.choose(id, row_major_order((*graph_)[id].shape.size()), Fit::exact);
    }

    /// Weights in the form that `kernel` reads: packed once for the model if they are constant, or else by a step.
    template <class Kernel>
    ZANT_NOINLINE Placed packed(const Kernel& kernel, const Placed& weights) {
        const PackKernel<Kernel> packing{kernel};
        if (placement_.storages()[weights.storage].space == Address::Space::constant)
            return packed_constant(Packer{packing}, weights);
        const Placed target = placement_.temporary(ElementType::float32, dense({kernel.packed_floats()}));
        emit_into(packing, target, {weights}, "Pack");
        return target;
    }

    /// Ends the stage with the kernel that the lowering chooses for `anchor`. The node's inputs are the kernel's.
    template <class Anchor>
    ZANT_NOINLINE void emit_anchor(const Anchor& anchor, const Node& node) {
        const Value& result = (*graph_)[node.output()];
        const OperandLayouts operands = operands_of(node);
        const auto lowered =
            lower(anchor, operands, plan_->target,
                  LoweringOptions<walker_kernels>{options_->winograd && !result.must_be_exact, !result.must_be_exact});
        SmallVector<Placed> inputs = inputs_of(node, lowered.input_order, lowered.takes_strided_operands);
        visit_kernel(lowered.choice, lowered.choice.chosen, [&](const auto& kernel) {
            if constexpr (requires { kernel.packed_floats(); }) {
                if (lowered.packs) inputs[1] = packed(kernel, inputs[1]);
            }
            emit(kernel, lowered.traversal, inputs);
        });
    }

    /// The step that ends the stage: `kernel`, which produces the node's result as `traversal` says, and then the tail.
    ZANT_NOINLINE void emit(const AnyKernel& kernel, const Traversal& traversal, const SmallVector<Placed>& inputs) {
        auto step = std::make_unique<PlannedStep>();
        const Bindings bindings = step->tail.assign(stage_.chain, kernel.type->takes_activation, *catalog_);
        SmallVector<Placed> tensors{
            placement_.choose(stage_.result, traversal.order, kernel.type->writes_once ? Fit::any : Fit::exact)};
        for (Index i = step->tail.anchored ? 1 : 0; i < bindings.count; ++i) {
            tensors.push_back(input(stage_.arguments[bindings.operands[i].index]));
        }
        step->label = stage_.label;
        // Without an anchor nothing dictates the order, so the output's is the best.
        const Traversal actual = step->tail.anchored ? traversal : Traversal{order_of(tensors[0].layout)};
        add(std::move(step), kernel, actual, tensors, inputs, true);
    }

    /// A step without a tail, whose grid is `tensors`, the result first; `inputs` may be written too.
    ZANT_NOINLINE void emit_over(const AnyKernel& kernel, const Traversal& traversal,
                                 const SmallVector<Placed>& tensors, const SmallVector<Placed>& inputs,
                                 std::string_view name = {}) {
        auto step = std::make_unique<PlannedStep>();
        step->label = name.empty() ? stage_.label : StepLabel{std::string{name}};
        add(std::move(step), kernel, traversal, tensors, inputs, false);
    }

    /// The same for a kernel that addresses its dense result itself.
    ZANT_NOINLINE void emit_into(const AnyKernel& kernel, const Placed& result, const SmallVector<Placed>& inputs,
                                 std::string_view name = {}) {
        emit_over(kernel, {order_of(result.layout)}, {result}, inputs, name);
    }

    /// `source` broadcasts to `target`.
    ZANT_NOINLINE void copy(const Placed& source, const Placed& target) {
        if (source.is_at(target)) return;
        const CopyKernel kernel{{target.shape().product()}, size_of(target.type)};
        emit_over(kernel, CopyKernel::traversal(target.layout, expanded(source.layout, target.shape())),
                  {target, source}, {}, "Copy");
    }

    /// Lists nodes that need no step under the step that is next.
    void note(const Indices& sources) { unlisted_.insert(unlisted_.end(), sources.begin(), sources.end()); }

    /// Lists what is left under the last step, plans the arena, and gives the steps their addresses.
    ZANT_NOINLINE void finish() {
        if (!plan_->steps.empty())
            plan_->steps.back()->sources.insert(plan_->steps.back()->sources.end(), unlisted_.begin(), unlisted_.end());
        const std::span<Storage> storages = placement_.storages();
        const ArenaSize arena = place_in_arena(storages, std::ssize(plan_->steps), context_->micro.overlap);
        plan_->tensor_bytes = arena.bytes;
        plan_->peak_bytes = arena.peak_bytes;

        context_->store->free_spare_memory();
        std::unordered_map<const void*, Index> known;
        for (Storage& storage : storages) {
            if (storage.space != Address::Space::constant || storage.first < 0) continue;
            const Tensor& own = constants_[storage.index];
            const Tensor shared = context_->is_folding ? own : context_->store->pinned(own);
            storage.index = known.try_emplace(shared.data(), std::ssize(plan_->constants)).first->second;
            if (storage.index == std::ssize(plan_->constants)) plan_->constants.push_back(shared);
        }
        const bool keeps_storages = context_->varying != nullptr && !context_->is_folding;
        if (keeps_storages) plan_->storages.assign(storages.begin(), storages.end());
        for (const auto& step : plan_->steps) {
            for (Address& address : step->tensors) {
                if (address.space == Address::Space::absent) continue;
                if (keeps_storages && address.space == Address::Space::arena) continue;
                const Storage& storage = storages[address.index];
                address = {storage.space, storage.index, storage.offset + address.offset};
            }
        }
    }

private:
    /// Also finds out whether an output appends to it, and lets that happen in place if the input has the room.
    ZANT_NOINLINE void add_input(Index position) {
        const Graph& graph = *graph_;
        const ValueId id = graph.inputs[position];
        const Shape& room = graph.input_rooms[position];
        const Placed buffer = placement_.add(Address::Space::input, position, graph[id].type,
                                             dense(room.empty() ? graph[id].shape : room));
        placement_.set(id, buffer.with({graph[id].shape, buffer.layout.strides}));
        for (const Graph::Use& use : graph.uses[id]) {
            const Node& reader = graph.nodes[use.node];
            const auto* concat = reader.as<ConcatNode>();
            if (concat == nullptr || use.position != 0 || graph.output_position[reader.output()] < 0) continue;
            const Shape& longer = graph[reader.output()].shape;
            const bool has_room = !room.empty() && longer[concat->axis] <= room[concat->axis];
            if (has_room) placement_.set(reader.output(), buffer.with({longer, buffer.layout.strides}));
            plan_->appends.push_back({position, graph.output_position[reader.output()], concat->axis, has_room});
            return;
        }
    }

    ZANT_NOINLINE Placed constant(const Tensor& tensor) {
        constants_.push_back(tensor);
        return placement_.add(Address::Space::constant, std::ssize(constants_) - 1, tensor.type(),
                              dense(tensor.shape()));
    }

    ZANT_NOINLINE Placed packed_constant(const Packer& packer, const Placed& weights) {
        const Storage storage = placement_.storages()[weights.storage];
        const bool is_whole = weights.bytes() == storage.bytes && is_dense(weights.layout, order_of(weights.layout));
        return constant(pack_once(*context_->store, packer, constants_[storage.index],
                                  weights.offset * size_of(weights.type), is_whole && !context_->is_folding));
    }

    ZANT_NOINLINE OperandLayouts operands_of(const Node& node) {
        const Placed x = input(node.inputs[0]);
        const Placed addend = input(node.input(2));
        return {x.layout,
                input(node.input(1)).layout,
                addend ? std::optional{addend.layout} : std::nullopt,
                input(node.input(3)).layout,
                (*graph_)[node.output()].shape,
                x.type,
                node.input(1) != no_value && (*graph_)[node.input(1)].constant};
    }

    /// An anchor's inputs, each in a layout that its kernel can read.
    ZANT_NOINLINE SmallVector<Placed> inputs_of(const Node& node, const std::optional<Dims>& order,
                                                bool may_be_strided) {
        SmallVector<Placed> inputs{order ? input(node.inputs[0], *order) : input(node.inputs[0])};
        for (Index i = 1; i < std::ssize(node.inputs); ++i)
            inputs.push_back(i == 1 || may_be_strided ? input(node.inputs[i]) : row_major_input(node.inputs[i]));
        return inputs;
    }

    ZANT_NOINLINE void add(std::unique_ptr<PlannedStep> step, const AnyKernel& kernel, const Traversal& traversal,
                           SmallVector<Placed> tensors, const SmallVector<Placed>& inputs, bool has_tail) {
        if (tensors[0].shape().product() == 0) return;
        const Index operands = std::ssize(tensors) - 1;
        step->grid = grid_of(traversal, tensors, 1 + operands, has_tail);
        tensors.insert(tensors.end(), inputs.begin(), inputs.end());
        note_step(placement_.storages(), std::ssize(plan_->steps), tensors, kernel.type->writes_once ? operands : 0);
        for (const Placed& tensor : tensors) refer(*step, tensor);

        step->kernel.resize(ceil_div(kernel.bytes, sizeof(std::max_align_t)));
        std::memcpy(step->kernel.data(), kernel.parameters, kernel.bytes);
        step->kernel_type = kernel.type;
        const Tail& tail = step->tail;
        step->needs = kernel.type->needs(kernel.parameters, step->grid, std::ssize(tail.passes), tail.temporaries);
        step->launch = {kernel.type->functions[tail.activation],
                        step->kernel.data(),
                        &tail.in_registers.attributes,
                        &step->grid,
                        tail.passes.data(),
                        std::ssize(tail.passes),
                        &step->needs,
                        loop_code<IntegerTransfer>};

        step->type = tensors[0].type;
        step->result = tensors[0].layout;
        if (stage_.result != no_value && placement_.of(stage_.result).is_at(tensors[0]))
            step->tensor = (*graph_)[stage_.result].name;
        step->sources = std::exchange(unlisted_, {});
        // Only the latest are searched for repeats, so that a step with very many nodes is still listed in linear time.
        constexpr Index latest = 32;
        for (const Index source : sources_) {
            Index* const end = step->sources.end();
            if (std::find(end - lesser(std::ssize(step->sources), latest), end, source) == end)
                step->sources.push_back(source);
        }
        plan_->scratch_bytes = greater(plan_->scratch_bytes, step->needs.scratch_bytes());
        plan_->steps.push_back(std::move(step));
    }

    /// Until `finish`, an address has a storage for its index.
    ZANT_NOINLINE void refer(PlannedStep& step, const Placed& tensor) {
        if (!tensor) {
            step.tensors.push_back({});
            return;
        }
        const Storage& storage = placement_.storages()[tensor.storage];
        step.tensors.push_back({storage.space, tensor.storage, tensor.offset * size_of(tensor.type)});
        step.traffic += lesser(storage.bytes, tensor.bytes());
    }

    const Graph* graph_;
    const PlanningContext* context_;
    const Catalog* catalog_;
    const LoadOptions* options_;
    Plan* plan_;
    Placement<ValueGraph> placement_;
    std::vector<Tensor> constants_;
    WiredStage stage_;
    Indices sources_;
    Indices unlisted_;
};

template <class... Kernels>
constexpr bool all_write_once(List<Kernels...> /*kernels*/) {
    return (WritesOnce<Kernels> && ...);
}

/// The primitive of an anchor that the lowering knows.
template <class Anchor>
struct AnchorNode : Primitive, Anchor {
    explicit AnchorNode(const Anchor& anchor = {}, std::string_view name = {}) : Anchor{anchor} {
        label = name;
        is_anchor = true;
        writes_once = all_write_once(KernelsOf<Anchor>{});
    }

    ZANT_NOINLINE void emit(Emitter& emitter, const Node& node) const override {
        emitter.emit_anchor<Anchor>(*this, node);
    }
};

}  // namespace zant::inline ZANT_TARGET::detail
