// Parses the header of a .npy file, which is a Python dictionary:
//
//     {'descr': '<f4', 'fortran_order': False, 'shape': (3,)}
#pragma once

#include <bit>
#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>

#include "stored_type.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// NumPy's name for a type without the byte order: "f4" for "<f4".
struct NpyType {
    std::string_view name;
    /// The TensorProto.DataType.
    int code;
};

inline constexpr NpyType npy_types[]{{"f4", 1}, {"u1", 2}, {"i1", 3},  {"u2", 4},  {"i2", 5},  {"i4", 6},
                                     {"i8", 7}, {"b1", 9}, {"f2", 10}, {"f8", 11}, {"u4", 12}, {"u8", 13}};

struct NpyHeader {
    StoredType type;
    std::endian order = std::endian::native;
    bool fortran_order = false;
    Shape shape;
};

class NpyHeaderParser {
public:
    explicit NpyHeaderParser(std::string_view dictionary) : rest_{dictionary} {}

    ZANT_COLD NpyHeader parse() {
        NpyHeader header;
        bool has_order = false;
        bool has_shape = false;
        expect("{");
        while (!accept("}")) {
            const std::string_view key = quoted();
            expect(":");
            if (key == "descr") {
                read_type(header);
            } else if (key == "fortran_order") {
                header.fortran_order = accept("True");
                if (!header.fortran_order) expect("False");
                has_order = true;
            } else if (key == "shape") {
                header.shape = sizes();
                has_shape = true;
            } else {
                decline(text("it has the unknown key ", in_quotes(key)));
            }
            if (!accept(",") && !rest_.starts_with('}')) decline("a comma is missing");
        }
        if (header.type.size == 0 || !has_order || !has_shape) decline("it needs descr, fortran_order and shape");
        return header;
    }

private:
    [[noreturn]] ZANT_COLD static void decline(std::string_view cause) { fail("the .npy header is damaged: ", cause); }

    void skip_blanks() {
        while (!rest_.empty() && std::string_view{" \t\r\n"}.find(rest_[0]) != std::string_view::npos)
            rest_.remove_prefix(1);
    }

    ZANT_COLD bool accept(std::string_view token) {
        skip_blanks();
        if (!rest_.starts_with(token)) return false;
        rest_.remove_prefix(token.size());
        return true;
    }

    ZANT_COLD void expect(std::string_view token) {
        if (!accept(token)) decline(text(in_quotes(token), " is missing"));
    }

    ZANT_COLD std::string_view quoted() {
        const char quote = accept("\"") ? '"' : '\'';
        if (quote == '\'') expect("'");
        const std::size_t end = rest_.find(quote);
        if (end == std::string_view::npos) decline("a string does not end");
        const std::string_view contents = rest_.substr(0, end);
        rest_.remove_prefix(end + 1);
        return contents;
    }

    ZANT_COLD Shape sizes() {
        Shape shape;
        expect("(");
        while (!accept(")")) {
            std::int64_t size = 0;
            const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
            if (error != std::errc{}) decline("a size is not a 64-bit number");
            rest_.remove_prefix(end - rest_.data());
            append_stored_axis(shape, size);
            accept("L");  // Python 2 marks long integers.
            if (!accept(",") && !rest_.starts_with(')')) decline("a comma is missing");
        }
        return shape;
    }

    ZANT_COLD void read_type(NpyHeader& header) {
        if (accept("[")) fail("the array has a structured dtype; save one field as a plain array of numbers");
        const std::string_view descr = quoted();
        std::string_view name = descr;
        if (name.starts_with('<')) header.order = std::endian::little;
        if (name.starts_with('>')) header.order = std::endian::big;
        if (name.find_first_of("<>|=") == 0) name.remove_prefix(1);
        for (const NpyType& type : npy_types) {
            if (type.name == name) {
                header.type = stored_type(type.code);
                return;
            }
        }
        fail("the array holds ", contents_of(name), " (dtype ", in_quotes(descr),
             "); save it as float32, an integer type or bool");
    }

    static const char* contents_of(std::string_view type_name) {
        switch (type_name.empty() ? '\0' : type_name[0]) {
            case 'O': return "pickled Python objects";
            case 'S':
            case 'U': return "strings";
            case 'c': return "complex numbers";
            case 'M':
            case 'm': return "dates or times";
            default: return "an unsupported type";
        }
    }

    std::string_view rest_;
};

}  // namespace zant::inline ZANT_TARGET::detail
