// Reductions of integer and bool tensors.
#pragma once

#include "lines.hpp"
#include "typed_map.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Works in int64, and wraps around into the result's type.
struct IntegerReduceKernel {
    Lines lines;
    /// `add`, `multiply`, `maximum` or `minimum`.
    Operation operation = Operation::add;
    ElementType input_type = ElementType::int64;
    ElementType result_type = ElementType::int64;

    [[nodiscard]] constexpr Index items() const { return lines.outer * lines.inner; }
    [[nodiscard]] static constexpr Index scratch_floats() { return 0; }
    [[nodiscard]] constexpr double flops() const { return 32 * lines.elements(); }

    /// The result for an empty line.
    [[nodiscard]] constexpr std::int64_t neutral() const {
        if (operation == Operation::add || operation == Operation::multiply) return operation == Operation::add ? 0 : 1;
        if (input_type == ElementType::boolean) return operation == Operation::maximum ? 0 : 1;
        const bool is_signed = input_type != ElementType::uint8 && input_type != ElementType::uint16;
        const std::int64_t highest = INT64_MAX >> (64 - 8 * size_of(input_type) - (is_signed ? 0 : 1));
        if (operation == Operation::minimum) return highest;
        return is_signed ? -highest - 1 : 0;
    }

    void run(const Call& call, Range items) const {
        const auto* x = call.input<std::byte>(0);
        const std::int64_t start = neutral();
        for (Index item = items.begin; item < items.end; ++item) {
            const Index first = item / lines.inner * lines.outer_step + item % lines.inner;
            std::int64_t result = start;
            for (Index i = 0; i < lines.length; ++i) {
                result = combined(operation, result, load_integer(input_type, x, first + i * lines.step));
            }
            store_integer(result_type, call.output<std::byte>(), item, result);
        }
    }
};
ZANT_FIELDS(IntegerReduceKernel, lines, operation, input_type, result_type)

}  // namespace zant::inline ZANT_TARGET::detail
