// Compares what a caller gives with what the model declares, and guesses at the mistake.
#pragma once

#include <string>

#include "../core/layout.hpp"
#include "source.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// "Nx3x224x224".
ZANT_COLD inline std::string declared_shape(const Port& port) {
    if (!port.shape) return "of any shape";
    std::string result = port.shape->empty() ? "a scalar" : "";
    for (Index axis = 0; axis < port.shape->size(); ++axis) {
        const std::string symbol = axis < std::ssize(port.symbols) ? in_quotes(port.symbols[axis]) : "\"\"";
        const std::string unknown = symbol.size() > 2 ? "[" + symbol.substr(1, symbol.size() - 2) + "]" : "?";
        result += text(axis > 0 ? "x" : "", (*port.shape)[axis] >= 0 ? text((*port.shape)[axis]) : unknown);
    }
    return result;
}

ZANT_COLD inline bool fits(const Shape& given, const Shape& declared) {
    bool same = given.size() == declared.size();
    for (Index axis = 0; same && axis < given.size(); ++axis)
        same = declared[axis] < 0 || declared[axis] == given[axis];
    return same;
}

ZANT_COLD inline void check_input_shape(const Port& port, const Shape& given) {
    if (!port.shape || fits(given, *port.shape)) return;
    const Shape& declared = *port.shape;
    const bool lacks_batch = given.size() + 1 == declared.size();
    const Shape batched = lacks_batch ? concatenated({1}, given) : given;
    std::string hint;
    if (batched.size() == declared.size()) {
        const Dims to_last = channels_last_order(batched.size());
        if (fits(batched, declared)) {
            hint = " It lacks the batch axis.";
        } else if (fits(permuted(batched, inverse(to_last)), declared)) {
            hint = text(" This looks like NHWC where the model takes NCHW; transpose it",
                        lacks_batch ? " and add the batch axis." : ".");
        } else if (fits(permuted(batched, to_last), declared)) {
            hint = text(" This looks like NCHW where the model takes NHWC; transpose it",
                        lacks_batch ? " and add the batch axis." : ".");
        }
    }
    fail("input ", in_quotes(port.name), " must be ", declared_shape(port), ", but it is ", given, ".", hint);
}

}  // namespace zant::inline ZANT_TARGET::detail
