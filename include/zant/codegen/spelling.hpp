// Names, bytes and chains as text that is safe in a C++ source file.
#pragma once

#include <span>
#include <string>

#include "../graph/plan.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// A name from the model, quoted for a `//` comment: printable ASCII that can neither end the line nor join the next.
ZANT_COLD inline std::string comment_text(std::string_view name) {
    std::string result = "\"";
    for (const char letter : name) {
        const auto code = static_cast<unsigned char>(letter);
        const bool is_plain = code >= ' ' && code < 0x7F && letter != '\\' && letter != '?' && letter != '"';
        const char escape[]{'%', "0123456789ABCDEF"[code / 16], "0123456789ABCDEF"[code % 16], 0};
        result += is_plain ? std::string_view{&letter, 1} : std::string_view{escape};
    }
    return result + '"';
}

/// Lines of one string literal, which compilers read fifteen times as fast as a list of numbers.
inline void append_string_literal(std::string& source, std::span<const std::byte> bytes) {
    constexpr std::size_t per_line = 64;
    for (std::size_t first = 0; first < bytes.size(); first += per_line) {
        source += "\n\"";
        for (const std::byte byte : bytes.subspan(first, std::min(per_line, bytes.size() - first))) {
            const auto code = static_cast<unsigned>(byte);
            // Always three digits, so that no digit after an escape joins it.
            const char escape[]{'\\', static_cast<char>('0' + code / 64), static_cast<char>('0' + code / 8 % 8),
                                static_cast<char>('0' + code % 8)};
            source.append(escape, sizeof escape);
        }
        source += '"';
    }
}

/// Removes zant's namespaces from a name, since generated code has `using namespace` for them.
ZANT_COLD inline std::string unqualified(std::string spelled) {
    for (const std::string_view prefix : {"zant::detail::", "zant::"}) {
        for (std::size_t at = 0; (at = spelled.find(prefix, at)) != std::string::npos;)
            spelled.erase(at, prefix.size());
    }
    return spelled;
}

ZANT_COLD inline std::string type_text(const Instance& instance) {
    const std::string_view spelled = instance.op->link.op;
    const std::string name = portable_name(spelled);
    // GCC spells the operators of zant::detail without their namespaces.
    const bool is_internal = spelled == qualified_name<CastFloat16>() || spelled == qualified_name<RoundToFloat16>();
    return is_internal || name.starts_with("zant::") ? unqualified(name) : "::" + name;
}

ZANT_COLD inline std::string object_text(const Instance& instance) {
    std::string members;
    for (std::size_t i = 0; i < instance.op->attribute_count; ++i)
        members += text(i == 0 ? "" : ", ", literal(instance.attributes[i]));
    return text(type_text(instance), "{", members, "}");
}

ZANT_COLD inline std::string operand_text(const Operand& operand) {
    if (operand.is(Operand::Kind::constant)) return text("Constant<", literal(operand.value), ">");
    return text(operand.is(Operand::Kind::result) ? "Result<" : "Arg<", operand.index, ">");
}

/// The `Chain` that runs these links as one loop.
ZANT_COLD inline std::string type_text(const RuntimeChain& chain) {
    std::string links;
    for (Index i = 0; i < chain.size(); ++i) {
        links += text(i == 0 ? "" : ", ", "On<", type_text(chain.instances[i]));
        for (Index k = 0; k < chain.links[i].arity; ++k) links += ", " + operand_text(chain.links[i].operands[k]);
        links += ">";
    }
    return "Chain<" + links + ">";
}

constexpr std::string_view c_type_of(ElementType type) {
    constexpr std::string_view names[]{"",        "float",   "uint8_t", "int8_t", "uint16_t", "int16_t",
                                       "int32_t", "int64_t", "",        "bool",   "uint16_t"};
    return names[static_cast<int>(type)];
}

}  // namespace zant::inline ZANT_TARGET::detail
