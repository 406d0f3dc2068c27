// The layers that only a model for a microcontroller has.
#pragma once

#include "../../core/microcontrollers.hpp"
#include "../describe.hpp"

namespace zant::inline ZANT_TARGET {

/// Stands before a model's inputs, and gives its quantized layers the kernels of this microcontroller.
template <Microcontroller Target>
struct CompiledFor {};

namespace detail::network {

/// The marker before and after the contents of a `Strips`.
template <Index Rows>
struct StripRows {};

template <Microcontroller Core>
inline constexpr EntryHandler handler<CompiledFor<Core>>{
    "CompiledFor", [](Builder& builder) {
        builder.fault.report("it must be the model's first entry, and its only one of this kind");
    }};

template <Index Rows>
inline constexpr EntryHandler handler<StripRows<Rows>>{
    "Strips", [](Builder& builder) { builder.fault.report("it needs a model that begins with CompiledFor"); }};

inline constexpr EntryHandler target_handler{"CompiledFor", [](Builder& builder) { builder.winograd = false; }};
inline constexpr EntryHandler strips_handler{"", [](Builder& /*builder*/) {}};

template <Microcontroller Core>
inline constexpr const EntryHandler* handler_in<CompiledFor<Core>, CompiledFor<Core>> = &target_handler;

template <Microcontroller Core, Index Rows>
inline constexpr const EntryHandler* handler_in<CompiledFor<Core>, StripRows<Rows>> = &strips_handler;

}  // namespace detail::network

/// Its quantized layers run together, `Rows` rows at a time, so that the tensors between them never exist whole.
template <Index Rows, class... Layers>
struct Strips {
    static_assert(Rows >= 1, "zant: a strip has at least one row");
    using Expansion = List<detail::network::StripRows<Rows>, Layers..., detail::network::StripRows<0>>;
};

}  // namespace zant::inline ZANT_TARGET
