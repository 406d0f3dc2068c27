// Chooses the cheapest of several algorithms for a convolution.
//
// An algorithm is a struct with three static functions of a `ConvRequest`:
//
//     bool takes(request)     whether it serves these filters and attributes. It must not look at the image's sizes or
//                             strides, since `Fuse` packs its weights before it sees an image. `is_padded`,
//                             `is_pointwise` and `pad` depend on those.
//     double cost(request)    in multiply-adds: 0 if it is always the best, and `unsuitable` for an image that it
//                             cannot take. The first of the cheapest is chosen.
//     Kernel plan(request)    its kernel, with the parameters set
//
// It may also have `is_slow_to_compile`, which leaves it out of `KernelSet::quick_to_compile`, and
// `ChannelOrder needs(request)`.
#pragma once

#include "../kernels/integer_sink.hpp"
#include "../kernels/window.hpp"
#include "lowered.hpp"

namespace zant::inline ZANT_TARGET::detail {

struct ConvRequest {
    Convolution conv;
    Target target;
    /// Whether Winograd's algorithm is allowed, and the weights can be transformed ahead of the run.
    bool winograd = false;
    /// Of a convolution on bytes.
    IntegerForm form{};
};

inline constexpr double unsuitable = 1e300;

/// The layout that a kernel needs of its input. With `planes` its result is in planes too, and otherwise channels last.
enum class ChannelOrder : std::uint8_t { any, last, planes };

template <class Algorithm>
constexpr ChannelOrder order_needed_by([[maybe_unused]] const ConvRequest& request) {
    if constexpr (requires { Algorithm::needs(request); }) return Algorithm::needs(request);
    return ChannelOrder::any;
}

template <class... Algorithms>
struct ConvChoice {
    using Kernels = List<decltype(Algorithms::plan(ConvRequest{}))...>;

    ConvRequest request;
    Index chosen = 0;
    double cost = 0;

    ZANT_COLD ZANT_NOINLINE constexpr explicit ConvChoice(const ConvRequest& given) : request{given} {
        const double costs[]{(Algorithms::takes(request) ? Algorithms::cost(request) : unsuitable)...};
        for (Index i = 1; i < Kernels::size; ++i) chosen = costs[i] < costs[chosen] ? i : chosen;
        cost = costs[chosen];
    }

    template <Index Position>
    [[nodiscard]] ZANT_COLD ZANT_NOINLINE constexpr auto kernel() const {
        return At<Position, Algorithms...>::plan(request);
    }

    [[nodiscard]] constexpr bool is_candidate(Index position) const {
        const bool takes[]{Algorithms::takes(request)...};
        return takes[position];
    }

    [[nodiscard]] constexpr ChannelOrder needed_order() const {
        const ChannelOrder orders[]{order_needed_by<Algorithms>(request)...};
        return orders[chosen];
    }

    /// An image's axes of one element drop out of the window, so the same filters can stand along different axes.
    [[nodiscard]] constexpr PackedForm form(Index position) const {
        const Window& window = request.conv.window;
        return {position, window.depth.kernel, window.height.kernel, window.width.kernel};
    }
};

template <class Algorithm, KernelSet Set>
concept IsLeftOut = Set == KernelSet::quick_to_compile && Algorithm::is_slow_to_compile;

template <class... Algorithms>
ConvChoice<Algorithms...> choice_of(List<Algorithms...> /*algorithms*/);

/// The choice among those of the algorithms that are in `Set`.
template <KernelSet Set, class... Algorithms>
using ChoiceAmong =
    decltype(choice_of(Join<std::conditional_t<IsLeftOut<Algorithms, Set>, List<>, List<Algorithms>>...>{}));

}  // namespace zant::inline ZANT_TARGET::detail
