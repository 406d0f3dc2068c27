// Softmax, normalizations and reductions of a stream. They use the kernels of any other model:
//
//     for each frame: launch the kernel on that frame's channels
//     run the tail over the block
#pragma once

#include "../../kernels/launch.hpp"
#include "../../kernels/stream/frames.hpp"
#include "../../lowering/lower_weightless.hpp"

namespace zant::inline ZANT_TARGET::detail::network {

template <auto Op, Index Depth, Index Columns>
struct AlongChannels {
    static constexpr auto kernel = Op.kernel(plan_lines(dense({1, Depth}), {1}, false).lines);
    static constexpr Layout result = dense({1, Columns});
    static constexpr Grid grid = make_grid({row_major_order(2)}, &result, 1);
    static constexpr Needs needs = needs_of(kernel, grid, 0, 0);

    static constexpr Index scratch_floats() { return needs.scratch_bytes() / float_bytes; }

    template <Index Form, class Tail>
    ZANT_INLINE static void run(const stream::FrameCall& call, const Tail& tail) {
        using stream::row_floats;
        const Launch launch{run_kernel<std::remove_const_t<decltype(kernel)>, NoActivation>,
                            &kernel,
                            nullptr,
                            &grid,
                            nullptr,
                            0,
                            &needs};
        for (Index frame = 0; frame < call.frames; ++frame) {
            float* const y = call.y + frame * row_floats(Columns);
            store(y + row_floats(Columns) - lanes, 0);  // Stale lanes might be denormal, and slow.
            void* const tensors[]{y, const_cast<float*>(call.x) + frame * row_floats(Depth)};
            launch.run(tensors, reinterpret_cast<std::byte*>(call.scratch), nullptr);
        }
        tail.in_place(call.y, call.frames, Columns);
    }
};

}  // namespace zant::inline ZANT_TARGET::detail::network
