// The weights that a chain keeps: plain copies, and the packed forms that its kernels read.
#pragma once

#include "../lowering/lower_conv.hpp"
#include "../lowering/lower_product.hpp"
#include "quantized_weights.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Whether weights were left out. An empty tensor may have a null pointer too.
constexpr bool is_absent(const View<const float>& weights) {
    return weights.data == nullptr && weights.shape().product() != 0;
}

/// A dense copy of a view, so that the caller's array need not outlive the chain.
class OwnedTensor {
public:
    OwnedTensor() = default;

    ZANT_NOINLINE explicit OwnedTensor(const View<const float>& source) : layout_{dense(source.shape())} {
        if (is_absent(source)) return;
        const Layout& from = source.layout;
        const Index count = from.shape.product();
        memory_.reserve(count * float_bytes);
        const bool is_plain = is_row_major(from);
        for (Index i = 0; i < count; ++i)
            memory_.floats()[i] = source.data[is_plain ? i : offset_of(i, from.shape, from.strides, from.rank())];
    }

    [[nodiscard]] const float* data() const { return memory_.floats(); }
    [[nodiscard]] CallTensor tensor() const { return CallTensor::at(data(), layout_); }

private:
    Buffer memory_;
    Layout layout_{};
};

/// A small input that a convolution's filters fit on. An axis of one element may drop out of the window, which changes
/// how weights are packed. So bit i of `variant` asks for one element along spatial axis i, if the filters have one
/// there.
ZANT_COLD inline Shape sample_image(const Shape& weights, const ConvAttributes& attributes, bool transposed,
                                    Index variant) {
    const auto attribute = [](const Dims& values, Index i) {
        return i < values.size() ? clamped(values[i], 0, largest_attribute) : 0;
    };
    const Index rank = weights.size() - 2;
    Shape image{1, transposed ? weights[0] : weights[1] * attributes.group};
    for (Index i = 0; i < rank; ++i) {
        const Index kernel = weights[2 + i];
        const Index cropped = transposed ? attribute(attributes.pads, i) + attribute(attributes.pads, rank + i) : 0;
        const bool is_single = kernel == 1 && (variant >> i & 1) != 0;
        image.push_back(is_single ? 1 : cropped + 1 + kernel * greater(attribute(attributes.dilations, i), 1));
    }
    return image;
}

/// Weights in every form that the lowering may ask for. They are made at once, so that no call allocates for them.
class PackedWeights {
public:
    [[nodiscard]] bool empty() const { return memory_.size() == 0; }

    [[nodiscard]] ZANT_COLD CallTensor find(const PackedForm& form) const {
        for (Index at = 0; at < memory_.size();) {
            const auto header = load_as<Header>(memory_.data() + at);
            if (header.form == form) return CallTensor::at(memory_.data() + at + header_bytes);
            at += header_bytes + header.bytes;
        }
        return {};
    }

    /// The form that the chosen kernel reads.
    [[nodiscard]] ZANT_COLD CallTensor chosen(const auto& choice) const {
        const CallTensor found = find(choice.form(choice.chosen));
        if (!found) raise_error("the weights are not packed for the chosen kernel, which is a fault of zant");
        return found;
    }

    /// `weights` is what the kernel's `pack` takes.
    void add(const PackedForm& form, const auto& kernel, auto weights) {
        kernel.pack(weights, append({form, round_up(kernel.packed_floats() * float_bytes, alignment)}));
    }

    /// Lowers a convolution or a product for sample inputs. `resolve` makes its anchor, as `anchor_of` does.
    template <KernelSet Set, class Op>
    ZANT_COLD void add_all(const Op& op, const Layout& layout, auto weights, Fault& fault, auto resolve) {
        for (Index variant = 0; variant < (Convolves<Op> ? Index{1} << (layout.rank() - 2) : 1); ++variant) {
            OperandLayouts operands{.weights = layout, .x_type = ElementType::uint8, .constant_weights = true};
            if constexpr (Convolves<Op>) {
                operands.x = dense(sample_image(layout.shape, op.attributes, Op::is_transposed, variant));
            } else {
                const GemmAttributes attributes = gemm_attributes(op);
                const Index depth = oriented(layout, attributes.transB).shape[greater(layout.rank() - 2, 0)];
                operands.x = oriented(dense({1, depth}), attributes.transA);
            }
            // A transposed convolution may crop a single element away. That is no fault of its weights.
            Fault cropped_away;
            const auto anchor = resolve(operands, variant == 0 ? fault : cropped_away);
            if (fault) return;
            if (cropped_away) continue;
            const auto lowered = lower(anchor, operands, native_target, LoweringOptions<Set>{});
            const auto& choice = lowered.choice;
            for (Index i = 0; lowered.packs && i < decltype(lowered.choice)::Kernels::size; ++i) {
                if (choice.is_candidate(i) && !find(choice.form(i)))
                    visit_kernel(choice, i, [&](const auto& kernel) { add(choice.form(i), kernel, weights); });
            }
        }
    }

private:
    struct Header {
        PackedForm form;
        Index bytes = 0;
    };

    static constexpr Index header_bytes = round_up(sizeof(Header), alignment);

    /// Returns the room after the new header.
    ZANT_COLD ZANT_NOINLINE float* append(const Header& header) {
        const Index used = memory_.size();
        Buffer larger{used + header_bytes + header.bytes};
        if (used > 0) __builtin_memcpy(larger.data(), memory_.data(), static_cast<std::size_t>(used));
        store_as(larger.data() + used, 0, header);
        memory_ = static_cast<Buffer&&>(larger);
        return reinterpret_cast<float*>(memory_.data() + used + header_bytes);
    }

    /// For each form, a `Header` and then the packed weights.
    Buffer memory_;
};

}  // namespace zant::inline ZANT_TARGET::detail
