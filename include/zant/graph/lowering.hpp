// What a primitive uses to turn itself into steps: its inputs in memory, a place for its result, and the stage's tail.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <vector>

#include "../kernels/copy.hpp"
#include "../kernels/pack.hpp"
#include "../kernels/transfer.hpp"
#include "../ops/quantize.hpp"
#include "options.hpp"
#include "placement.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// A chain's nodes as links, and the values that its arguments stand for.
struct WiredStage {
    RuntimeChain chain;
    std::vector<ValueId> arguments;
    std::string name;
    ValueId result = no_value;
};

class Lowering {
public:
    Lowering(const Graph& graph, const Catalog& catalog, const LoadOptions& options, Plan& plan)
        : graph_{&graph}, catalog_{&catalog}, options_{&options}, plan_{&plan}, placement_{graph} {}

    [[nodiscard]] const Graph& graph() const { return *graph_; }
    [[nodiscard]] const LoadOptions& options() const { return *options_; }
    [[nodiscard]] Placement& placement() { return placement_; }

    /// The stage that `emit` completes, and the ONNX nodes that its steps are listed with.
    void begin(WiredStage stage, std::vector<Index> sources) {
        stage_ = std::move(stage);
        sources_ = std::move(sources);
    }

    /// A value as it lies, with any strides.
    Placed input(ValueId id) { return placement_.of(id); }

    /// A value that is dense in `order`, by way of a copy if need be.
    ZANT_COLD Placed input(ValueId id, const Dims& order) {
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

    /// Weights in the form that `kernel` reads: packed now if they are constant, or else by a step.
    template <class Kernel>
    ZANT_COLD Placed packed(const Kernel& kernel, const Placed& weights) {
        const Shape shape{kernel.packed_floats()};
        const Storage& storage = placement_.storages()[weights.storage];
        if (storage.space != Address::Space::constant) {
            const Placed target = placement_.temporary(ElementType::float32, dense(shape));
            emit_into(PackKernel<Kernel>{kernel}, target, {weights}, "Pack");
            return target;
        }
        const Tensor result{ElementType::float32, shape};
        kernel.pack(
            reinterpret_cast<const float*>(storage.constant.bytes().data() + weights.offset * size_of(weights.type)),
            static_cast<float*>(result.data()));
        return placement_.constant(result);
    }

    /// The step that ends the stage: `kernel`, which produces the node's result as `traversal` says, and then the tail.
    ZANT_COLD void emit(const AnyKernel& kernel, const Traversal& traversal, std::initializer_list<Placed> inputs) {
        auto step = std::make_unique<PlannedStep>();
        const Bindings bindings = step->tail.assign(stage_.chain, kernel.type->takes_activation, *catalog_);
        std::vector<Placed> tensors{
            placement_.choose(stage_.result, traversal.order, kernel.type->writes_once ? Fit::any : Fit::exact)};
        for (Index i = step->tail.anchored ? 1 : 0; i < bindings.count; ++i) {
            tensors.push_back(input(stage_.arguments[bindings.operands[i].index]));
        }
        step->name = stage_.name;
        for (Index i = 0; i < stage_.chain.size(); ++i) {
            const Operator* op = stage_.chain.instances[i].op;
            step->rewritten += text(i == 0 ? "" : ", ", op != nullptr ? op->label : stage_.chain.links[i].op);
        }
        // Without an anchor nothing dictates the order, so the output's is the best.
        const Traversal actual = step->tail.anchored ? traversal : Traversal{order_of(tensors[0].layout)};
        add(std::move(step), kernel, actual, tensors, inputs, true);
    }

    /// A step without a tail, whose grid is `tensors`, the result first; `inputs` may be written too.
    ZANT_COLD void emit_over(const AnyKernel& kernel, const Traversal& traversal, const std::vector<Placed>& tensors,
                             std::initializer_list<Placed> inputs, std::string_view name = {}) {
        auto step = std::make_unique<PlannedStep>();
        step->name = step->rewritten = name.empty() ? stage_.name : std::string{name};
        add(std::move(step), kernel, traversal, tensors, inputs, false);
    }

    /// The same for a kernel that addresses its dense result itself.
    ZANT_COLD void emit_into(const AnyKernel& kernel, const Placed& result, std::initializer_list<Placed> inputs,
                             std::string_view name = {}) {
        emit_over(kernel, {order_of(result.layout)}, {result}, inputs, name);
    }

    /// `source` broadcasts to `target`.
    ZANT_COLD void copy(const Placed& source, const Placed& target) {
        if (source.is_at(target)) return;
        const CopyKernel kernel{{target.shape().product()}, size_of(target.type)};
        emit_over(kernel, CopyKernel::traversal(target.layout, expanded(source.layout, target.shape())),
                  {target, source}, {}, "Copy");
    }

    /// Lists nodes that need no step under the step that is next.
    void note(const std::vector<Index>& sources) { unlisted_.insert(unlisted_.end(), sources.begin(), sources.end()); }

    /// Lists what is left under the last step.
    ZANT_COLD void finish() {
        if (!plan_->steps.empty())
            plan_->steps.back()->sources.insert(plan_->steps.back()->sources.end(), unlisted_.begin(), unlisted_.end());
    }

private:
    ZANT_COLD void add(std::unique_ptr<PlannedStep> step, const AnyKernel& kernel, const Traversal& traversal,
                       const std::vector<Placed>& tensors, std::initializer_list<Placed> inputs, bool has_tail) {
        if (tensors[0].shape().product() == 0) return;
        Layout layouts[1 + max_operands];
        for (std::size_t i = 0; i < tensors.size(); ++i) layouts[i] = tensors[i].layout;
        step->grid = make_grid(traversal, layouts, std::ssize(tensors));
        for (std::size_t i = 0; has_tail && i < tensors.size(); ++i) {
            if (is_quantized(tensors[i].type)) step->grid.types[i] = tensors[i].type;
        }
        for (const Placed& tensor : tensors) refer(*step, tensor);
        for (const Placed& tensor : inputs) refer(*step, tensor);
        step->kernel.reserve(kernel.bytes);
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
        if (placement_.is_at(stage_.result, tensors[0])) step->tensor = (*graph_)[stage_.result].name;
        step->sources = std::exchange(unlisted_, {});
        for (const Index source : sources_) {
            if (std::find(step->sources.end() - lesser(std::ssize(step->sources), 32), step->sources.end(), source) ==
                step->sources.end()) {
                step->sources.push_back(source);
            }
        }
        plan_->scratch_bytes = greater(plan_->scratch_bytes, step->needs.scratch_bytes());
        plan_->steps.push_back(std::move(step));
    }

    ZANT_COLD void refer(PlannedStep& step, const Placed& tensor) const {
        if (!tensor) {
            step.tensors.emplace_back();
            return;
        }
        const Storage& storage = placement_.storages()[tensor.storage];
        step.tensors.push_back({storage.space, tensor.storage, tensor.offset * size_of(tensor.type)});
        step.traffic += lesser(storage.bytes, tensor.shape().product() * size_of(tensor.type));
    }

    const Graph* graph_;
    const Catalog* catalog_;
    const LoadOptions* options_;
    Plan* plan_;
    Placement placement_;
    WiredStage stage_;
    std::vector<Index> sources_;
    std::vector<Index> unlisted_;
};

}  // namespace zant::inline ZANT_TARGET::detail
