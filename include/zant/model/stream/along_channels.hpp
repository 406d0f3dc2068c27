// Softmax, normalizations and reductions of a stream. They use the kernels of any other model:
//
//     for each frame: launch the kernel on that frame's channels
//     run the tail over the block
#pragma once

#include "../../kernels/launch.hpp"
#include "../../lowering/lower_weightless.hpp"
#include "frames.hpp"

namespace zant::inline ZANT_TARGET::detail::network {

template <class Op, Index Depth, Index Columns>
struct AlongChannels : FrameKernel {
    static constexpr Lines lines = plan_lines(dense({1, Depth}), {1}, false).lines;
    static constexpr Layout result = dense({1, Columns});
    static constexpr Grid grid = make_grid({row_major_order(2)}, &result, 1);
    static constexpr Needs needs = needs_of(Op{}.kernel(lines), grid, 0, 0);
    static constexpr Index scratch_floats = needs.scratch_bytes() / float_bytes;

    using Kernel = decltype(Op{}.kernel(lines));
    Kernel kernel;

    template <class Tail>
    ZANT_NOINLINE void run(const FrameCall& call, const Tail& tail) const {
        const Launch launch{run_kernel<Kernel, NoActivation>, &kernel, nullptr, &grid, nullptr, 0, &needs};
        for (Index frame = 0; frame < call.frames; ++frame) {
            float* const y = call.y + frame * row_floats(Columns);
            store(y + row_floats(Columns) - lanes, 0);  // Stale lanes might be denormal, and slow.
            void* const tensors[]{y, const_cast<float*>(call.x) + frame * row_floats(Depth)};
            launch.run(tensors, reinterpret_cast<std::byte*>(call.scratch), nullptr);
        }
        tail.template in_place<Columns>(call.y, call.frames);
    }
};

}  // namespace zant::inline ZANT_TARGET::detail::network
