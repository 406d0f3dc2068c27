// An operator that zant lacks, and a rule that finds it where an exporter spelled it out.
#pragma once

#include <zant/fused.hpp>

/// y = x / (1 + |x|).
struct Softsign {
    static constexpr std::string_view onnx_name = "Softsign";

    template <zant::simd::Batch B>
    B operator()(B x) const {
        return x / (1 + abs(x));
    }
};

using AddOne = zant::On<zant::Add, zant::Last, zant::Constant<1>>;
/// In a rule, `Arg<0>` is the value that the pattern begins with.
using DivideInput = zant::On<zant::Div, zant::Arg<0>, zant::Last>;

using Mine = zant::Extend<zant::Standard, Softsign, zant::Rule<zant::When<zant::Abs, AddOne, DivideInput>, Softsign>>;
