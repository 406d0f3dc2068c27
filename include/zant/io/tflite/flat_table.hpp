// A table of a FlatBuffer. The library's verifier checks each field as it is read, so no generated schema is needed,
// and the parts of a file that zant does not read cannot make it fail.
#pragma once

#include <flatbuffers/flatbuffers.h>

#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include "../../graph/fail.hpp"

namespace zant::inline ZANT_TARGET::detail::tflite {

[[noreturn]] ZANT_COLD ZANT_NOINLINE inline void fail_damaged(const char* cause) {
    fail("the TFLite file is damaged or cut short: ", cause);
}

/// The bytes of a file, aligned to 8, and their verifier.
struct FlatFile {
    const std::uint8_t* bytes;
    std::size_t size;
    /// A table is verified each time that it is read, so their number has no limit.
    flatbuffers::Verifier verifier{bytes, size, 64, UINT32_MAX};

    /// What the offset that is stored at `place` points to.
    [[nodiscard]] ZANT_COLD ZANT_NOINLINE const std::uint8_t* follow(const std::uint8_t* place) const {
        const flatbuffers::uoffset_t offset = verifier.VerifyOffset(static_cast<std::size_t>(place - bytes));
        if (offset == 0) fail_damaged("an offset leads outside it");
        return place + offset;
    }
};

/// A list of numbers.
template <class T>
struct FlatList {
    const std::uint8_t* first = nullptr;
    Index size = 0;

    T operator[](Index position) const {
        T value;
        std::memcpy(&value, first + position * Index{sizeof value}, sizeof value);
        return flatbuffers::EndianScalar(value);
    }
};

/// Fields go by their numbers in the schema. An absent table has every field at its default.
class FlatTable {
public:
    FlatTable() = default;

    /// The table that the offset at `place` points to.
    ZANT_COLD ZANT_NOINLINE FlatTable(FlatFile& file, const std::uint8_t* place)
        : file_{&file}, table_{reinterpret_cast<const flatbuffers::Table*>(file.follow(place))} {
        if (!table_->VerifyTableStart(file.verifier)) fail_damaged("a table lies outside it");
        file.verifier.EndTable();
    }

    [[nodiscard]] bool has(int field) const { return find(field, 1) != nullptr; }

    template <class T = std::int32_t>
    [[nodiscard]] T number(int field, T fallback = 0) const {
        const std::uint8_t* const place = find(field, sizeof(T));
        return place != nullptr ? FlatList<T>{place}[0] : fallback;
    }

    /// An enumeration or a bool.
    [[nodiscard]] int byte(int field) const { return number<std::uint8_t>(field); }

    template <class T = std::int32_t>
    [[nodiscard]] FlatList<T> list(int field) const {
        const std::string_view all = elements(field, sizeof(T));
        return {reinterpret_cast<const std::uint8_t*>(all.data()), static_cast<Index>(all.size() / sizeof(T))};
    }

    /// A string, or a list of bytes.
    [[nodiscard]] std::string_view bytes(int field) const { return elements(field, 1); }

    [[nodiscard]] ZANT_COLD ZANT_NOINLINE FlatTable table(int field) const {
        const std::uint8_t* const place = find(field, sizeof(flatbuffers::uoffset_t));
        return place != nullptr ? FlatTable{*file_, place} : FlatTable{};
    }

    /// The length of a list of tables.
    [[nodiscard]] Index count(int field) const { return list<flatbuffers::uoffset_t>(field).size; }

    /// An entry of a list of tables.
    [[nodiscard]] ZANT_COLD ZANT_NOINLINE FlatTable table(int field, std::int64_t position) const {
        const FlatList<flatbuffers::uoffset_t> offsets = list<flatbuffers::uoffset_t>(field);
        if (position < 0 || position >= offsets.size) fail_damaged("an index lies outside its list");
        return {*file_, offsets.first + position * Index{sizeof(flatbuffers::uoffset_t)}};
    }

private:
    /// Null if the field is absent.
    [[nodiscard]] ZANT_COLD ZANT_NOINLINE const std::uint8_t* find(int field, std::size_t size) const {
        if (table_ == nullptr) return nullptr;
        const std::uint8_t* const place =
            table_->GetAddressOf(flatbuffers::FieldIndexToOffset(static_cast<flatbuffers::voffset_t>(field)));
        if (place != nullptr && !file_->verifier.Verify(static_cast<std::size_t>(place - file_->bytes), size))
            fail_damaged("a field lies outside it");
        return place;
    }

    [[nodiscard]] ZANT_COLD ZANT_NOINLINE std::string_view elements(int field, std::size_t element_bytes) const {
        const std::uint8_t* const place = find(field, sizeof(flatbuffers::uoffset_t));
        if (place == nullptr) return {};
        const std::uint8_t* const length = file_->follow(place);
        if (!file_->verifier.VerifyVectorOrString(length, element_bytes)) fail_damaged("a list runs past its end");
        return {reinterpret_cast<const char*>(length + sizeof(flatbuffers::uoffset_t)),
                FlatList<flatbuffers::uoffset_t>{length}[0] * element_bytes};
    }

    FlatFile* file_ = nullptr;
    const flatbuffers::Table* table_ = nullptr;
};

}  // namespace zant::inline ZANT_TARGET::detail::tflite
