// Reductions of integer and bool tensors.
#pragma once

#include "lines.hpp"
#include "typed_map.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Works in int64 if the input or the result has that type, and otherwise in int32. The result wraps around.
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

    [[nodiscard]] constexpr ElementType working() const {
        return result_type == ElementType::int64 || input_type == ElementType::int64 ? ElementType::int64
                                                                                     : ElementType::int32;
    }

    void run(const Call& call, Range items) const {
        RunReader reader;
        for (Index item = items.begin, count = 0; item < items.end; item += count) {
            const Index first = item / lines.inner * lines.outer_step + item % lines.inner;
            count = lesser(RunReader::longest, lesser(lines.inner - item % lines.inner, items.end - item));
            if (count >= 8 && lines.length > 0) {
                reduce_side_by_side(call, reader, first, item, count);
            } else {
                count = 1;
                store_integer(result_type, call.output<std::byte>(), item,
                              reduce_line(reader, call.input<std::byte>(0), first));
            }
        }
    }

    /// Combines `count` neighbouring lines, a row at a time.
    void reduce_side_by_side(const Call& call, RunReader& reader, Index first, Index item, Index count) const {
        const TypedMapKernel map{{}, operation, working()};
        alignas(alignment) std::byte buffers[2][RunReader::longest * sizeof(std::int64_t)];
        TypedRun total{working(), buffers[0], {buffers[0], buffers[1]}};
        for (Index i = 0; i < lines.length; ++i) {
            TypedRun row = reader.read(input_type, call.input<std::byte>(0), first + i * lines.step, 1, count);
            row.convert(working(), count);
            if (i == 0) {
                __builtin_memcpy(total.data, row.data,
                                 static_cast<std::size_t>(round_up(count, run_group) * size_of(working())));
            } else {
                map.operate(count, total.spare(), total.data, row.data, nullptr);
                total.data = total.spare();
            }
        }
        total.convert(result_type, count);
        __builtin_memcpy(call.output<std::byte>() + item * size_of(result_type), total.data,
                         static_cast<std::size_t>(count * size_of(result_type)));
    }

    [[nodiscard]] std::int64_t reduce_line(RunReader& reader, const std::byte* x, Index first) const {
        const Index whole = lines.length / run_group * run_group;
        // A line that needs no buffer is one run.
        const Index longest = lines.step == 1 && input_type == working() ? whole : RunReader::longest;
        std::int64_t result = neutral();
        for (Index i = 0; i < whole; i += longest) {
            const Index count = lesser(longest, whole - i);
            TypedRun part = reader.read(input_type, x, first + i * lines.step, lines.step, count);
            part.convert(working(), count);
            result = part.type == ElementType::int64 ? fold(result, part.data, count)
                                                     : fold(static_cast<std::int32_t>(result), part.data, count);
        }
        for (Index i = whole; i < lines.length; ++i)
            result = combined(operation, result, load_integer(input_type, x, first + i * lines.step));
        return result;
    }

    /// Combines `result` with one or more whole groups.
    template <Operation Which, class T>
    ZANT_INLINE static T fold_with(T result, const std::byte* x, Index count) {
        T group[run_group];
        __builtin_memcpy(group, x, sizeof group);
        for (Index first = run_group; first < count; first += run_group) {
            ZANT_UNROLL_VECTORS
            for (Index i = 0; i < run_group; ++i) group[i] = combined(Which, group[i], load_as<T>(x, first + i));
        }
        for (const T value : group) result = combined(Which, result, value);
        return result;
    }

    template <class T>
    [[nodiscard]] ZANT_NOINLINE T fold(T start, const std::byte* x, Index count) const {
        switch (operation) {
            case Operation::add: return fold_with<Operation::add>(start, x, count);
            case Operation::multiply: return fold_with<Operation::multiply>(start, x, count);
            case Operation::maximum: return fold_with<Operation::maximum>(start, x, count);
            default: return fold_with<Operation::minimum>(start, x, count);
        }
    }
};
ZANT_FIELDS(IntegerReduceKernel, lines, operation, input_type, result_type)

}  // namespace zant::inline ZANT_TARGET::detail
