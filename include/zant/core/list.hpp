// Lists of types, and of one object of each.
#pragma once

#include <cstddef>
#include <string_view>
#include <type_traits>
#include <utility>

#include "config.hpp"

namespace zant::inline ZANT_TARGET {

template <class... Types>
struct List {
    static constexpr Index size = sizeof...(Types);
};

namespace detail {

template <class... A, class... B>
List<A..., B...> operator+(List<A...> /*head*/, List<B...> /*tail*/);

template <class... Lists>
struct Joining {
    using Type = decltype((List<>{} + ... + Lists{}));
};

/// The entries of all the lists, in order.
template <class... Lists>
using Join = typename Joining<Lists...>::Type;

/// One element of a `Tuple`. Its position makes it a base class of its own, by which `member` finds it.
template <std::size_t Position, class T>
struct Member {
#if defined(__aarch64__)
    // With the attribute, GCC would print a note on a change in its ABI, even from a system header.
    T value{};
#else
    [[no_unique_address]] T value{};
#endif
};

template <class Positions, class... Types>
struct Members;

template <std::size_t... Positions, class... Types>
struct Members<std::index_sequence<Positions...>, Types...> : Member<Positions, Types>... {
    constexpr Members() = default;
    constexpr explicit Members(Types... values)
        requires(sizeof...(Types) > 0)
        : Member<Positions, Types>{static_cast<Types&&>(values)}... {}
};

/// A flat tuple. Unlike std::tuple it is trivially copyable when its members are, and quick to compile.
template <class... Types>
using Tuple = Members<std::index_sequence_for<Types...>, Types...>;

template <std::size_t Position, class T>
constexpr const T& member(const Member<Position, T>& tuple) {
    return tuple.value;
}

template <std::size_t Position, class T>
std::type_identity<T> type_at(const Member<Position, std::type_identity<T>>& tuple);

/// The type at `Position` of `Types`.
template <std::size_t Position, class... Types>
using At = typename decltype(type_at<Position>(Tuple<std::type_identity<Types>...>{}))::type;

/// Calls `function.template operator()<0, 1, ..., Count - 1>()`.
template <Index Count, class Function>
ZANT_INLINE constexpr decltype(auto) with_indices(Function&& function) {
    return [&]<std::size_t... I>(std::index_sequence<I...>) ZANT_LAMBDA_INLINE -> decltype(auto) {
        return function.template operator()<I...>();
    }(std::make_index_sequence<static_cast<std::size_t>(Count)>{});
}

template <class T>
constexpr auto name_from_signature() {
    const std::string_view signature = __PRETTY_FUNCTION__;
    const std::size_t first = signature.find("T = ") + 4;
    return signature.substr(first, signature.size() - 1 - first);
}

/// A variable, so that the compiler searches the signature once for each type, and not at each use.
template <class T>
inline constexpr std::string_view spelled_type = name_from_signature<T>();

/// The compiler's spelling of `T`, with its namespaces. Distinct types have distinct names.
template <class T>
constexpr std::string_view qualified_name() {
    return spelled_type<T>;
}

/// A type's name without its namespaces and template arguments.
constexpr std::string_view short_name(std::string_view qualified) {
    const std::string_view head = qualified.substr(0, qualified.find('<'));
    return head.substr(head.rfind(':') + 1);
}

}  // namespace detail
}  // namespace zant::inline ZANT_TARGET
