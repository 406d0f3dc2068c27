// Checks a chain's QuantizeLinear and DequantizeLinear: their attributes, and the element types that they imply.
#pragma once

#include <cstdint>
#include <type_traits>

#include "call_planner.hpp"

namespace zant::inline ZANT_TARGET {

struct FrameConv2D;

}  // namespace zant::inline ZANT_TARGET

namespace zant::inline ZANT_TARGET::detail {

/// Whether some link reads `operand` as integers; or if `integers` is false, whether some link reads it as floats.
constexpr bool is_read_as(bool integers, Links links, const Operand& operand) {
    bool found = false;
    for (const Link& link : links) {
        for (const Operand& read : link.operands)
            found = found || (read == operand && (is<DequantizeLinear>(link) || is<FrameConv2D>(link)) == integers);
    }
    return found;
}

/// Whether DequantizeLinear is the only reader of each QuantizeLinear, and reads no other result.
constexpr bool conversions_pair_up(Links links) {
    bool sound = true;
    for (Index i = 0; i < size_of(links); ++i)
        sound = sound && !is_read_as(!is<QuantizeLinear>(links[i]), links, Operand::result(i));
    return sound;
}

/// Whether the call's tensors, with `weights` after the first, have the element types that the chain as written needs.
/// A chain that `gives_positions` writes int64.
template <class... Elements>
constexpr bool has_types_for(Links links, Index weights, bool gives_positions) {
    constexpr bool integers[]{QuantizedElement<Elements>...};
    constexpr bool floats[]{std::is_same_v<const Elements, const float>...};
    constexpr Index last = sizeof...(Elements) - 1;
    bool sound = is<QuantizeLinear>(links.back()) ? integers[last] : floats[last];
    if (gives_positions) sound = std::is_same_v<const At<last, Elements...>, const std::int64_t>;
    for (Index i = 0; i < last; ++i) {
        const Operand operand = Operand::argument(i == 0 ? 0 : i - weights);
        const bool is_weight = i > 0 && i <= weights;
        sound = sound && (is_weight ? floats[i] : (integers[i] || floats[i]) && !is_read_as(floats[i], links, operand));
    }
    return sound;
}

template <class Op>
void check_conversion([[maybe_unused]] const Op& op) {
    if constexpr (std::is_same_v<Op, QuantizeLinear> || std::is_same_v<Op, DequantizeLinear>) {
        Fault fault;
        check_scale(op.scale, fault);
        raise_if_any(label_of<Op>(), fault);
    }
}

ZANT_NOINLINE inline void check_range(const QuantizeLinear& op, ElementType output) {
    Fault fault;
    if (op.min < lowest_of(output) || op.max > highest_of(output)) {
        fault.report("it gives ", op.min, " to ", op.max, ", but the output is ", name_of(output),
                     "; give the zero point that type");
    }
    raise_if_any("QuantizeLinear", fault);
}

}  // namespace zant::inline ZANT_TARGET::detail
