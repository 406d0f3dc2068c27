// The chain of an ArgMax or ArgMin. It writes int64, so nothing can follow it.
#pragma once

#include <cstdint>

#include "../ops/arg_extreme.hpp"
#include "fuse.hpp"

namespace zant::inline ZANT_TARGET::detail {

template <class... Spelled>
class PositionChain : public DeclinedChain {
public:
    PositionChain(const auto&... /*objects*/) {  // NOLINT(google-explicit-constructor)
        static_assert(never<PositionChain>, "zant: ArgMax and ArgMin give int64, and must stand alone in their chain");
    }
};

template <bool Largest>
class PositionChain<ArgExtreme<Largest>> {
    using Op = ArgExtreme<Largest>;
    using Positions = View<std::int64_t>;

public:
    PositionChain() = default;
    explicit PositionChain(const Op& op) : op_{op} {}

    static constexpr std::string_view name() { return Op::label; }

    void operator()(const Input& x, const Positions& y) const { (*this)(Executor{}, x, y); }

    void operator()(const Executor& executor, Input x, const Positions& y) const {
        const Index axis = checked_axis(x, y);
        const Index count = y.shape().product();
        if (count == 0) return;
        const LinePlan plan = plan_lines(x.layout, {axis});
        if (plan.copies) {
            const Output copy = workspace(Workspace::input, dense(x.shape(), plan.order));
            copy_view(x, copy);
            x = copy;
        }
        const Dims order = surviving_order(plan.order, {axis}, y.layout.rank());
        const Layout wanted = dense(y.shape(), order);
        const bool detours = !same_places(y.layout, wanted);
        std::byte* const found = detours ? workspace(Workspace::output, count * Index{sizeof(std::int64_t)})
                                         : reinterpret_cast<std::byte*>(y.data);
        const ArgExtremeKernel kernel = op_.kernel(plan.lines);
        const Grid grid = make_grid({order}, &wanted, 1);
        const Needs needs = needs_of(kernel, grid, 0, 0);
        void* const tensors[]{found, const_cast<float*>(x.data)};
        Launch{run_kernel<ArgExtremeKernel, NoActivation>, &kernel, nullptr, &grid, nullptr, 0, &needs}.run(
            tensors, nullptr, nullptr, executor);
        const Layout target = transposed(y.layout, order);
        for (Index i = 0; i < count && detours; ++i) {
            store_as(reinterpret_cast<std::byte*>(y.data), offset_of(i, target.shape, target.strides, target.rank()),
                     load_as<std::int64_t>(found, i));
        }
    }

private:
    [[nodiscard]] Index checked_axis(const Input& x, const Positions& y) const {
        const Invocation call{name()};
        call.check_pointers({&x, 1});
        Fault fault;
        const Index axis = resolve_axis(op_.axis, x.shape(), fault);
        const Shape result = op_.output_shape(x.shape(), fault);
        if (x.shape()[axis] > ArgExtremeKernel::longest_line)
            fault.report("an axis may have at most ", ArgExtremeKernel::longest_line, " elements");
        check_output(y.layout, result, fault);
        if (y.data == nullptr && result.product() > 0) fault.report("a view of ", result, " has a null pointer");
        call.check(fault);
        return axis;
    }

    Op op_;
};

}  // namespace zant::inline ZANT_TARGET::detail
