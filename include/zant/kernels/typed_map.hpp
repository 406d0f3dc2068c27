// Elementwise work that is not all floats: casts, comparisons and integer arithmetic.
//
//     for each piece of 1024 elements:
//       copy each operand to a dense buffer if need be, and widen it to the working type: float, int32, int64
//         or, if all are unsigned bytes or bool, that
//       apply the operation
//       narrow the result, and copy it out if need be
#pragma once

#include <type_traits>

#include "convert.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Only the first four take floats. Those from `divide` to `real_power` work in int64, and the shifts in int32.
enum class Operation : std::uint8_t {
    identity,
    equal,
    less,
    less_or_equal,
    add,
    subtract,
    multiply,
    maximum,
    minimum,
    select,
    divide,
    /// `remainder` has the sign of the dividend, and `modulo` that of the divisor.
    remainder,
    modulo,
    power,
    /// The exponent is the bits of a float.
    real_power,
    bit_and,
    bit_or,
    bit_xor,
    /// These take values that are not negative. A shift by 32 or more gives 0.
    shift_left,
    shift_right,
};

/// Applies an operation from `add` to `minimum`. Overflow wraps around.
template <class T>
ZANT_INLINE T combined(Operation operation, T a, T b) {
    using Bits = std::make_unsigned_t<T>;
    switch (operation) {
        case Operation::add: return static_cast<T>(static_cast<Bits>(a) + static_cast<Bits>(b));
        case Operation::subtract: return static_cast<T>(static_cast<Bits>(a) - static_cast<Bits>(b));
        case Operation::multiply: return static_cast<T>(static_cast<Bits>(a) * static_cast<Bits>(b));
        case Operation::maximum: return a < b ? b : a;
        default: return a < b ? a : b;
    }
}

/// Wraps around. A negative exponent gives the reciprocal, rounded towards zero.
inline std::int64_t integer_power(std::int64_t base, std::int64_t exponent) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
    std::int64_t result = 1;
    for (auto bits = static_cast<std::uint64_t>(exponent); bits != 0; bits >>= 1U) {
        if ((bits & 1U) != 0) result = combined(Operation::multiply, result, base);
        base = combined(Operation::multiply, base, base);
    }
    return result;
}

/// Applies an operation from `divide` to `real_power`. Nothing traps: a division by zero gives 0.
inline std::int64_t divided_or_raised(Operation operation, std::int64_t a, std::int64_t b) {
    if (operation == Operation::power) return integer_power(a, b);
    if (operation == Operation::real_power) {
        const auto exponent = std::bit_cast<float>(static_cast<std::int32_t>(b));
        return truncated_to_int64(__builtin_pow(static_cast<double>(a), static_cast<double>(exponent)));
    }
    if (b == 0 || b == -1) return operation == Operation::divide ? combined(Operation::multiply, a, b) : 0;
    if (operation == Operation::divide) return a / b;
    const std::int64_t rest = a % b;
    return operation == Operation::modulo && rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

/// Computes the grid's tensor 0 from its other tensors.
struct TypedMapKernel {
    static constexpr Index piece = 1024;

    Elements elements;
    Operation operation = Operation::identity;
    /// The type that the operation works in.
    ElementType working = ElementType::float32;
    /// The types of the grid's tensors.
    ElementType types[4]{};
    Index tensors = 0;

    [[nodiscard]] constexpr Index items() const { return elements.items(); }
    [[nodiscard]] constexpr Index scratch_floats() const { return 2 * tensors * buffer_bytes() / float_bytes; }
    [[nodiscard]] static constexpr double flops() { return 0; }

    [[nodiscard]] constexpr Index buffer_bytes() const {
        const Index widest = greater(float_bytes, greater(size_of(working), size_of(types[0])));
        return lesser(piece, round_up(elements.count, run_group)) * widest;
    }

    /// The type of what the operation gives.
    [[nodiscard]] constexpr ElementType computed() const {
        return operation >= Operation::equal && operation <= Operation::less_or_equal ? ElementType::boolean : working;
    }

    void run(const Call& call, Range items) const {
        // The buffers hold four times as many elements if nothing is widened.
        const Index length = size_of(working) == 1 && computed() == types[0] ? 4 * piece : piece;
        const Range all = elements.of(items);
        TypedRun runs[4]{};
        for (Index first = cast_directly(call.epilogue, all); first < all.end; first += length) {
            run_piece(call, {first, lesser(first + length, all.end)}, runs);
        }
    }

    /// A cast of dense tensors that is one loop needs no buffers. Returns where in `range` it stopped.
    [[nodiscard]] Index cast_directly(const Epilogue& step, Range range) const {
        const ElementType from = types[1];
        const ElementType to = types[0];
        const bool is_one_loop = operation == Operation::identity && from != to && (working == from || working == to) &&
                                 next_type(from, to) == to;
        range.end -= (range.end - range.begin) % run_group;
        if (!is_one_loop || in_place(step, 0, range) == nullptr || in_place(step, 1, range) == nullptr)
            return range.begin;
        const std::byte* const x = in_place(step, 1, range);
        std::byte* const y = in_place(step, 0, range);
        // Some casts read their input twice, so it must stay in L1.
        for (Index done = 0, count = range.end - range.begin; done < count; done += 4 * piece)
            convert_run(from, x + done * size_of(from), to, y + done * size_of(to), lesser(4 * piece, count - done));
        return range.end;
    }

    /// The address of a piece that can be used in place, because it is dense and needs no padding; otherwise null.
    [[nodiscard]] std::byte* in_place(const Epilogue& step, Index tensor, Range range) const {
        const Grid& grid = *step.grid;
        Index stride = 1;
        for (Index axis = grid.sizes.size() - 1; axis >= 0; stride *= grid.sizes[axis--]) {
            if (grid.sizes[axis] > 1 && grid.strides[tensor][axis] != stride) return nullptr;
        }
        if ((range.end - range.begin) % run_group != 0) return nullptr;
        return static_cast<std::byte*>(step.tensors[tensor]) + range.begin * size_of(types[tensor]);
    }

    /// Copies a piece of an operand to `dense`, or one of the result from there.
    ZANT_NOINLINE void transfer(const Epilogue& step, Index tensor, Range range, std::byte* dense) const {
        const Index bytes = size_of(types[tensor]);
        for_each_block(*step.grid, range, [&](const Block& block) {
            const RawRect own = raw_rect(step, tensor, bytes, block);
            const RawRect buffer{dense, block.columns, 1};
            copy_raw_rect(bytes, tensor == 0 ? buffer : own, tensor == 0 ? own : buffer, block.rows, block.columns);
            dense += block.rows * block.columns * bytes;
        });
    }

    /// `runs` has those of the piece before, if there was one.
    void run_piece(const Call& call, Range range, TypedRun (&runs)[4]) const {
        const Index count = range.end - range.begin;
        const Index bytes = buffer_bytes();
        for (Index t = 0; t < tensors; ++t) {
            bool is_scalar = t > 0;
            for (const Index stride : call.epilogue.grid->strides[t]) is_scalar = is_scalar && stride == 0;
            if (is_scalar && runs[t].data != nullptr) continue;
            std::byte* buffer = reinterpret_cast<std::byte*>(call.scratch) + 2 * t * bytes;
            runs[t] = {types[t], in_place(call.epilogue, t, range), {buffer, buffer + bytes}};
            if (t == 0) continue;
            if (runs[t].data == nullptr) transfer(call.epilogue, t, range, runs[t].data = buffer);
            runs[t].convert(working, count);
        }
        TypedRun& result = runs[0];
        std::byte* const destination = result.data;
        result.type = computed();
        if (operation == Operation::identity) {
            result.data = runs[1].data;
        } else {
            if (destination == nullptr || result.type != types[0]) result.data = result.buffers[0];
            operate(count, result.data, runs[1].data, runs[2].data, runs[3].data);
        }
        result.convert(types[0], count, destination);
        if (result.data != destination) transfer(call.epilogue, 0, range, result.data);
    }

    void operate(Index count, std::byte* y, const std::byte* a, const std::byte* b, const std::byte* c) const {
        if (operation >= Operation::bit_and) {
            operate_on_bits(count, y, a, b);
        } else if (operation >= Operation::divide) {
            for (Index i = 0; i < count; ++i) {
                store_as(y, i, divided_or_raised(operation, load_as<std::int64_t>(a, i), load_as<std::int64_t>(b, i)));
            }
        } else if (working == ElementType::float32) {
            compare<float>(count, y, a, b);
        } else if (size_of(working) == 1) {
            calculate<std::uint8_t>(count, y, a, b, c);
        } else if (working == ElementType::int32) {
            calculate<std::int32_t>(count, y, a, b, c);
        } else {
            calculate<std::int64_t>(count, y, a, b, c);
        }
    }

    /// And, or and xor do not care where an element ends, so one loop over bytes serves all types.
    void operate_on_bits(Index count, std::byte* y, const std::byte* a, const std::byte* b) const {
        using Word = std::uint32_t;
        const Index bytes = count * size_of(working);
        switch (operation) {
            case Operation::bit_and:
                map_run<std::byte>([](std::byte p, std::byte q) { return p & q; }, bytes, y, a, b);
                break;
            case Operation::bit_or:
                map_run<std::byte>([](std::byte p, std::byte q) { return p | q; }, bytes, y, a, b);
                break;
            case Operation::bit_xor:
                map_run<std::byte>([](std::byte p, std::byte q) { return p ^ q; }, bytes, y, a, b);
                break;
            case Operation::shift_left:
                map_run<Word>([](Word p, Word q) { return p << q % 32 & (q < 32 ? ~Word{} : 0); }, count, y, a, b);
                break;
            default: map_run<Word>([](Word p, Word q) { return p >> q % 32 & (q < 32 ? ~Word{} : 0); }, count, y, a, b);
        }
    }

    template <class T>
    void compare(Index count, std::byte* y, const std::byte* a, const std::byte* b) const {
        using Truth = std::uint8_t;
        switch (operation) {
            case Operation::equal: map_run<T>([](T p, T q) { return Truth{p == q}; }, count, y, a, b); break;
            case Operation::less: map_run<T>([](T p, T q) { return Truth{p < q}; }, count, y, a, b); break;
            default: map_run<T>([](T p, T q) { return Truth{p <= q}; }, count, y, a, b);
        }
    }

    template <class T, Operation Which>
    ZANT_INLINE static void combine(Index count, std::byte* y, const std::byte* a, const std::byte* b) {
        map_run<T>([](T p, T q) { return combined(Which, p, q); }, count, y, a, b);
    }

    template <class T>
    void calculate(Index count, std::byte* y, const std::byte* a, const std::byte* b, const std::byte* c) const {
        switch (operation) {
            case Operation::add: combine<T, Operation::add>(count, y, a, b); break;
            case Operation::subtract: combine<T, Operation::subtract>(count, y, a, b); break;
            case Operation::multiply: combine<T, Operation::multiply>(count, y, a, b); break;
            case Operation::maximum: combine<T, Operation::maximum>(count, y, a, b); break;
            case Operation::minimum: combine<T, Operation::minimum>(count, y, a, b); break;
            case Operation::select:
                map_run<T>(
                    [](T truth, T yes, T no) { return static_cast<T>((yes & -T{truth != 0}) | (no & -T{truth == 0})); },
                    count, y, a, b, c);
                break;
            default: compare<T>(count, y, a, b);
        }
    }
};
ZANT_FIELDS(TypedMapKernel, elements, operation, working, types, tensors)

}  // namespace zant::inline ZANT_TARGET::detail
