// Keeps weights at 4 bits where a file dequantizes them in blocks for a product:
//
//     MatMul(x, DequantizeLinear(int4, scales, zero points))   ->   MatMulNBits(x, codes, scales, zero points)
//
// This happens once, as the model is loaded. Whatever does not fit the pattern is left to the translation of the two
// nodes, which makes float weights of it or names its fault.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "../source.hpp"

namespace zant::inline ZANT_TARGET::detail {

class Int4Blocks {
public:
    ZANT_COLD static void apply(SourceGraph& graph) {
        Int4Blocks pass{graph};
        for (Index i = 0; i < std::ssize(graph.initializers); ++i) {
            if (graph.initializers[i].tensor) pass.initializers_[graph.initializers[i].name] = i;
        }
        // A caller may replace an initializer that is an input too.
        for (const Port& port : graph.inputs) pass.initializers_.erase(port.name);
        for (Index i = 0; i < std::ssize(graph.nodes); ++i) {
            SourceNode& node = graph.nodes[i];
            if (!node.domain.empty() || node.inputs.size() < 2 || node.outputs.size() != 1) continue;
            if (node.op_type == "DequantizeLinear" && node.inputs.size() <= 3) pass.dequantized_[node.outputs[0]] = i;
            if (node.op_type == "MatMul" || node.op_type == "Gemm") pass.rewrite(node);
        }
    }

private:
    /// The tensors of a DequantizeLinear, and the axis along which the product sums.
    struct Blocks {
        SourceTensor codes;
        SourceTensor scales;
        SourceTensor zero_points;
        Index axis;
        Index size;
    };

    explicit Int4Blocks(SourceGraph& graph) : graph_{&graph} {}

    /// -1 for an attribute that is not one number.
    ZANT_COLD static double number(const SourceNode& node, std::string_view name, double fallback) {
        for (const SourceAttribute& given : node.attributes) {
            if (given.name != name) continue;
            if (given.ints.size() + given.floats.size() != 1) return -1;
            return given.ints.empty() ? given.floats[0] : static_cast<double>(given.ints[0]);
        }
        return fallback;
    }

    /// An empty one if the node's input is no initializer.
    [[nodiscard]] ZANT_COLD SourceTensor stored(const SourceNode& node, std::size_t position) const {
        const auto found =
            position < node.inputs.size() ? initializers_.find(node.inputs[position]) : initializers_.end();
        if (found == initializers_.end()) return {};
        const SourceTensor& tensor = graph_->initializers[found->second];
        return tensor;
    }

    ZANT_COLD void rewrite(SourceNode& product) {
        const auto found = dequantized_.find(product.inputs[1]);
        if (found == dequantized_.end()) return;
        const SourceNode& node = graph_->nodes[found->second];
        const double size = number(node, "block_size", 0);
        const Index axis = number(product, "transB", 0) != 0 ? 1 : 0;
        const Blocks blocks{stored(node, 0), stored(node, 1), stored(node, 2), axis,
                            size >= 1 && size < 1e6 ? static_cast<Index>(size) : 0};
        Shape shape = blocks.codes.tensor.shape();
        if (!has_four_bits(blocks.codes.precision) || shape.size() != 2 || shape.product() == 0 || blocks.size == 0)
            return;
        const Index depth = std::exchange(shape[axis], ceil_div(shape[axis], blocks.size));
        const Index columns = shape[1 - axis];
        const auto own_axis = number(node, "axis", 1);
        const ElementType scale_type = blocks.scales.tensor.type();
        const bool has_zeros = node.inputs.size() == 3 && !node.inputs[2].empty();
        const bool has_bias = product.inputs.size() > 2 && !product.inputs[2].empty();
        if ((own_axis != static_cast<double>(axis) && own_axis != static_cast<double>(axis - 2)) ||
            blocks.scales.tensor.shape() != shape || number(node, "output_dtype", 0) != 0 ||
            (scale_type != ElementType::float32 && scale_type != ElementType::float16) ||
            (has_zeros &&
             (blocks.zero_points.tensor.shape() != shape || blocks.zero_points.precision != blocks.codes.precision)) ||
            product.inputs.size() > (product.op_type == "Gemm" ? 3U : 2U) || number(product, "transA", 0) != 0 ||
            number(product, "alpha", 1) != 1 || number(product, "beta", 1) != 1 ||
            (has_bias && stored(product, 2).tensor.shape() != Shape{columns})) {
            return;
        }
        const std::string bias = has_bias ? product.inputs[2] : "";
        product.op_type = "MatMulNBits";
        product.domain = "com.microsoft";
        product.inputs = {product.inputs[0], "", "", "", "", bias};
        add_weights(blocks, node.outputs[0], product);
        product.attributes.assign(3, {});
        const char* const names[]{"K", "N", "block_size"};
        const Index values[]{depth, columns, lesser(blocks.size, depth)};
        for (std::size_t i = 0; i < 3; ++i) {
            product.attributes[i].name = names[i];
            product.attributes[i].ints.push_back(values[i]);
        }
    }

    /// Makes inputs 1 to 3 of `product`. Products that read the same weights share them.
    ZANT_COLD void add_weights(const Blocks& blocks, const std::string& weights, SourceNode& product) {
        // MatMulNBits takes a missing zero point as 8, which is where `packed` moves a signed 0.
        const bool needs_zeros = blocks.zero_points.tensor || blocks.codes.precision == Precision::uint4;
        for (std::size_t i = 1; i <= (needs_zeros ? 3U : 2U); ++i) {
            // The zero byte keeps the name apart from those of any exporter.
            product.inputs[i] = weights + '\0' + text(i);
            if (!initializers_.try_emplace(product.inputs[i], std::ssize(graph_->initializers)).second) continue;
            const SourceTensor made = i == 1 ? SourceTensor{packed(blocks)} : parameters(blocks, i == 3);
            graph_->initializers.push_back({made, product.inputs[i]});
        }
    }

    /// Element `k` of `column`, as a code from 0 to 15.
    static unsigned code_of(const Tensor& matrix, Index axis, Index k, Index column) {
        const Index position = axis == 0 ? k * matrix.shape()[1] + column : column * matrix.shape()[1] + k;
        const unsigned byte = static_cast<const std::uint8_t*>(matrix.data())[position];
        return (byte & 0xFU) ^ (matrix.type() == ElementType::int8 ? 8U : 0U);
    }

    ZANT_NOINLINE static Tensor packed(const Blocks& blocks) {
        const Tensor& codes = blocks.codes.tensor;
        const Index depth = codes.shape()[blocks.axis];
        const Index columns = codes.shape()[1 - blocks.axis];
        const Index size = lesser(blocks.size, depth);
        const Index count = ceil_div(depth, size);
        const Index bytes = ceil_div(size, 2);
        Tensor result{ElementType::uint8, {columns, count, bytes}};
        auto* const to = static_cast<std::uint8_t*>(result.data());
        for (Index block = 0; block < count; ++block) {
            const Index end = lesser(depth, (block + 1) * size);
            for (Index column = 0; column < columns; ++column) {
                const auto code = [&](Index k) { return k < end ? code_of(codes, blocks.axis, k, column) : 0U; };
                for (Index i = 0, k = block * size; i < bytes; ++i, k += 2)
                    to[(column * count + block) * bytes + i] = static_cast<std::uint8_t>(code(k) | code(k + 1) << 4U);
            }
        }
        return result;
    }

    /// The scales or the zero points, as floats with a row for each column.
    ZANT_COLD static SourceTensor parameters(const Blocks& blocks, bool of_zeros) {
        const Tensor scales = blocks.scales.tensor.converted(ElementType::float32);
        const Tensor& zeros = blocks.zero_points.tensor;
        const Index count = scales.shape()[blocks.axis];
        const Index columns = scales.shape()[1 - blocks.axis];
        const Tensor result{ElementType::float32, {columns, count}};
        const std::span<float> to = result.values<float>();
        const std::span<const float> from = scales.values<const float>();
        for (Index i = 0; i < std::ssize(to); ++i) {
            if (of_zeros) {
                to[i] = zeros ? static_cast<float>(code_of(zeros, blocks.axis, i % count, i / count)) : 0;
            } else {
                to[i] = from[blocks.axis == 0 ? i % count * columns + i / count : i];
            }
        }
        return {result, blocks.scales.precision};
    }

    SourceGraph* graph_;
    /// Positions in the graph's lists, by the name of the tensor.
    std::unordered_map<std::string, Index> initializers_;
    std::unordered_map<std::string, Index> dequantized_;
};

}  // namespace zant::inline ZANT_TARGET::detail
