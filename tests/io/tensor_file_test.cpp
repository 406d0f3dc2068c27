#include <doctest/doctest.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>
#include <zant/io/tensor_file.hpp>

#include "../graph/allocations.hpp"
#include "helpers.hpp"

namespace zant::test::io {
namespace {

using namespace std::string_literals;
using detail::text;
using Floats = std::vector<float>;
using Ints = std::vector<std::int64_t>;

Tensor parse(const std::string& bytes) { return detail::parse_tensor(to_bytes(bytes)); }

std::string npy_with_header(const std::string& header, const std::string& data, char version = 1) {
    std::string length(version == 1 ? 2 : 4, '\0');
    length[0] = static_cast<char>(header.size());
    return "\x93NUMPY"s + version + '\0' + length + header + data;
}

std::string npy(const char* descr, const std::string& shape, const std::string& data, const char* fortran = "False") {
    return npy_with_header(text("{'descr': '", descr, "', 'fortran_order': ", fortran, ", 'shape': ", shape, ", }\n"),
                           data);
}

std::string contents(const std::filesystem::path& path) {
    return std::string{detail::as_chars(detail::read_file(path))};
}

TEST_CASE("npy: every version, and headers as other writers spell them") {
    for (const char version : {'\1', '\2', '\3'}) {
        const Tensor tensor = parse(
            npy_with_header(R"({"shape":(1L,2L),"fortran_order":False,"descr":"<f4"})", raw<float>({1, 2}), version));
        CHECK(tensor.shape() == Shape{1, 2});
        CHECK(elements<float>(tensor) == Floats{1, 2});
    }
    CHECK_DECLINES(parse(npy_with_header("{}", "", 4)), "this file claims 4");
}

TEST_CASE("npy: scalars and empty arrays") {
    const Tensor scalar = parse(npy("<i8", "()", raw<std::int64_t>({-5}), "True"));
    CHECK(scalar.shape() == Shape{});
    CHECK(elements<std::int64_t>(scalar) == Ints{-5});
    CHECK(parse(npy("<f8", "(2, 0)", "", "True")).shape() == Shape{2, 0});
}

TEST_CASE("npy: big-endian and Fortran order") {
    CHECK(elements<float>(parse(npy(">f4", "(1,)", "\x3F\xC0\0\0"s))) == Floats{1.5F});
    CHECK(elements<float>(parse(npy(">f8", "(1,)", "\xC0\x04\0\0\0\0\0\0"s))) == Floats{-2.5F});
    CHECK(elements<std::int16_t>(parse(npy(">i2", "(2, 2)", "\0\1\0\3\0\2\xFF\xFC"s, "True"))) ==
          std::vector<std::int16_t>{1, 2, 3, -4});
    const std::string columns = raw<double>({0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11});
    CHECK(elements<float>(parse(npy("<f8", "(2, 3, 2)", columns, "True"))) ==
          Floats{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11});
}

TEST_CASE("npy: bytes after the array are ignored, as numpy.load does") {
    const std::string second = npy("<f4", "(1,)", raw<float>({9}));
    CHECK(elements<float>(parse(npy("<f4", "(2,)", raw<float>({1, 2}) + "\n"))) == Floats{1, 2});
    CHECK(elements<float>(parse(npy("<f8", "(2, 2)", raw<double>({1, 3, 2, 4}) + second, "True"))) ==
          Floats{1, 2, 3, 4});
    CHECK(parse(npy("<f4", "(0,)", second)).shape() == Shape{0});
}

TEST_CASE("npy: types that tensors lack are converted") {
    const Tensor halves =
        parse(npy("<f2", "(7,)", raw<std::uint16_t>({0x3C00, 0xC100, 0x7BFF, 0x0001, 0x8000, 0xFC00, 0x7E00})));
    const std::string expected =
        raw<float>({1, -2.5F, 65504, 0x1p-24F}) + raw<std::uint32_t>({0x80000000, 0xFF800000, 0x7FC00000});
    CHECK(std::string{detail::as_chars(halves.bytes())} == expected);
    CHECK(elements<std::int64_t>(parse(npy("<u4", "(1,)", raw<std::uint32_t>({UINT32_MAX})))) == Ints{UINT32_MAX});
    CHECK(elements<std::int64_t>(parse(npy("<u8", "(1,)", raw<std::uint64_t>({INT64_MAX})))) == Ints{INT64_MAX});
    CHECK_DECLINES(parse(npy("<u8", "(1,)", raw<std::uint64_t>({UINT64_MAX}))), "18446744073709551615 does not fit");
    CHECK(std::string{detail::as_chars(parse(npy("|b1", "(3,)", "\0\1\xFF"s)).bytes())} == "\0\1\1"s);
}

TEST_CASE("npy: what holds no plain numbers is named") {
    CHECK_DECLINES(parse(npy("|O", "(1,)", "")), "pickled Python objects");
    CHECK_DECLINES(parse(npy("<U5", "(1,)", "")), "strings (dtype \"<U5\")");
    CHECK_DECLINES(parse(npy("<c8", "(1,)", "")), "complex numbers");
    CHECK_DECLINES(parse(npy("", "(1,)", "")), "an unsupported type");
    CHECK_DECLINES(parse(npy_with_header("{'descr': [('a', '<f4')]}", "")), "structured dtype");
    CHECK_DECLINES(parse("PK\x03\x04\x14"), ".npz");
    CHECK_DECLINES(parse("\x89PNG\r\n"), "a PNG image");
    CHECK_DECLINES(parse(""), "the file is empty");
    CHECK_DECLINES(parse("1.0, 2.0"), "this is not a .npy file, and as a TensorProto:");
}

TEST_CASE("npy: damaged headers and sizes") {
    CHECK_DECLINES(parse(npy("<f4", "(3,)", raw<float>({1, 2}))), "the shape 3 needs 12 bytes, but the file holds 8");
    CHECK_DECLINES(parse(npy("<f4", "(-1,)", "")), "negative size");
    CHECK_DECLINES(parse(npy("<f4", "(4294967296, 4294967296)", "")), "too large");
    CHECK_DECLINES(parse(npy("<f4", "(99999999999999999999,)", "")), "not a 64-bit number");
    CHECK_DECLINES(parse(npy("<f4", "(1 2)", "")), "a comma is missing");
    CHECK_DECLINES(parse(npy_with_header("{'descr': '<f4'}", "")), "it needs descr, fortran_order and shape");
    CHECK_DECLINES(parse(npy_with_header("{'size': 1}", "")), "unknown key \"size\"");
    CHECK_DECLINES(parse(npy_with_header("{'descr", "")), "a string does not end");
    CHECK_DECLINES(detail::parse_npy(to_bytes(npy("<f2", "(2,)", "abcd")), {.memory_bytes = 7}), "memory_bytes is 7");
}

TEST_CASE("npy: the bytes written are NumPy's") {
    std::string header = "{'descr': '<i4', 'fortran_order': False, 'shape': (2,), }";
    header.resize(117, ' ');
    const auto bytes = detail::npy_bytes(make_tensor<std::int32_t>({2}, {7, -1}));
    CHECK(std::string{detail::as_chars(bytes)} == npy_with_header(header + '\n', raw<std::int32_t>({7, -1})));
    CHECK_DECLINES(detail::npy_bytes(Tensor{}), "absent tensor");
}

TEST_CASE("tensor files: every type and shape comes back from .npy and .pb") {
    using enum ElementType;
    const TemporaryFolder folder;
    for (const ElementType type : {float32, uint8, int8, uint16, int16, int32, int64, boolean}) {
        for (const Shape& shape : {Shape{}, Shape{3}, Shape{0, 2}, Shape{2, 1, 3}}) {
            CAPTURE(text(type, " ", shape));
            const Tensor tensor{type, shape};
            int next = 0;
            for (std::byte& byte : tensor.bytes()) byte = static_cast<std::byte>(++next % (type == boolean ? 2 : 256));
            write_npy(folder / "a", tensor);
            detail::write_file(folder / "b", to_bytes(wire::tensor(tensor)));
            for (const char* const name : {"a", "b"}) {
                const Tensor again = read_tensor(folder / name);
                CHECK(again.type() == type);
                CHECK(again.shape() == shape);
                CHECK(std::string{detail::as_chars(again.bytes())} == std::string{detail::as_chars(tensor.bytes())});
            }
        }
    }
    CHECK_DECLINES(read_tensor(folder / "c"), (folder / "c").string() + ": cannot open the file");
}

TEST_CASE("TensorProto: typed fields, packed or not") {
    const auto typed = [](int data_type, Index size, const std::string& fields) {
        return parse(wire::tensor_header(data_type, {size}) + fields);
    };
    CHECK(elements<float>(typed(1, 4, wire::real(4, 1) + wire::bytes(4, raw<float>({2, 3})) + wire::real(4, 4))) ==
          Floats{1, 2, 3, 4});
    CHECK(elements<std::int8_t>(typed(3, 2, wire::integer(5, -128) + wire::bytes(5, "\x7F"))) ==
          std::vector<std::int8_t>{-128, 127});
    CHECK(elements<std::uint16_t>(typed(4, 1, wire::integer(5, 65535))) == std::vector<std::uint16_t>{65535});
    CHECK(elements<std::int32_t>(typed(6, 1, wire::integer(5, INT32_MIN))) == std::vector<std::int32_t>{INT32_MIN});
    CHECK(elements<std::int64_t>(typed(7, 2, wire::bytes(7, "\xAC\x02") + wire::integer(7, INT64_MIN))) ==
          Ints{300, INT64_MIN});
    CHECK(elements<bool>(typed(9, 2, wire::integer(5, 256) + wire::integer(5, 0))) == std::vector<bool>{true, false});
    CHECK(elements<float>(typed(10, 1, wire::integer(5, 0xC100))) == Floats{-2.5F});
    CHECK(elements<float>(typed(16, 1, wire::integer(5, 0x3FC0))) == Floats{1.5F});
    const std::string unpacked_double = '\x51' + raw<double>({0.25});
    CHECK(elements<float>(typed(11, 2, wire::bytes(10, raw<double>({0.5})) + unpacked_double)) == Floats{0.5F, 0.25F});
    CHECK(elements<std::int64_t>(typed(12, 1, wire::integer(11, UINT32_MAX))) == Ints{UINT32_MAX});
    CHECK(parse(wire::bytes(1, "\2\0"s) + wire::integer(2, 1)).shape() == Shape{2, 0});
}

TEST_CASE("TensorProto: sizes must agree with the data") {
    const std::string two_floats = wire::tensor_header(1, {2});
    CHECK_DECLINES(parse(two_floats + wire::bytes(9, "abcd")), "needs 8 bytes of float32, but the file holds 4");
    CHECK_DECLINES(parse(two_floats + wire::real(4, 1)), "needs 2 elements, but the file holds 1");
    CHECK_DECLINES(parse(two_floats + wire::bytes(4, raw<float>({1, 2, 3}))), "but the file holds 3");
    CHECK_DECLINES(parse(two_floats + wire::bytes(4, "abcde")), "a number is malformed");
    CHECK_DECLINES(parse(two_floats + wire::integer(4, 1)), "a field has the wrong type");
    CHECK_DECLINES(parse(wire::tensor_header(7, {1}) + wire::bytes(7, "\x80")), "a number is malformed");
    CHECK_DECLINES(parse(wire::tensor_header(1, {1 << 30, 1 << 30, 1 << 30})), "too large");
    CHECK_DECLINES(parse(wire::tensor_header(1, {2, -1})), "negative size");
    CHECK_DECLINES(parse(wire::tensor_header(1, Shape::filled(max_rank, 1)) + wire::integer(1, 1)), "ZANT_MAX_RANK");
    CHECK_DECLINES(parse(wire::tensor_header(8, {1})), "string is not supported");
}

TEST_CASE("tensor files: truncations are declined, and changed bytes give a tensor or an error") {
    const Tensor tensor = make_tensor<float>({2, 3}, {1, 2, 3, 4, 5, 6});
    std::mt19937 random{2};
    for (const std::vector<std::byte>& whole : {detail::npy_bytes(tensor), to_bytes(wire::tensor(tensor))}) {
        for (auto end = whole.begin(); end != whole.end(); ++end) {
            CHECK_THROWS_AS(detail::parse_tensor(std::vector<std::byte>(whole.begin(), end)), Error);
        }
        int declined = 0;
        for (int round = 0; round < 2000; ++round) {
            try {
                const Tensor changed = detail::parse_tensor(mutated(whole, random));
                CHECK(changed.size() <= std::ssize(whole));
            } catch (const Error&) {
                ++declined;
            }
        }
        CHECK(declined > 200);
    }
}

TEST_CASE("files: writing replaces the contents, and keeps links and permissions") {
    namespace fs = std::filesystem;
    const TemporaryFolder folder;
    const fs::perms private_file = fs::perms::owner_read | fs::perms::owner_write;
    detail::write_file(folder / "file", to_bytes("a longer text"));
    fs::permissions(folder / "file", private_file);
    fs::create_symlink("file", folder / "link");
    detail::write_files({{folder / "link", to_bytes("new")}, {folder / "empty", {}}});
    CHECK(contents(folder / "file") == "new");
    CHECK(contents(folder / "empty").empty());
    CHECK(fs::is_symlink(folder / "link"));
    CHECK(fs::status(folder / "file").permissions() == private_file);
    CHECK(folder.entry_count() == 3);
}

TEST_CASE("files: the work of writing grows linearly with their number") {
    // Every name that is tried for a temporary allocates a path.
    const auto allocations_for = [](int count) {
        const TemporaryFolder folder;
        std::vector<detail::FileToWrite> files;
        files.reserve(count);
        for (int i = 0; i < count; ++i) files.push_back({folder / text(i), {}});
        const std::size_t before = allocations();
        detail::write_files(files);
        const std::size_t after = allocations();
        CHECK(folder.entry_count() == count);
        return after - before;
    };
    CHECK(allocations_for(200) <= 11 * allocations_for(20));
}

TEST_CASE("files: one failure leaves every file as it was") {
    const TemporaryFolder folder;
    const std::vector<std::byte> fresh = to_bytes("new");
    detail::write_file(folder / "old", to_bytes("old"));
    const auto write_with = [&](const std::filesystem::path& last) {
        detail::write_files({{folder / "old", fresh}, {folder / "other", fresh}, {last, fresh}});
    };
    CHECK_DECLINES(write_with(folder / "missing/file"), "file: cannot write the file: No such file");
    CHECK_DECLINES(write_with(folder.path()), "it is a directory");
    CHECK_DECLINES(write_with(folder / std::string(1000, 'n')), "cannot write the file");
    CHECK(contents(folder / "old") == "old");
    CHECK(folder.entry_count() == 1);
}

}  // namespace
}  // namespace zant::test::io
