// One call of a chain on the caller's views: checks them, finds scratch memory, and launches the kernel.
#pragma once

#include <cstdint>
#include <span>

#include "../kernels/launch.hpp"
#include "tensors.hpp"

namespace zant::inline ZANT_TARGET::detail {

inline void check_output(const Layout& layout, const Shape& result, Fault& fault) {
    if (layout.shape != result) {
        fault.report("the result is ", result, ", but the output view is ", layout.shape);
    }
    for (Index axis = 0; axis < layout.rank(); ++axis) {
        if (layout.shape[axis] > 1 && layout.strides[axis] == 0) fault.report("the output view has a stride of 0");
    }
}

/// What an anchor has planned for a call.
struct Planned {
    static constexpr Index most_inputs = 7;

    Shape result;
    Traversal traversal;
    const void* inputs[most_inputs]{};
    /// The caller's views among the kernel's inputs.
    const Input* views[most_inputs]{};
};

struct Invocation {
    /// The name of the chain's first operator, for messages.
    std::string_view label;
    /// What the tail reads.
    const Input* operands[max_operands]{};
    Index operand_count = 0;
    const Pass* pass = nullptr;
    const Output* output = nullptr;
    const Executor* executor = nullptr;

    void check(const Fault& fault) const {
        if (!fault) return;
        Fault named;
        named.report(label, ": ", fault.text);
        raise_error(named.text);
    }

    /// A call without a tail, on the same threads.
    [[nodiscard]] Invocation writing(const Output& target) const {
        return {.label = label, .output = &target, .executor = executor};
    }

    template <class Kernel, class Activation>
    ZANT_INLINE void launch(const Kernel& kernel, const Activation& activation, const Planned& planned) const {
        const auto needs = [](const void* erased, const Grid& grid, Index passes) {
            return needs_of(*static_cast<const Kernel*>(erased), grid, passes, 0);
        };
        run({run_kernel<Kernel, Activation>, &kernel, &activation}, needs, planned, WritesOnce<Kernel>);
    }

    /// Runs elementwise operators alone, whose operands broadcast to the output's shape.
    ZANT_NOINLINE void map() const {
        const Shape& shape = output->shape();
        launch(MapKernel{{shape.product()}}, NoActivation{}, {shape, {order_of(output->layout)}});
    }

    ZANT_NOINLINE void check_pointers(std::span<const Input> tensors) const {
        for (const Input& tensor : tensors) {
            if (tensor.data != nullptr || tensor.shape().product() == 0) continue;
            Fault fault;
            fault.report("a view of ", tensor.shape(), " has a null pointer");
            check(fault);
        }
    }

    ZANT_NOINLINE void check_weights(Index given, Index missing) const {
        Fault fault;
        if (given < missing)
            fault.report("the call lacks ", missing - given, " of the weights that the constructor did not get");
        if (given > missing) fault.report("the call has ", given - missing, " more tensors than the chain reads");
        check(fault);
    }

    [[nodiscard]] ZANT_NOINLINE Shape common_shape(const Shape& a, const Shape& b) const {
        const std::optional<Shape> wider = broadcast_shapes(a, b);
        Fault fault;
        if (!wider) fault.report("the shapes ", a, " and ", b, " do not broadcast");
        check(fault);
        return wider.value_or(a);
    }

    /// A dense layout of the shape that all broadcast to, in the order of the first that has that shape.
    [[nodiscard]] ZANT_NOINLINE Layout common_layout(const Layout& head, std::span<const Input* const> others) const {
        Shape shape = head.shape;
        for (const Input* other : others) shape = common_shape(shape, other->shape());
        if (shape == head.shape) return head;
        for (const Input* other : others) {
            if (other->shape() == shape) return dense(shape, order_of(other->layout));
        }
        return dense(shape);
    }

    /// Checks that a chain without an anchor, reading `tensors`, gives the output's shape.
    ZANT_NOINLINE void check_broadcast(std::span<const Input> tensors) const {
        Fault fault;
        Shape shape;
        for (const Input& tensor : tensors) shape = common_shape(shape, tensor.shape());
        if (shape != output->shape())
            fault.report("the result is ", shape, ", but the output view is ", output->shape());
        check(fault);
    }

private:
    using NeedsFunction = Needs (*)(const void* kernel, const Grid& grid, Index passes);

    ZANT_NOINLINE void check_views(const Planned& planned) const {
        Fault fault;
        check_output(output->layout, planned.result, fault);
        for (Index i = 0; i < operand_count; ++i) {
            if (!broadcasts_to(operands[i]->shape(), planned.result)) {
                fault.report("an operand of ", operands[i]->shape(), " does not broadcast to the result, ",
                             planned.result);
            }
        }
        check(fault);
    }

    /// Whether writing to the output could spoil something that is still to be read.
    [[nodiscard]] bool is_hazardous(const Planned& planned, bool writes_once) const {
        bool found =
            !writes_once && (output->integers != nullptr || !is_dense(output->layout, planned.traversal.order));
        for (const Input* input : planned.views) found = found || (input != nullptr && may_overlap(*input, *output));
        for (Index i = 0; i < operand_count; ++i) {
            const Input& operand = *operands[i];
            const bool is_output = operand.data == output->data && size_of(operand.type()) == size_of(output->type()) &&
                                   same_places(operand.layout, output->layout);
            found = found || (!(is_output && writes_once) && may_overlap(operand, *output));
        }
        return found;
    }

    ZANT_NOINLINE void run(Launch launch, NeedsFunction find_needs, const Planned& planned, bool writes_once) const {
        check_views(planned);
        if (planned.result.product() == 0) return;
        const bool detours = is_hazardous(planned, writes_once);
        const Output target = detours ? workspace(Workspace::output, dense(planned.result, planned.traversal.order),
                                                  writes_once ? output->integers : nullptr)
                                      : *output;
        Layout layouts[1 + max_operands];
        void* tensors[1 + max_operands + Planned::most_inputs];
        layouts[0] = target.layout;
        tensors[0] = target.data;
        for (Index i = 0; i < operand_count; ++i) {
            layouts[1 + i] = operands[i]->layout;
            tensors[1 + i] = const_cast<float*>(operands[i]->data);
        }
        for (Index i = 0; i < Planned::most_inputs; ++i) {
            // Kernels step through an empty input without reading it, which a null pointer does not allow.
            const bool stands_in = planned.views[i] != nullptr && planned.inputs[i] == nullptr;
            tensors[1 + operand_count + i] = stands_in ? target.data : const_cast<void*>(planned.inputs[i]);
        }
        Grid grid = make_grid(planned.traversal, layouts, 1 + operand_count);
        for (Index i = 0; i <= operand_count; ++i) {
            const IntegerAccess* integers = i == 0 ? target.integers : operands[i - 1]->integers;
            if (integers == nullptr) continue;
            grid.types[i] = integers->type;
            launch.transfer = integers->transfer;
        }
        launch.grid = &grid;
        launch.passes = pass;
        launch.pass_count = pass != nullptr ? 1 : 0;
        const Needs needs = find_needs(launch.kernel, grid, launch.pass_count);
        launch.needs = &needs;
        const Index workers = clamped(executor->threads, 1, needs.workers);
        launch.run(tensors, workspace(Workspace::scratch, needs.scratch_bytes() * workers), nullptr, *executor);
        if (detours) copy_view(target, *output);
    }
};

}  // namespace zant::inline ZANT_TARGET::detail
