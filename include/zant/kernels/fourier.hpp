// The fast Fourier transform, for lengths with small prime factors. It is Stockham's form, which moves the points
// between two buffers, and so needs no reordering at the end.
//
//     for each group of up to 16 signals:
//       copy them to scratch, side by side:          [point][signal], real and imaginary parts in planes of their own
//       for each factor `radix` of the length:       [radix][parts][run] -> [parts][radix][run]
//         for each part, and each vector of the run:
//           a transform of `radix` points, times the twiddle factors
//       copy the results out
//
// The run is at first the signals, and grows by each radix. So the vectors are full after two passes even for one
// signal.
#pragma once

#include "call.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// A pass takes time in proportion to its radix. Beyond this one, Bluestein's algorithm is no slower.
inline constexpr Index largest_radix = 31;

/// The radix of the next pass, or 0 if `length` has a prime factor that is too large. The odd ones come first, which
/// leaves the middle frequency of a real signal exactly real.
constexpr Index next_radix(Index length) {
    if ((length & (length - 1)) == 0) return length % 4 == 0 ? 4 : 2;
    for (Index radix = 3; radix <= largest_radix; radix += 2) {
        if (length % radix == 0) return radix;
    }
    return 0;
}

struct ComplexFloats {
    Floats re;
    Floats im;

    ZANT_INLINE ComplexFloats operator+(ComplexFloats b) const { return {re + b.re, im + b.im}; }
    ZANT_INLINE ComplexFloats operator-(ComplexFloats b) const { return {re - b.re, im - b.im}; }

    /// `factor` points to a real and an imaginary part.
    ZANT_INLINE ComplexFloats times(const float* factor) const {
        const Floats c = load_one(factor);
        const Floats s = load_one(factor + 1);
        return {fma(re, c, im * -s), fma(im, c, re * s)};
    }

    /// Sets `plus` to this + i b, and `minus` to this - i b.
    ZANT_INLINE void turn(ComplexFloats b, ComplexFloats& plus, ComplexFloats& minus) const {
        plus = {re - b.im, im + b.re};
        minus = {re + b.im, im - b.re};
    }
};

struct ComplexPlanes {
    float* re;
    float* im;

    [[nodiscard]] ComplexPlanes swapped() const { return {im, re}; }

    // Both planes are padded, so a load may pass the end of a run. A store must not.
    [[nodiscard]] ZANT_INLINE ComplexFloats get(Index at) const { return {load(re + at), load(im + at)}; }
    ZANT_INLINE void put(Index at, ComplexFloats z, Index count) const {
        if (count >= lanes) {
            store(re + at, z.re);
            store(im + at, z.im);
        } else {
            put_first(at, z.re, z.im, count);
        }
    }

    ZANT_NOINLINE void put_first(Index at, Floats real, Floats imaginary, Index count) const {
        store_first(re + at, real, count);
        store_first(im + at, imaginary, count);
    }
};

/// y = after * transform(before * x), with x padded by zeros to `length`. The inverse transform is not scaled.
///
/// The inputs are x, the roots exp(-2 pi i k / length), and the optional tables `before` and `after`. All three tables
/// are complex, with a real and an imaginary part in turn. The result is dense.
struct FourierKernel {
    /// The signals are numbered by two axes. Their steps count floats, and signals may overlap.
    Index outer = 1;
    Index outer_step = 0;
    Index signals = 1;
    Index signal_step = 0;
    /// The points that are read of each signal, and the floats of a point: 1 if it is real, 2 if complex.
    Index points = 1;
    Index parts = 2;
    Index length = 1;
    /// The same for the results that are kept.
    Index results = 1;
    Index result_parts = 2;
    bool inverse = false;

    /// Long signals go one by one, since a group of them would not fit in L2.
    [[nodiscard]] constexpr Index group() const { return length <= 2048 ? lesser(signals, 16) : 1; }
    /// The padding also keeps the planes out of each other's cache sets.
    [[nodiscard]] constexpr Index plane_floats() const { return round_up(length * group(), 16) + 16; }

    [[nodiscard]] constexpr Index items() const { return outer * ceil_div(signals, group()); }
    [[nodiscard]] constexpr Index scratch_floats() const { return 4 * plane_floats(); }
    [[nodiscard]] constexpr double flops() const {
        double passes = 0;
        for (Index rest = length; rest > 1; rest /= 2) ++passes;
        return 5 * passes * static_cast<double>(length) * static_cast<double>(outer * signals);
    }

    void run(const Call& call, Range items) const {
        const Index plane = plane_floats();
        const Index groups = ceil_div(signals, group());
        // Lanes past a run are computed and dropped, and must not be slow denormals from an earlier step.
        fill(call.scratch, 4 * plane, 0);
        for (Index item = items.begin; item < items.end; ++item) {
            const Index first = item % groups * group();
            const Index width = lesser(group(), signals - first);
            const float* const x = call.input(0) + item / groups * outer_step + first * signal_step;
            ComplexPlanes data{call.scratch, call.scratch + plane};
            for (Index part = 0; part < 2; ++part) {
                const Index given = part < parts ? points : 0;
                float* const to = data.re + part * plane;
                if (given > 0) copy_rect(input_rect(x + part, parts, signal_step), {to, width, 1}, given, width);
                fill(to + given * width, (length - given) * width, 0);
            }
            multiply(data, call.input(2), points, width);
            // Swapping the parts before and after a forward transform gives the inverse one.
            const ComplexPlanes spare{call.scratch + 2 * plane, call.scratch + 3 * plane};
            data = transform(inverse ? data.swapped() : data, spare, call.input(1), width);
            if (inverse) data = data.swapped();
            multiply(data, call.input(3), results, width);
            float* const y = call.output() + (item / groups * signals + first) * results * result_parts;
            for (Index part = 0; part < result_parts; ++part) {
                copy_rect({part == 0 ? data.re : data.im, 1, width}, {y + part, results * result_parts, result_parts},
                          width, results);
            }
        }
    }

    ZANT_NOINLINE static void multiply(ComplexPlanes data, const float* factors, Index count, Index width) {
        for (Index point = 0; factors != nullptr && point < count; ++point) {
            for (Index i = 0; i < width; i += lanes)
                data.put(point * width + i, data.get(point * width + i).times(factors + 2 * point), width - i);
        }
    }

    /// Returns the planes that hold the result.
    ComplexPlanes transform(ComplexPlanes from, ComplexPlanes to, const float* roots, Index run) const {
        for (Index rest = length; rest > 1;) {
            const Index radix = next_radix(rest);
            rest /= radix;
            (radix == 4 ? pass_of_four : pass_of_any)({from, to, radix, rest, run, roots, 2 * length / (radix * rest)});
            from = std::exchange(to, from);
            run *= radix;
        }
        return from;
    }

    struct Butterflies {
        ComplexPlanes from;
        ComplexPlanes to;
        Index radix;
        Index count;
        Index run;
        const float* roots;
        /// From one root of order `radix * count` to the next.
        Index root_step;
    };

    ZANT_NOINLINE static void pass_of_four(const Butterflies& given) {
        const auto [from, to, radix, count, run, roots, root_step] = given;
        for (Index p = 0; p < count; ++p) {
            for (Index i = 0; i < run; i += lanes) {
                ComplexFloats x[4];
                ZANT_UNROLL
                for (Index k = 0; k < 4; ++k) x[k] = from.get((k * count + p) * run + i);
                ComplexFloats y[4];
                y[0] = (x[0] + x[2]) + (x[1] + x[3]);
                y[2] = (x[0] + x[2]) - (x[1] + x[3]);
                (x[0] - x[2]).turn(x[1] - x[3], y[3], y[1]);
                ZANT_UNROLL
                for (Index k = 0; k < 4; ++k)
                    to.put((4 * p + k) * run + i, k == 0 ? y[0] : y[k].times(roots + k * p * root_step), run - i);
            }
        }
    }

    /// For 2 or an odd radix. Points k and radix - k meet conjugate roots, so their sum and difference halve the work.
    ZANT_NOINLINE static void pass_of_any(const Butterflies& given) {
        const auto [from, to, radix, count, run, roots, root_step] = given;
        const Index pairs = (radix - 1) / 2;
        ComplexFloats sums[largest_radix / 2];
        ComplexFloats differences[largest_radix / 2];
        ComplexFloats y[largest_radix];
        for (Index p = 0; p < count; ++p) {
            for (Index i = 0; i < run; i += lanes) {
                const ComplexFloats first = from.get(p * run + i);
                y[0] = first;
                for (Index k = 1; k <= pairs; ++k) {
                    const ComplexFloats a = from.get((k * count + p) * run + i);
                    const ComplexFloats b = from.get(((radix - k) * count + p) * run + i);
                    sums[k - 1] = a + b;
                    differences[k - 1] = a - b;
                    y[0] = y[0] + sums[k - 1];
                }
                for (Index j = 1; j <= pairs; ++j) {
                    ComplexFloats even = first;
                    ComplexFloats odd{0, 0};
                    for (Index k = 0, power = 0; k < pairs; ++k) {
                        power += power + j < radix ? j : j - radix;
                        const Floats c = load_one(roots + power * count * root_step);
                        const Floats s = load_one(roots + power * count * root_step + 1);
                        even = {fma(sums[k].re, c, even.re), fma(sums[k].im, c, even.im)};
                        odd = {fma(differences[k].re, s, odd.re), fma(differences[k].im, s, odd.im)};
                    }
                    even.turn(odd, y[j], y[radix - j]);
                }
                if (radix == 2) {
                    const ComplexFloats second = from.get((count + p) * run + i);
                    y[0] = first + second;
                    y[1] = first - second;
                }
                for (Index k = 0; k < radix; ++k)
                    to.put((radix * p + k) * run + i, y[k].times(roots + k * p * root_step), run - i);
            }
        }
    }
};
ZANT_FIELDS(FourierKernel, outer, outer_step, signals, signal_step, points, parts, length, results, result_parts,
            inverse)

}  // namespace zant::inline ZANT_TARGET::detail
