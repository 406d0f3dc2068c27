// Offers a convolution or a product the kernel of bfloat16, beside the kernel of floats that it would otherwise get.
//
// Only a `KernelSet` with bfloat16 comes here. The other units do not include this header.
#pragma once

#include "../kernels/bf16_product.hpp"
#include "lower_conv.hpp"
#include "lower_product.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The kernels of `Choice`, and after them the one of bfloat16.
template <class Choice>
struct OrBf16 {
    using Kernels = Join<typename Choice::Kernels, List<Bf16ProductKernel>>;
    static constexpr Index last = Choice::Kernels::size;

    Choice floats;
    Index chosen = floats.chosen;
    /// Set if it takes the weights, even where it does not suit this input.
    std::optional<Bf16ProductKernel> rounding{};

    template <Index Position>
    [[nodiscard]] constexpr auto kernel() const {
        if constexpr (Position == last) {
            return *rounding;
        } else {
            return floats.template kernel<Position>();
        }
    }

    [[nodiscard]] constexpr bool is_candidate(Index position) const {
        return position == last ? rounding.has_value() : floats.is_candidate(position);
    }
    [[nodiscard]] constexpr PackedForm form(Index position) const {
        return position == last ? PackedForm{-1} : floats.form(position);
    }
};

template <class Choice>
constexpr Lowered<OrBf16<Choice>> or_bf16(const Lowered<Choice>& floats) {
    return {{floats.choice}, floats.traversal, floats.input_order, floats.packs, floats.takes_strided_operands};
}

/// The instructions that a layer is chosen for. Emulation chooses as for the fastest, which take the most layers.
template <KernelSet Set>
constexpr Bf16Unit bf16_unit(const OperandLayouts& operands, const Target& target, LoweringOptions<Set> options) {
    if (!options.bf16 || !operands.constant_weights) return Bf16Unit::none;
    return Set == KernelSet::emulated_bf16 ? Bf16Unit::tiles : target.bf16;
}

/// Whether the filters give the matrix units enough to do. The first layer of a network seldom does.
constexpr bool has_bf16_filters(const Convolution& conv) {
    constexpr Index fewest_channels = 8;
    return conv.group_inputs() >= fewest_channels && conv.group_outputs() > 1 && !conv.window.is_spaced();
}

/// In multiply-adds of floats, as the costs of lower_conv.hpp are. They are estimates from counts of instructions.
ZANT_COLD ZANT_NOINLINE constexpr double bf16_cost(const Bf16ProductKernel& kernel, Bf16Unit unit) {
    struct Speed {
        /// How many terms take the time of one multiply-add. AMX's peak is 16, but its loads allow less than half.
        double gain;
        Index terms_at_once;
    };
    constexpr Speed speeds[]{{1, 1}, {2, 2}, {2.5, 4}, {6, Bf16Block::depth_step}};
    // Storing and finishing a sum; starting to round a run of inputs; and setting up the step.
    constexpr double per_sum = 12;
    constexpr double per_run = 64;
    constexpr double per_step = 4000;
    const Speed speed = speeds[static_cast<int>(unit)];
    const Window& window = kernel.conv.window;
    const Index runs = window.taps() / (kernel.joins_taps() ? window.width.kernel : 1);
    const double sum = static_cast<double>(round_up(kernel.depth(), speed.terms_at_once)) / speed.gain + per_sum;
    const double row = sum * static_cast<double>(kernel.panels() * Bf16Block::panel_width) +
                       per_copied * static_cast<double>(kernel.depth()) + per_run * static_cast<double>(runs);
    return per_step + row * static_cast<double>(window.outputs() * kernel.conv.groups);
}

template <std::derived_from<ConvAnchor> Anchor, KernelSet Set>
    requires(has_bf16(Set))
constexpr auto lower(const Anchor& anchor, const OperandLayouts& operands, const Target& target,
                     LoweringOptions<Set> options) {
    auto lowered = or_bf16(lower(anchor, operands, target, LoweringOptions{options.winograd}));
    const Bf16Unit unit = bf16_unit(operands, target, options);
    const Convolution conv = anchor.geometry.over(operands.x, operands.weights);
    if (unit == Bf16Unit::none || !has_bf16_filters(conv)) return lowered;

    const Traversal traversal = by_pixels(operands.x.rank());
    const bool copies = !conv.window.is_channels_last();
    const auto kernel = Bf16ProductKernel::plan(
        copies ? anchor.geometry.over(dense(operands.x.shape, traversal.order), operands.weights) : conv);
    lowered.choice.rounding = std::optional{kernel};
    if (bf16_cost(kernel, unit) + (copies ? relayout_cost(conv) : 0) < lowered.choice.floats.cost) {
        lowered.choice.chosen = lowered.choice.last;
        lowered.traversal = traversal;
        lowered.input_order = copies ? std::optional{traversal.order} : std::nullopt;
    }
    return lowered;
}

/// The first matrix of a product, as a convolution.
constexpr Convolution as_convolution(const ProductKernel& product) {
    return {.window = {.channels = product.depth,
                       .depth = {},
                       .height = {},
                       .width = {.input = product.rows, .step = product.a.row, .output = product.rows}},
            .outputs = product.columns,
            .filters = {.output = product.b.column, .input = product.b.row}};
}

template <KernelSet Set>
    requires(has_bf16(Set))
constexpr auto lower(const ProductAnchor& anchor, const OperandLayouts& operands, const Target& target,
                     LoweringOptions<Set> options) {
    auto lowered = or_bf16(lower(anchor, operands, target, LoweringOptions{options.winograd}));
    const Bf16Unit unit = bf16_unit(operands, target, options);
    if (unit == Bf16Unit::none || !lowered.packs) return lowered;

    const GemmAttributes& attributes = anchor.attributes;
    const auto product_of = [&](const Layout& x) {
        return plan_matmul(oriented(x, attributes.transA), oriented(operands.weights, attributes.transB),
                           operands.addend ? &*operands.addend : nullptr, operands.result, true)
            .kernel;
    };
    // The kernel takes one matrix with dense rows.
    const Dims order = attributes.transA ? Dims{1, 0} : row_major_order(operands.x.rank());
    ProductKernel product = product_of(operands.x);
    const bool copies = product.a.column != 1 || product.batch.product() != 1;
    if (copies) product = product_of(dense(operands.x.shape, order));
    const Convolution conv = as_convolution(product);
    if (!has_bf16_filters(conv)) return lowered;

    Bf16ProductKernel kernel = Bf16ProductKernel::plan(conv);
    kernel.alpha = attributes.alpha;
    kernel.beta = attributes.beta;
    kernel.addend_step = product.c.row;
    lowered.choice.rounding = std::optional{kernel};
    const bool suits = product.batch.product() == 1 && product.c.column == 1;
    if (suits &&
        bf16_cost(kernel, unit) + (copies ? relayout_cost(conv) : 0) < conv_algorithm::Direct::cost({conv, target})) {
        lowered.choice.chosen = lowered.choice.last;
        lowered.input_order = copies ? std::optional{order} : std::nullopt;
    }
    return lowered;
}

/// The instructions that pay in this process, as a function that the walker can look up like a kernel.
struct UsableBf16 {
    static Bf16Unit apply() { return bf16_is_faster() ? native_bf16 : Bf16Unit::none; }
};

}  // namespace zant::inline ZANT_TARGET::detail
