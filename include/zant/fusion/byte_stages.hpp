// Quantized stages that need no tail of floats: a function from bytes to bytes, which becomes a lookup table, and an
// integer anchor whose kernel rounds its sums to bytes itself. `Fuse` and `Model` recognize them by a chain's type.
#pragma once

#include <cstdint>

#include "../kernels/lookup.hpp"
#include "../lowering/lower_integers.hpp"
#include "chain.hpp"

namespace zant::inline ZANT_TARGET::detail {

inline constexpr Index table_bytes = 256;

/// Runs a chain that ends in a QuantizeLinear on every byte. The table is indexed by bit patterns.
template <class Function>
void tabulate(const Function& function, bool signed_input, std::uint8_t* table) {
    float values[table_bytes];
    for (Index i = 0; i < table_bytes; ++i) values[i] = static_cast<float>(signed_input && i >= 128 ? i - 256 : i);
    const Rect all{values, 0, 1};
    Function::apply(&function, &all, all, 1, table_bytes);
    floats_to_bytes(values, table, table_bytes);
}

/// Elementwise operators from one tensor of integers to another. If both hold bytes, the stage is a table.
template <class Whole>
concept MapsIntegers =
    Whole::arguments == 1 && is<DequantizeLinear>(Whole::links.front()) && is<QuantizeLinear>(Whole::links.back());

template <class Op>
concept IsClamp = requires(const Op& op) {
    { op.in_registers() } -> std::same_as<Clip>;
};

/// The tail of an integer anchor, if its kernel can do all of it: perhaps a clamp, a QuantizeLinear, and perhaps more
/// operators from those bytes to bytes, which become a table.
template <class Whole>
struct RoundingTail {
    /// Where the QuantizeLinear stands, or 0 if the tail is of another kind.
    static constexpr Index position = [] {
        const Links links = Whole::links;
        const Index found = Whole::size > 2 && IsClamp<OpAt<Whole, lesser(1, Whole::size - 1)>> ? 2 : 1;
        bool fits = found < Whole::size && is<QuantizeLinear>(links[found]) && is<QuantizeLinear>(links.back()) &&
                    count_arguments(links.subspan(1)) == 0;
        for (Index i = 0; i < found; ++i) fits = fits && last_reader(links, Operand::result(i)) == i + 1;
        return fits ? found : 0;
    }();
    static constexpr bool has_table = position > 0 && position + 1 < Whole::size;

    /// `stored` is the type of the stage's result.
    static constexpr std::optional<Requantization> requantization([[maybe_unused]] const Whole& chain,
                                                                  [[maybe_unused]] ElementType stored) {
        if constexpr (position > 0) {
            Requantization found{member<position>(chain.ops)};
            if constexpr (position == 2) found.clamp = member<1>(chain.ops).in_registers();
            if (found.is_possible(stored)) return found;
        }
        return std::nullopt;
    }

    static void fill_table([[maybe_unused]] const Whole& chain, [[maybe_unused]] std::uint8_t* table) {
        if constexpr (has_table) {
            tabulate(Section<Whole, position + 1, Whole::size - position - 1, true>::of(chain),
                     member<position>(chain.ops).min < 0, table);
        }
    }
};

}  // namespace zant::inline ZANT_TARGET::detail
