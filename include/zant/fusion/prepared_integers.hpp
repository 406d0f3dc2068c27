// The heads of quantized stages as `Fuse` holds them: an anchor that reads bytes, and a table.
#pragma once

#include <optional>

#include "byte_stages.hpp"
#include "prepared.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The packed bytes of a convolution or a product, and what turns their sums into real numbers or into bytes.
template <class Op, KernelSet Set>
class IntegerWeights {
public:
    /// Whether the integer kernels take the operator's weights.
    static bool suits(const Op& op) {
        const Shape& shape = weights_of(op).shape();
        if (!weights_of(op).is_quantized() || shape.product() == 0 || (Multiplies<Op> && shape.size() != 2))
            return false;
        const Index channels = shape[channel_axis(op)];
        return shape.product() / channels <= longest_integer_sum &&
               (Convolves<Op> || broadcasts_to(bias_of(op).shape(), {1, channels}));
    }

    ZANT_COLD IntegerWeights(const OnIntegers<Op>& both, const std::optional<Requantization>& rounding)
        : both_{both},
          channels_{label_of<Op>(), weights_of(both.op), channel_axis(both.op)},
          x_zero_{static_cast<std::int32_t>(clamp_to_words(both.input.zero_point))},
          floats_{4 * channels_.count * float_bytes} {
        const Op& op = both.op;
        Fault fault;
        if constexpr (Convolves<Op>) check_filters(op, fault);
        raise_if_any(label_of<Op>(), fault);

        const View<const float> bias = bias_of(op);
        const Index step = bias.shape().product() > 1 ? bias.layout.strides.back() : 0;
        form_.signed_weights = weights_of(op).type == ElementType::int8;
        for (Index i = 0; i < channels_.count; ++i) {
            form_.has_weight_zeros = form_.has_weight_zeros || channels_.zero_point(i) != neutral_zero_point(form_);
            const ChannelScaling real = channel_scaling(both.input, channels_.scales.floats()[i],
                                                        is_absent(bias) ? 0 : bias.data[i * step], gemm_attributes(op));
            for (const bool rounds : {false, true}) {
                const ChannelScaling scaling = rounds && rounding ? rounding->in_steps(real) : real;
                scales(rounds)[i] = scaling.scale;
                scales(rounds)[channels_.count + i] = scaling.bias;
            }
        }
        packed_.add_all<Set>(op, weights_of(op).layout, weights_of(op).bytes, fault,
                             [&](OperandLayouts& operands, Fault& found) {
                                 IntegerAnchor anchor = on_integers(anchor_of(op, operands, found));
                                 anchor.form = form_;
                                 return anchor;
                             });
        raise_if_any(label_of<Op>(), fault);
    }

    /// With `rounding`, the kernel does the whole tail itself. `table` is the part after the rounding, or null.
    ZANT_COLD CallTensor plan(CallPlanner& planner, const CallTensor& x, StageCall stage,
                              const std::optional<Requantization>& rounding, const std::uint8_t* table) const {
        OperandLayouts operands{
            .x = x.layout, .weights = weights_of(both_.op).layout, .x_type = x.type, .constant_weights = true};
        Fault fault;
        check_ranks<Op>(operands, fault);
        IntegerAnchor anchor = anchor_of(both_, operands, fault);
        planner.check(fault);
        anchor.form.signed_weights = form_.signed_weights;
        anchor.form.has_weight_zeros = form_.has_weight_zeros;
        if (rounding) {
            rounding->apply_to(anchor.form, stage.type);
            stage.tail = {};
        }
        const auto lowered = lower(anchor, operands, native_target, LoweringOptions<Set>{});
        const float* const factors = scales(rounding.has_value());
        // In the order of `integer_input`.
        CallTensor inputs[]{x,
                            packed_.chosen(lowered.choice),
                            CallTensor::at(&x_zero_),
                            CallTensor::at(channels_.zero_points.data()),
                            CallTensor::at(factors),
                            CallTensor::at(factors + channels_.count),
                            CallTensor::at(rounding ? table : nullptr)};
        return planner.add_anchor(lowered, KernelCall::no_activation, operands.result, inputs, stage);
    }

private:
    static const Weights& weights_of(const Op& op) {
        if constexpr (Convolves<Op>) {
            return op.weights;
        } else {
            return op.b;
        }
    }

    static View<const float> bias_of([[maybe_unused]] const Op& op) {
        if constexpr (Convolves<Op>) return op.bias;
        if constexpr (std::is_same_v<Op, Gemm>) return op.c;
        return {};
    }

    static Index channel_axis(const Op& op) { return Convolves<Op> || gemm_attributes(op).transB ? 0 : 1; }

    /// A zero point that is no value of a byte is declined by the call, but must convert to an integer before that.
    static float clamp_to_words(float zero) { return zero >= -256 && zero <= 256 ? zero : 0; }

    /// A scale for each channel, and then a bias for each.
    [[nodiscard]] float* scales(bool rounds) const { return floats_.floats() + (rounds ? 2 * channels_.count : 0); }

    /// Of its views, only the shapes are read after the constructor.
    OnIntegers<Op> both_;
    ChannelParameters channels_;
    IntegerForm form_;
    std::int32_t x_zero_;
    Buffer floats_;
    PackedWeights packed_;
};

/// A stage that opens with `OnIntegers`. With weights that are not bytes, the input is dequantized in a step of its
/// own, and the float kernels run.
template <class Whole, KernelSet Set>
class PreparedOnIntegers {
    using Op = decltype(OpAt<Whole, 0>::op);
    using Floating = PreparedAnchor<Op, Set>;
    using Rounding = RoundingTail<Whole>;

public:
    static constexpr Index most_weights = Floating::most_weights;
    static constexpr Index plan_bytes =
        greater(anchor_plan_bytes<IntegerAnchor, Set>, copy_step_bytes + Floating::plan_bytes);

    ZANT_COLD explicit PreparedOnIntegers(const Whole& chain)
        : rounding_{Rounding::requantization(chain, ElementType::uint8)}, dequantize_{member<0>(chain.ops).input} {
        const OnIntegers<Op>& both = member<0>(chain.ops);
        if (IntegerWeights<Op, Set>::suits(both.op)) {
            integers_.emplace(both, rounding_);
        } else {
            floats_.emplace(both.op);
        }
        Rounding::fill_table(chain, table_);
    }

    [[nodiscard]] Index missing_weights() const { return floats_ ? floats_->missing_weights() : 0; }

    ZANT_COLD CallTensor plan(CallPlanner& planner, CallTensors given, const StageCall& stage,
                              NoActivation /*none*/) const {
        if (integers_) {
            planner.check_weights(std::ssize(given), 1);
            return integers_->plan(planner, given[0], stage,
                                   rounding_ && rounding_->is_possible(stage.type) ? rounding_ : std::nullopt,
                                   Rounding::has_table ? table_ : nullptr);
        }
        CallTensor inputs[]{planner.add_map({.tail = TailCode::of(dequantize_, no_inputs)}, given.data()),
                            given[lesser(1, std::ssize(given) - 1)], given.back()};
        return floats_->plan(planner, {inputs, given.size()}, stage);
    }

private:
    static constexpr Bindings no_inputs{};

    std::optional<Requantization> rounding_;
    Chain<On<DequantizeLinear, Arg<0>>> dequantize_;
    std::optional<IntegerWeights<Op, Set>> integers_;
    std::optional<Floating> floats_;
    std::uint8_t table_[Rounding::has_table ? table_bytes : 1]{};
};

/// A stage that `MapsIntegers`.
template <class Whole>
class PreparedTable {
public:
    static constexpr Index most_weights = 0;
    static constexpr Index plan_bytes = 2 * copy_step_bytes;

    explicit PreparedTable(const Whole& chain) {
        tabulate(chain, false, of_unsigned_);
        tabulate(chain, true, of_signed_);
    }

    ZANT_COLD CallTensor plan(CallPlanner& planner, CallTensors /*given*/, StageCall stage,
                              NoActivation /*none*/) const {
        const CallTensor& x = stage.tensors[0];
        if (!is_byte(x.type) || !is_byte(stage.type)) return planner.add_map(stage);
        // The kernel reads the tail's operand, and does the tail's work.
        stage.tail.apply = nullptr;
        const CallTensor table = CallTensor::at(x.type == ElementType::int8 ? of_signed_ : of_unsigned_);
        const Layout y = planner.goes_to_output(stage, x.shape()) ? planner.output().layout : x.layout;
        return planner.add_kernel(KernelCall::of(LookupKernel{{x.shape().product()}}),
                                  CopyKernel::traversal(y, x.layout), x.shape(), {&table, 1}, stage);
    }

private:
    std::uint8_t of_unsigned_[table_bytes]{};
    std::uint8_t of_signed_[table_bytes]{};
};

}  // namespace zant::inline ZANT_TARGET::detail
