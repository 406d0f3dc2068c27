// Lowers a network to a `StepList`. Each phase and each step is a constant of its own, as compilers limit the work of
// one evaluation.
#pragma once

#include <string_view>
#include <utility>

#include "../kernels/copy.hpp"
#include "../memory/arena.hpp"
#include "integers.hpp"
#include "stages.hpp"
#include "step.hpp"

namespace zant::inline ZANT_TARGET::detail::network {

template <class Vocabulary, class Described>
struct Scheduled {
    static constexpr const auto& network = Described::network;
    static constexpr auto heads = find_stages(network);

    template <Index First>
    using StageOf = StageAt<Vocabulary, Described, First>;

    template <std::size_t... I>
    static constexpr auto make(std::index_sequence<I...> /*stages*/) {
        Index (*const stages[])(Scheduler&){StageOf<heads[I]>::schedule..., nullptr};
        Schedule<network.nodes.size, network.parameters.size> result;
        Scheduler scheduler{network, result};
        for (Index id = 0, stage = 0; id < network.nodes.size;) {
            if (network.nodes[id].computes()) {
                id = stages[stage++](scheduler);
            } else {
                scheduler.pass_through(id++);
            }
        }
        return result;
    }

    static constexpr auto schedule = make(std::make_index_sequence<heads.size>{});
};

constexpr Step<CopyKernel> copy_step(const Job& job, const Place* places) {
    const Layout both[]{places[job.grid[0]].layout, places[job.grid[1]].layout};
    return {.kernel = {{both[0].shape.product()}, size_of(places[job.grid[0]].type)},
            .grid = make_grid(CopyKernel::traversal(both[0], both[1]), both, 2)};
}

template <class Whole, class Kernel>
constexpr auto stage_step(const Whole& whole, const PlannedKernel<Kernel>& planned, const Job& job,
                          const Place* places) {
    using Split = Stage<Whole>;
    return Step<Kernel, decltype(Split::activation(whole)), decltype(Split::Tail::of(whole))>{
        planned.kernel, Split::activation(whole), Split::Tail::of(whole), grid_of(job, places, planned.traversal)};
}

/// Step number `Position`, before its tensors have addresses.
template <class Planned, Index Position, Index Head = Planned::schedule.jobs[Position].head>
struct Draft {
    using Source = typename Planned::template StageOf<Head>;
    static constexpr const Job& job = Planned::schedule.jobs[Position];
    static constexpr const Place* places = Planned::schedule.places.items;
    static constexpr const Node& head = Planned::network.nodes[Head];

    static constexpr auto plan() {
        constexpr auto op = member<0>(Source::whole.ops);
        if constexpr (Convolves<decltype(op)>) {
            constexpr Convolution conv = convolution_of(op, job, places);
            constexpr auto kernel = plan_conv<choose_algorithm(conv, head.winograd && op.attributes.winograd)>(conv);
            return PlannedKernel<std::remove_const_t<decltype(kernel)>>{kernel, by_pixels(head.shape.size())};
        } else {
            return plan_kernel(op, head, job, places);
        }
    }

    static constexpr auto make_step() {
        if constexpr (head.reads_integers) {
            return IntegerDraft<Draft>::step();
        } else {
            return stage_step(Source::whole, plan(), job, places);
        }
    }

    static constexpr auto step = make_step();
    static constexpr std::string_view name = chain_name<typename Source::Whole>.text;
    /// The region that holds weights in the kernel's own form, or -1.
    static constexpr Index packed = head.weights.is(Operand::Kind::argument) ? places[job.inputs[1]].region : -1;
};

template <class Planned, Index Position>
struct Draft<Planned, Position, -1> {
    static constexpr Step<CopyKernel> step =
        copy_step(Planned::schedule.jobs[Position], Planned::schedule.places.items);
    static constexpr std::string_view name = "Copy";
    static constexpr Index packed = -1;
};

struct PackedSize {
    Index region;
    Index floats;
};

template <class Kernel>
constexpr PackedSize packed_size(Index region, const Kernel& kernel) {
    if constexpr (requires { kernel.packed_floats(); }) {
        if (region >= 0) return {region, kernel.packed_floats()};
    }
    return {-1, 0};
}

/// Where each region begins in the arena or in the weights, in bytes.
template <Index Regions>
struct Offsets {
    Index of[Regions]{};
    bool is_packed[Regions]{};
    Index tensor_bytes = 0;
    Index weight_bytes = 0;

    constexpr Offsets(const Region* regions, const PackedSize* sizes, Index steps) {
        Index floats[Regions]{};
        for (Index i = 0; i < Regions; ++i) floats[i] = regions[i].floats;
        for (const PackedSize* size = sizes; size != sizes + steps; ++size) {
            if (size->region < 0) continue;
            floats[size->region] = size->floats;
            is_packed[size->region] = true;
        }
        Lifetime lifetimes[Regions];
        std::size_t count = 0;
        for (Index i = 0; i < Regions; ++i) {
            const Index bytes = floats[i] * float_bytes;
            if (regions[i].space == Address::Space::arena) {
                lifetimes[count++] = {bytes, regions[i].first, regions[i].last};
            } else if (regions[i].space == Address::Space::constant) {
                of[i] = round_up(weight_bytes, weight_alignment(bytes));
                weight_bytes = of[i] + bytes;
            }
        }
        tensor_bytes = plan_arena({lifetimes, count}, steps);
        for (Index i = 0, next = 0; i < Regions; ++i) {
            if (regions[i].space == Address::Space::arena) of[i] = lifetimes[next++].offset;
        }
    }
};

template <class Drafted>
constexpr Drafted addressed(Drafted step, const Job& job, const Place* places, const Region* regions,
                            const Index* offsets) {
    for (Index i = 0; i < job.grid_tensors + std::ssize(job.inputs); ++i) {
        const Index place = i < job.grid_tensors ? job.grid[i] : job.inputs[i - job.grid_tensors];
        if (place < 0) continue;
        const Region& region = regions[places[place].region];
        const bool is_port = region.space == Address::Space::input || region.space == Address::Space::output;
        step.tensors[i] = {region.space, is_port ? region.index : 0,
                           offsets[places[place].region] + places[place].offset * size_of(places[place].type)};
    }
    return step;
}

template <class Planned, class Positions = std::make_index_sequence<Planned::schedule.jobs.size>>
struct Lowered;

template <class Planned, std::size_t... I>
struct Lowered<Planned, std::index_sequence<I...>> {
    static constexpr const auto& network = Planned::network;
    static constexpr const auto& schedule = Planned::schedule;
    static constexpr Index size = sizeof...(I);
    using Positions = std::index_sequence<I...>;

    template <std::size_t Position>
    using DraftAt = Draft<Planned, Position>;

    static constexpr PackedSize packed_sizes[]{packed_size(DraftAt<I>::packed, DraftAt<I>::step.kernel)...};
    static constexpr Offsets<schedule.regions.size> offsets{schedule.regions.items, packed_sizes, size};
    static constexpr std::array<std::string_view, sizeof...(I)> names{DraftAt<I>::name...};

    template <std::size_t Position>
    struct Addressed {
        static constexpr auto step = addressed(DraftAt<Position>::step, schedule.jobs[Position], schedule.places.items,
                                               schedule.regions.items, offsets.of);
    };

    using Steps = StepList<offsets.tensor_bytes, Addressed<I>::step...>;
};

}  // namespace zant::inline ZANT_TARGET::detail::network
