// ONNX's element types, by their numbers in TensorProto.DataType, and how the walker holds those that a Tensor lacks.
#pragma once

#include <cstdint>
#include <iterator>
#include <string>

#include "fail.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// How a value as zant holds it differs from its type in the file. The numbers are those of the file's type.
enum class Precision : std::uint8_t {
    full = 0,
    /// These two are held as float32, but see `widened` in float16.hpp.
    float16 = 10,
    bfloat16 = 16,
    /// A float64 that comes from an operator which zant computes in float32.
    approximate = 11,
    /// These two are held as uint8 and int8.
    uint4 = 21,
    int4 = 22,
};

constexpr bool is_half(Precision precision) {
    return precision == Precision::float16 || precision == Precision::bfloat16;
}

constexpr bool has_four_bits(Precision precision) {
    return precision == Precision::uint4 || precision == Precision::int4;
}

constexpr Precision precision_of(std::int64_t code) {
    const auto precision = static_cast<Precision>(code == static_cast<std::uint8_t>(code) ? code : 0);
    return is_half(precision) || has_four_bits(precision) ? precision : Precision::full;
}

constexpr bool is_real(ElementType type) { return type == ElementType::float32 || type == float64_type; }

constexpr bool is_element_type(std::int64_t code) {
    return code == static_cast<int>(ElementType::boolean) ||
           (code >= static_cast<int>(ElementType::float32) && code <= static_cast<int>(ElementType::int64));
}

ZANT_COLD inline std::string data_type_name(std::int64_t code) {
    static constexpr const char* names[]{
        "undefined", "float32",    "uint8",      "int8",         "uint16",         "int16",      "int32",
        "int64",     "string",     "bool",       "float16",      "float64",        "uint32",     "uint64",
        "complex64", "complex128", "bfloat16",   "float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz",
        "uint4",     "int4",       "float4e2m1", "float8e8m0",   "uint2",          "int2"};
    return code >= 0 && code < std::ssize(names) ? names[code] : text("number ", code);
}

[[noreturn]] ZANT_COLD inline void fail_data_type(std::int64_t code) {
    fail("the element type ", data_type_name(code),
         " is not supported; zant computes with float32, float16, bool, int8 to int64, uint8 and uint16");
}

}  // namespace zant::inline ZANT_TARGET::detail
