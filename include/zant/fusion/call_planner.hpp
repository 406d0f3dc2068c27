// Plans one call of a chain: checks the views, finds memory for the values between steps, and records the steps.
#pragma once

#include <new>
#include <optional>

#include "stage_call.hpp"

namespace zant::inline ZANT_TARGET::detail {

class CallPlanner {
public:
    /// The plan is built in `memory`.
    ZANT_COLD CallPlanner(std::span<std::byte> memory, Arguments arguments, const IntegerCode& integers)
        : free_{memory}, arguments_{arguments}, integers_{integers} {
        auto* const assumptions = static_cast<Assumption*>(take(std::ssize(arguments) * Index{sizeof(Assumption)}));
        plan_.assumptions = {assumptions, arguments.size()};
        for (std::size_t i = 0; i < arguments.size(); ++i) {
            const Argument& given = arguments[i];
            new (assumptions + i)
                Assumption{*given.layout, given.type, aliasing_of(given, arguments.back()), given.data == nullptr};
        }
    }

    [[nodiscard]] const CallPlan& plan() const { return plan_; }
    [[nodiscard]] Index inputs() const { return std::ssize(arguments_) - 1; }
    [[nodiscard]] CallTensor output() const { return argument(inputs()); }

    [[nodiscard]] ZANT_COLD CallTensor argument(Index position) const {
        const Argument& given = arguments_[position];
        if (given.data == nullptr && given.layout->shape.product() != 0)
            fail("a view of ", given.layout->shape, " has a null pointer");
        return {{position, 0}, *given.layout, given.type};
    }

    /// `position` is that of the stage's first operator in the chain, and `label` its name, for messages.
    ZANT_COLD void begin_stage(Index position, std::string_view label) {
        position_ = position;
        label_ = label;
        for (Index i = value_count_ - 1; i >= 0; --i) {
            if (values_[i].last_reader < position) values_[i] = values_[--value_count_];
        }
    }

    void check(const Fault& fault) const { raise_if_any(label_, fault); }

    template <class... Parts>
    ZANT_COLD void fail(const Parts&... parts) const {
        Fault fault;
        fault.report(parts...);
        check(fault);
    }

    ZANT_COLD void check_weights(Index given, Index missing) const {
        if (given < missing)
            fail("the call lacks ", missing - given, " of the weights that the constructor did not get");
        if (given > missing) fail("the call has ", given - missing, " more tensors than the chain reads");
    }

    [[nodiscard]] ZANT_COLD Shape common_shape(const Shape& a, const Shape& b) const {
        const std::optional<Shape> wider = broadcast_shapes(a, b);
        if (!wider) fail("the shapes ", a, " and ", b, " do not broadcast");
        return wider.value_or(a);
    }

    /// The value of a tensor of one float, unless a step is still to compute it. The plan then depends on that value.
    ZANT_COLD std::optional<float> value_of(const CallTensor& tensor) {
        const auto [base, offset] = tensor.address;
        if (tensor.shape().product() != 1 || base == CallAddress::workspace) return std::nullopt;
        const void* const own = reinterpret_cast<void*>(offset);  // NOLINT(performance-no-int-to-ptr): it was one.
        const auto* const data = static_cast<const std::byte*>(base >= 0 ? arguments_[base].data : own);
        if (base >= 0) {
            plan_.assumptions[base].is_value_known = true;
            plan_.assumptions[base].bits = load_as<std::uint32_t>(data);
        }
        return load_as<float>(data);
    }

    /// Adds the steps of a lowered anchor and its tail, and returns the result. `inputs[0]` may be replaced by a copy.
    template <class Choice, class Activation>
    ZANT_COLD CallTensor add_anchor(const Lowered<Choice>& lowered, const Activation& activation, const Shape& shape,
                                    std::span<CallTensor> inputs, const StageCall& stage) {
        if (lowered.input_order) inputs[0] = copied(inputs[0], *lowered.input_order);
        CallTensor result;
        visit_kernel(lowered.choice, lowered.choice.chosen, [&](const auto& kernel) {
            result = add_kernel(KernelCall::of(kernel, activation), lowered.traversal, shape, inputs, stage);
        });
        return result;
    }

    /// Adds a tail as a step of its own. If it follows an anchor, `first` is the anchor's result.
    ZANT_COLD ZANT_NOINLINE CallTensor add_map(const StageCall& stage, const CallTensor* first = nullptr) {
        GridTensors grid{stage, first};
        Layout layouts[max_operands]{};
        Shape shape;
        for (Index i = 1; i < grid.count; ++i) {
            layouts[i - 1] = grid.tensors[i].layout;
            shape = common_shape(shape, layouts[i - 1].shape);
        }
        const Traversal traversal{goes_to_output(stage, shape) ? order_of(output().layout)
                                                               : elementwise_order(layouts, grid.count - 1, shape)};
        return add_placed(KernelCall::of(MapKernel{{shape.product()}}), traversal, shape, grid, {}, stage, false);
    }

    /// Adds a kernel that produces `shape` as `traversal` says, and then the stage's tail.
    ZANT_COLD ZANT_NOINLINE CallTensor add_kernel(const KernelCall& kernel, const Traversal& traversal,
                                                  const Shape& shape, CallTensors inputs, StageCall stage) {
        GridTensors grid{stage, nullptr};
        for (Index i = 1; i < grid.count; ++i) {
            const Shape& operand = grid.tensors[i].shape();
            if (broadcasts_to(operand, shape)) continue;
            if (stage.enlarging.apply == nullptr)
                fail("an operand of ", operand, " does not broadcast to the result, ", shape);
            // A gate is computed once for each of its values, and not for each element that it multiplies.
            const CallTensor gate = add_kernel(kernel, traversal, shape, inputs, {.tail = stage.gate});
            stage.tail = stage.enlarging;
            return add_map(stage, &gate);
        }
        // Such a kernel leaves floats in its result for the tail to read back, and integers have no room for them.
        if (!kernel.writes_once && stage.tail.apply != nullptr && is_quantized(stage.type)) {
            const CallTensor floats = add_kernel(kernel, traversal, shape, inputs, {});
            return add_map(stage, &floats);
        }
        return add_placed(kernel, traversal, shape, grid, inputs, stage, true);
    }

    [[nodiscard]] ZANT_COLD bool goes_to_output(const StageCall& stage, const Shape& shape) const {
        const CallTensor y = output();
        if (stage.output == StageCall::Output::required) {
            if (y.shape() != shape) fail("the result is ", shape, ", but the output view is ", y.shape());
            for (Index axis = 0; axis < shape.size(); ++axis) {
                if (shape[axis] > 1 && y.layout.strides[axis] == 0) fail("the output view has a stride of 0");
            }
            return true;
        }
        bool fits = stage.output == StageCall::Output::optional && y.shape() == shape && y.type == stage.type;
        for (Index i = 0; i < inputs(); ++i) fits = fits && plan_.assumptions[i].aliasing == Aliasing::none;
        return fits;
    }

private:
    /// A step's result, and the tensors that its tail reads.
    struct GridTensors {
        CallTensor tensors[1 + max_operands];
        Index count = 1;

        ZANT_COLD GridTensors(const StageCall& stage, const CallTensor* first) {
            if (first != nullptr) tensors[count++] = *first;
            for (Index i = 0; stage.tail.inputs != nullptr && i < stage.tail.inputs->count; ++i) {
                const Operand& operand = stage.tail.inputs->operands[i];
                if (operand.is(Operand::Kind::argument)) tensors[count++] = stage.tensors[operand.index];
            }
        }
    };

    /// Bytes of the workspace that are in use.
    struct LiveValue {
        Index begin;
        Index end;
        Index last_reader;
    };

    static constexpr Index most_live_values = 64;

    ZANT_COLD void* take(Index bytes) {
        if (bytes > std::ssize(free_)) raise_error("a chain's plan has outgrown its memory, which is a fault of zant");
        void* const start = free_.data();
        free_ = free_.subspan(bytes);
        return start;
    }

    /// A place in the lowest gap of the workspace that holds it.
    ZANT_COLD ZANT_NOINLINE CallTensor temporary(const Shape& shape, const Dims& order, ElementType type,
                                                 Index last_reader = 0) {
        const Index bytes = round_up(shape.product() * size_of(type), alignment);
        Index begin = 0;
        for (Index i = 0; i < value_count_; ++i) {
            if (begin >= values_[i].end || begin + bytes <= values_[i].begin) continue;
            begin = values_[i].end;
            i = -1;
        }
        if (value_count_ == most_live_values) fail("the chain keeps more than ", most_live_values, " values at once");
        values_[value_count_++] = {begin, begin + bytes, greater(last_reader, position_)};
        plan_.value_bytes = greater(plan_.value_bytes, begin + bytes);
        return {{CallAddress::workspace, static_cast<std::uintptr_t>(begin)}, dense(shape, order), type};
    }

    ZANT_COLD ZANT_NOINLINE CallTensor copied(const CallTensor& source, const Dims& order) {
        const CallTensor target = temporary(source.shape(), order, source.type);
        copy(source, target);
        return target;
    }

    /// `CopyKernel` for floats alone, which compiles sooner.
    static void copy_floats(const void* kernel, const void* /*activation*/, const Call& call, Range items) {
        const Epilogue& both = call.epilogue;
        for_each_block(*both.grid, static_cast<const CopyKernel*>(kernel)->elements.of(items), [&](const Block& block) {
            copy_rect(both.rect(1, block.row, block.column), both.rect(0, block.row, block.column), block.rows,
                      block.columns);
        });
    }

    ZANT_COLD ZANT_NOINLINE void copy(const CallTensor& source, const CallTensor& target) {
        const CopyKernel kernel{{target.shape().product()}, size_of(target.type)};
        GridTensors grid{{}, &source};
        grid.tensors[0] = target;
        record(KernelCall::of(kernel, KernelCall::no_activation,
                              target.type == ElementType::float32 ? copy_floats : integers_.copy),
               CopyKernel::traversal(target.layout, source.layout), grid, {}, Pass{});
    }

    [[nodiscard]] Aliasing aliasing_with_output(const CallTensor& tensor) const {
        return tensor.address.base >= 0 ? plan_.assumptions[tensor.address.base].aliasing : Aliasing::none;
    }

    /// Gives a step's result its place. It reaches the output by way of a copy if the kernel cannot write that layout,
    /// or would overwrite what it has still to read.
    ZANT_COLD ZANT_NOINLINE CallTensor add_placed(const KernelCall& kernel, const Traversal& traversal,
                                                  const Shape& shape, GridTensors& grid, CallTensors inputs,
                                                  const StageCall& stage, bool anchored) {
        const bool to_output = goes_to_output(stage, shape);
        bool is_direct = to_output && (kernel.writes_once || is_dense(output().layout, traversal.order));
        for (const CallTensor& input : inputs) is_direct = is_direct && aliasing_with_output(input) == Aliasing::none;
        for (Index i = 1; i < grid.count; ++i) {
            const Aliasing aliasing = aliasing_with_output(grid.tensors[i]);
            is_direct = is_direct &&
                        (aliasing == Aliasing::none || (aliasing == Aliasing::same_elements && kernel.writes_once));
        }
        grid.tensors[0] = is_direct ? output() : temporary(shape, traversal.order, stage.type, stage.last_reader);
        const TailCode& tail = stage.tail;
        record(kernel, traversal, grid, inputs,
               only_pass(tail.apply, tail.operators, grid.count - 1 + Index{anchored}, anchored));
        if (is_direct || stage.output != StageCall::Output::required) return grid.tensors[0];
        copy(grid.tensors[0], output());
        return output();
    }

    ZANT_COLD ZANT_NOINLINE void record(const KernelCall& kernel, const Traversal& traversal, const GridTensors& grid,
                                        CallTensors inputs, const Pass& pass) {
        if (grid.tensors[0].shape().product() == 0) return;
        auto* const step = new (take(sizeof(CallStep))) CallStep{};
        void* const parameters = __builtin_memcpy(take(round_up(kernel.bytes, alignof(CallStep))), kernel.parameters,
                                                  static_cast<std::size_t>(kernel.bytes));
        Layout layouts[1 + max_operands]{};
        for (Index i = 0; i < grid.count; ++i) layouts[i] = grid.tensors[i].layout;
        step->grid = make_grid(traversal, layouts, grid.count);
        for (Index i = 0; i < grid.count; ++i) {
            if (kernel.converts && is_quantized(grid.tensors[i].type)) step->grid.types[i] = grid.tensors[i].type;
            step->tensors[step->tensor_count++] = grid.tensors[i].address;
        }
        for (const CallTensor& input : inputs) step->tensors[step->tensor_count++] = input.address;

        const Index passes = pass.apply != nullptr ? 1 : 0;
        step->kernel_name = kernel.name;
        step->pass = pass;
        step->needs = kernel.needs(parameters, step->grid, passes);
        step->launch = {kernel.function, parameters, kernel.activation, &step->grid,
                        &step->pass,     passes,     &step->needs,      integers_.transfer};
        plan_.scratch_bytes = greater(plan_.scratch_bytes, step->needs.scratch_bytes());
        plan_.most_workers = greater(plan_.most_workers, step->needs.workers);
        (last_step_ != nullptr ? last_step_->next : plan_.steps) = step;
        last_step_ = step;
    }

    std::span<std::byte> free_;
    Arguments arguments_;
    IntegerCode integers_;
    CallPlan plan_;
    CallStep* last_step_ = nullptr;
    Index position_ = 0;
    std::string_view label_;
    LiveValue values_[most_live_values]{};
    Index value_count_ = 0;
};

}  // namespace zant::inline ZANT_TARGET::detail
