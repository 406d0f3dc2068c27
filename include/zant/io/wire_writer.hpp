// Writes protobuf messages. A message is its fields one after another, so an edit copies the fields that it keeps.
#pragma once

#include <cstdint>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <string_view>

#include "wire.hpp"

namespace zant::inline ZANT_TARGET::detail {

inline void append_bytes(std::string& message, std::uint32_t tag, std::string_view bytes) {
    if (message.size() + bytes.size() >= INT32_MAX - 16)
        fail("the result would pass the 2 GiB that an ONNX file holds");
    protozero::pbf_writer{message}.add_bytes(tag, bytes.data(), bytes.size());
}

inline void append_integer(std::string& message, std::uint32_t tag, std::int64_t value) {
    protozero::pbf_writer{message}.add_int64(tag, value);
}

/// A copy of `message` without the fields for which `takes(field, copy)` is true; that may append others instead.
template <class Function>
std::string edited(std::string_view message, Function takes) {
    std::string copy;
    std::size_t begin = 0;
    for (WireField field{message}; field.next();) {
        const std::size_t end = message.size() - field.remaining();
        if (!takes(field, copy)) copy += message.substr(begin, end - begin);
        begin = end;
    }
    return copy;
}

}  // namespace zant::inline ZANT_TARGET::detail
