// What passes between a walker and the units that hold its code, one for each instruction set.
#pragma once

#include <string_view>

#include "../core/list.hpp"

// Outside the inline namespace, as all units share it. Not `zant::detail`, which would then be ambiguous.
namespace zant::dispatch {

/// A kernel and its activation, or a loop, as the compiler spells them in the namespace `target`.
struct Name {
    std::string_view target;
    std::string_view types;
};

/// A kernel's or a loop's function with its type erased. The walker calls it with its own `Call` and `Rect`, which are
/// laid out alike for every instruction set.
using Function = void (*)();

/// An instruction set's unit has one such function, which calls `offer` with all of its code.
using Offer = void (*)(Name name, Function function);
using Level = void(Offer offer);

/// The fastest form of the code that this processor runs. These throw if ZANT_INSTRUCTION_SET cannot be obeyed.
Function find(Name name);
const char* instruction_set();

}  // namespace zant::dispatch

namespace zant::inline ZANT_TARGET::detail {

template <class Owner, class Variant = void>
consteval dispatch::Name name_of_code() {
    return {ZANT_TARGET_NAME, qualified_name<List<Owner, Variant>>()};
}

}  // namespace zant::inline ZANT_TARGET::detail
