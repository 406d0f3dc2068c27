// Protobuf's wire format. protozero asserts on a field of the wrong type and throws its own exceptions; here both
// become an `Error`.
#pragma once

#include <cstdint>
#include <protozero/pbf_reader.hpp>
#include <string_view>

#include "../graph/fail.hpp"

namespace zant::inline ZANT_TARGET::detail {

using WireType = protozero::pbf_wire_type;

[[noreturn]] ZANT_COLD inline void fail_damaged(std::string_view symptom) {
    fail("the file is truncated, damaged or not in ONNX's format: ", symptom);
}

/// Steps through a message: `for (WireField field{message}; field.next();)`.
class WireField {
public:
    explicit WireField(std::string_view message) : reader_{message.data(), message.size()} {}

    ZANT_NOINLINE bool next() try {
        if (!reader_.next()) return false;
        tag_ = reader_.tag();
        type_ = reader_.wire_type();
        switch (type_) {
            case WireType::varint: bits_ = reader_.get_uint64(); break;
            case WireType::fixed32: bits_ = reader_.get_fixed32(); break;
            case WireType::fixed64: bits_ = reader_.get_fixed64(); break;
            default: read_bytes();
        }
        return true;
    } catch (const protozero::end_of_buffer_exception&) {
        fail_damaged("a field runs past the end");
    } catch (const protozero::exception&) {
        fail_damaged("a field is malformed");
    }

    /// Skips to the next field with this tag.
    ZANT_NOINLINE bool next(std::uint32_t tag) {
        while (next()) {
            if (tag_ == tag) return true;
        }
        return false;
    }

    [[nodiscard]] std::uint32_t tag() const { return tag_; }
    /// How many bytes of the message follow this field.
    [[nodiscard]] std::size_t remaining() const { return reader_.length(); }
    [[nodiscard]] bool has_bytes() const { return type_ == WireType::length_delimited; }
    [[nodiscard]] std::int64_t integer() const { return static_cast<std::int64_t>(bits(WireType::varint)); }

    [[nodiscard]] std::uint64_t bits(WireType type) const {
        expect(type);
        return bits_;
    }

    /// A string, a nested message or packed numbers.
    [[nodiscard]] std::string_view bytes() const {
        expect(WireType::length_delimited);
        return bytes_;
    }

private:
    void expect(WireType type) const {
        if (type != type_) fail_damaged("a field has the wrong type");
    }

    void read_bytes() {
        const std::size_t available = reader_.length();
        const protozero::data_view view = reader_.get_view();
        // protozero's own check wraps around where pointers have 32 bits.
        if (view.size() > available) fail_damaged("a field runs past the end");
        bytes_ = {view.data(), view.size()};
    }

    protozero::pbf_reader reader_;
    std::uint32_t tag_ = 0;
    WireType type_ = WireType::unknown;
    std::uint64_t bits_ = 0;
    std::string_view bytes_;
};

/// Steps through the numbers in one occurrence of a repeated field: many if it is packed, otherwise one.
class WireNumber {
public:
    WireNumber(const WireField& field, WireType type) : type_{type}, single_{!field.has_bytes()} {
        if (single_) {
            bits_ = field.bits(type);
        } else {
            packed_ = field.bytes();
        }
    }

    ZANT_NOINLINE bool next() {
        if (single_) {
            single_ = false;
            return true;
        }
        if (packed_.empty()) return false;
        packed_.remove_prefix(type_ == WireType::varint ? read_varint() : read_fixed());
        return true;
    }

    [[nodiscard]] std::uint64_t bits() const { return bits_; }
    [[nodiscard]] std::int64_t integer() const { return static_cast<std::int64_t>(bits_); }

private:
    std::size_t read_varint() try {
        const char* cursor = packed_.data();
        bits_ = protozero::decode_varint(&cursor, cursor + packed_.size());
        return cursor - packed_.data();
    } catch (const protozero::exception&) {
        fail_damaged("a number is malformed");
    }

    std::size_t read_fixed() {
        const std::size_t size = type_ == WireType::fixed32 ? 4 : 8;
        if (packed_.size() < size) fail_damaged("a number is malformed");
        bits_ = 0;
        for (std::size_t i = 0; i < size; ++i) bits_ |= std::uint64_t{static_cast<std::uint8_t>(packed_[i])} << (8 * i);
        return size;
    }

    WireType type_;
    bool single_;
    std::uint64_t bits_ = 0;
    std::string_view packed_;
};

/// The last field with this tag, which is the one that counts; empty if there is none.
ZANT_NOINLINE inline std::string_view bytes_field(std::string_view message, std::uint32_t tag) {
    std::string_view bytes;
    for (WireField field{message}; field.next(tag);) bytes = field.bytes();
    return bytes;
}

ZANT_NOINLINE inline std::int64_t integer_field(std::string_view message, std::uint32_t tag,
                                                std::int64_t if_absent = 0) {
    std::int64_t value = if_absent;
    for (WireField field{message}; field.next(tag);) value = field.integer();
    return value;
}

}  // namespace zant::inline ZANT_TARGET::detail
