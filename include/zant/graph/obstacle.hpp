// The reason why a rewrite does not apply. The rewrite only tests whether there is one; `zant plan --explain` prints
// it.
#pragma once

#include "graph.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// A sentence whose placeholders explain/ fills in, so that planning builds no strings. {node} is the node that
/// computes `value`, {type}, {shape} and {number} are that value's, {escape} says who else needs it, and {other} is the
/// shape `other`.
struct Obstacle {
    const char* reason = nullptr;
    ValueId value = no_value;
    Shape other{};

    explicit operator bool() const { return reason != nullptr; }
};

/// For a value that `must_be_exact`.
inline constexpr const char* rounded_later = "its result is later rounded or compared, and so must be exact";

}  // namespace zant::inline ZANT_TARGET::detail
