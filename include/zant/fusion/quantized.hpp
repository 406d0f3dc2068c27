// The conversions of a chain: which tensors they make integers, and the stages that they let run on bytes alone.
#pragma once

#include <cstdint>
#include <type_traits>

#include "../kernels/lookup.hpp"
#include "prepared_integers.hpp"

namespace zant::inline ZANT_TARGET {

struct FrameConv2D;

}  // namespace zant::inline ZANT_TARGET

namespace zant::inline ZANT_TARGET::detail {

template <class Op>
constexpr bool is(const Link& link) {
    return link.op == qualified_name<Op>();
}

/// Whether the links read `operand` as integers, or as floats.
constexpr bool is_read_as(bool integers, Links links, const Operand& operand) {
    bool found = false;
    for (const Link& link : links) {
        for (const Operand& read : link.operands)
            found = found || (read == operand && (is<DequantizeLinear>(link) || is<FrameConv2D>(link)) == integers);
    }
    return found;
}

/// Whether DequantizeLinear reads all that is integers, and nothing else.
constexpr bool conversions_pair_up(Links links) {
    bool sound = true;
    for (Index i = 0; i < size_of(links); ++i)
        sound = sound && !is_read_as(!is<QuantizeLinear>(links[i]), links, Operand::result(i));
    return sound;
}

/// Whether the call's tensors, with `weights` after the first, have the element types that the chain as written needs.
template <class... Elements>
constexpr bool has_types_for(Links links, Index weights) {
    constexpr bool integers[]{QuantizedElement<Elements>...};
    constexpr bool floats[]{std::is_same_v<const Elements, const float>...};
    constexpr Index last = sizeof...(Elements) - 1;
    bool sound = is<QuantizeLinear>(links.back()) ? integers[last] : floats[last];
    for (Index i = 0; i < last; ++i) {
        const Operand operand = Operand::argument(i == 0 ? 0 : i - weights);
        const bool is_weight = i > 0 && i <= weights;
        sound = sound && (is_weight ? floats[i] : (integers[i] || floats[i]) && !is_read_as(floats[i], links, operand));
    }
    return sound;
}

constexpr bool gives_bytes(const QuantizeLinear& op) {
    return op.min >= -128 && op.max <= (op.min < 0 ? 127.0F : 255.0F);
}

/// The narrowest type that holds an operator's results; null for floats.
template <class Op>
const IntegerAccess* result_access([[maybe_unused]] const Op& op) {
    if constexpr (std::is_same_v<Op, QuantizeLinear>) {
        if (gives_bytes(op)) return op.min < 0 ? &integer_access<std::int8_t> : &integer_access<std::uint8_t>;
        return op.min < 0 ? &integer_access<std::int16_t> : &integer_access<std::uint16_t>;
    }
    return nullptr;
}

template <class Op>
void check_conversion([[maybe_unused]] const Op& op) {
    if constexpr (std::is_same_v<Op, QuantizeLinear> || std::is_same_v<Op, DequantizeLinear>) {
        Fault fault;
        check_scale(op.scale, fault);
        Invocation{label_of<Op>()}.check(fault);
    }
}

ZANT_NOINLINE inline void check_range(const QuantizeLinear& op, ElementType output) {
    Fault fault;
    if (op.min < lowest_of(output) || op.max > highest_of(output)) {
        fault.report("it gives ", op.min, " to ", op.max, ", but the output is ", name_of(output),
                     "; give the zero point that type");
    }
    Invocation{"QuantizeLinear"}.check(fault);
}

/// Runs a chain that ends in a QuantizeLinear on every byte. The table is indexed by bit patterns.
template <class Function>
void tabulate(const Function& function, bool signed_input, std::uint8_t* table) {
    float values[256];
    for (Index i = 0; i < 256; ++i) values[i] = static_cast<float>(signed_input && i >= 128 ? i - 256 : i);
    const Rect all{values, 0, 1};
    Function::apply(&function, &all, all, 1, 256);
    floats_to_bytes(values, table, 256);
}

/// A stage that has no way to run on bytes alone.
struct NoShortcut {
    NoShortcut(const auto& /*chain*/, const auto& /*anchor*/) {}
    static bool run(const Invocation& /*call*/, const auto& /*anchor*/, AnchorInputs /*inputs*/) { return false; }
};

/// Elementwise operators from one tensor of bytes to another.
template <class Whole>
class TableShortcut {
public:
    TableShortcut(const Whole& chain, const NoAnchor& /*anchor*/) {
        tabulate(chain, false, tables_[0]);
        tabulate(chain, true, tables_[1]);
    }

    /// Returns false if the types do not allow it.
    bool run(Invocation call, const NoAnchor& /*anchor*/, AnchorInputs /*inputs*/) const {
        const ElementType type = call.operands[0]->type();
        if (!is_byte(type) || !is_byte(call.output->type())) return false;
        const Layout& layout = call.output->layout;
        call.pass = nullptr;
        call.launch(LookupKernel{{layout.shape.product()}}, NoActivation{},
                    {layout.shape,
                     CopyKernel::traversal(layout, call.operands[0]->layout),
                     {tables_[type == ElementType::int8 ? 1 : 0]}});
        return true;
    }

private:
    std::uint8_t tables_[2][256]{};
};

/// Where the QuantizeLinear stands that the integer anchor at the head can do itself, with all after it; or 0.
template <class Whole>
consteval Index requantization_position() {
    Index position = 1;
    if constexpr (Whole::size > 2) {
        if constexpr (requires(OpAt<Whole, 1> op) {
                          { op.in_registers() } -> std::same_as<Clip>;
                      })
            position = 2;
    }
    const Links links = Whole::links;
    bool fits = position < Whole::size && is<QuantizeLinear>(links[position]) && is<QuantizeLinear>(links.back()) &&
                count_arguments(links.subspan(1)) == 0;
    for (Index i = 0; i < position; ++i) fits = fits && last_reader(links, Operand::result(i)) == i + 1;
    return fits ? position : 0;
}

template <class Whole>
class RequantizingShortcut {
    static constexpr Index position = requantization_position<Whole>();
    static constexpr bool has_table = position + 1 < Whole::size;
    using Anchor = Prepared<OpAt<Whole, 0>>;

public:
    RequantizingShortcut(const Whole& chain, Anchor& anchor)
        : end_{member<position>(chain.ops), {}},
          applies_{gives_bytes(end_.quantize) && anchor.prepare_rounding(end_.quantize.scale)} {
        if constexpr (position == 2) end_.clamp = member<1>(chain.ops).in_registers();
        if constexpr (has_table)
            tabulate(Section<Whole, position + 1, Whole::size - position - 1, true>::of(chain), end_.quantize.min < 0,
                     table_);
    }

    bool run(Invocation call, const Anchor& anchor, AnchorInputs inputs) const {
        if (!applies_ || !is_byte(call.output->type())) return false;
        const Requantization end{end_.quantize, end_.clamp, has_table ? table_ : nullptr};
        call.pass = nullptr;
        anchor.run(call, inputs, NoActivation{}, &end);
        return true;
    }

private:
    Requantization end_;
    bool applies_;
    std::uint8_t table_[has_table ? 256 : 1]{};
};

template <class Whole>
consteval auto choose_shortcut() {
    using Head = OpAt<Whole, 0>;
    if constexpr (ReadsIntegers<Head>) {
        return std::conditional<(requantization_position<Whole>() > 0), RequantizingShortcut<Whole>, NoShortcut>{};
    } else {
        constexpr bool converts = std::is_same_v<Head, DequantizeLinear> && is<QuantizeLinear>(Whole::links.back());
        return std::conditional<converts && Whole::arguments == 1, TableShortcut<Whole>, NoShortcut>{};
    }
}

template <class Whole>
using Shortcut = typename decltype(choose_shortcut<Whole>())::type;

}  // namespace zant::inline ZANT_TARGET::detail
