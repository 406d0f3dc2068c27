// Copies a ModelProto with the weights from the files beside it, so that the copy can lie in any folder.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "external_data.hpp"
#include "wire_writer.hpp"

namespace zant::inline ZANT_TARGET::detail {

class SelfContained {
public:
    ZANT_COLD static std::string copy_of(std::string_view model, const std::filesystem::path& folder,
                                         const Limits& limits) {
        return SelfContained{folder, limits}.copy(model, Kind::model, 0);
    }

private:
    enum class Kind : std::uint8_t { model, function, graph, node, attribute, sparse_tensor, tensor };

    /// A field by which a message can lead to a tensor.
    struct Path {
        Kind from;
        std::uint32_t tag;
        Kind to;
    };

    static constexpr Path paths[]{
        {Kind::model, proto::Model::graph, Kind::graph},
        {Kind::model, proto::Model::functions, Kind::function},
        {Kind::function, proto::Function::node, Kind::node},
        {Kind::function, proto::Function::default_attribute, Kind::attribute},
        {Kind::graph, proto::Graph::node, Kind::node},
        {Kind::graph, proto::Graph::initializer, Kind::tensor},
        {Kind::graph, proto::Graph::sparse_initializer, Kind::sparse_tensor},
        {Kind::attribute, proto::Attribute::sparse_tensor, Kind::sparse_tensor},
        {Kind::sparse_tensor, proto::SparseTensor::values, Kind::tensor},
        {Kind::sparse_tensor, proto::SparseTensor::indices, Kind::tensor},
        {Kind::node, proto::Node::attribute, Kind::attribute},
        {Kind::attribute, proto::Attribute::t, Kind::tensor},
        {Kind::attribute, proto::Attribute::g, Kind::graph},
    };

    SelfContained(const std::filesystem::path& folder, const Limits& limits)
        : limits_{limits}, external_{folder, limits} {}

    ZANT_COLD std::string copy(std::string_view message, Kind kind, Index depth) {
        if (kind == Kind::tensor) return copy_tensor(message);
        if (depth > limits_.nesting + 1) fail("subgraphs nest deeper than Limits::nesting, ", limits_.nesting);
        return edited(message, [&](const WireField& field, std::string& result) {
            for (const Path& path : paths) {
                if (path.from != kind || path.tag != field.tag()) continue;
                append_bytes(result, path.tag, copy(field.bytes(), path.to, depth + (path.to == Kind::graph ? 1 : 0)));
                return true;
            }
            return false;
        });
    }

    ZANT_COLD std::string copy_tensor(std::string_view message) {
        if (integer_field(message, proto::Tensor::data_location) != proto::external_location)
            return std::string{message};
        Shape shape;
        std::string result = edited(message, [&](const WireField& field, std::string& /*result*/) {
            if (field.tag() == proto::Tensor::dims) {
                for (WireNumber size{field, WireType::varint}; size.next();) append_stored_axis(shape, size.integer());
            }
            return field.tag() == proto::Tensor::data_location || field.tag() == proto::Tensor::external_data;
        });
        const Index bytes = stored_bytes(stored_type(integer_field(message, proto::Tensor::data_type)), shape, limits_);
        // Read as bytes, the elements keep their type.
        const Tensor data = external_.read(message, {1, ElementType::uint8}, {bytes});
        append_bytes(result, proto::Tensor::raw_data, as_chars(data.bytes()));
        return result;
    }

    Limits limits_;
    ExternalData external_;
};

}  // namespace zant::inline ZANT_TARGET::detail
