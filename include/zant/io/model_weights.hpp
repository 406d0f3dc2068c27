// Fills the weights of a hand-written `Model` from an ONNX file, by name. See docs/models.md.
#pragma once

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

#include "../model/user_arrays.hpp"
#include "onnx_reader.hpp"

namespace zant::inline ZANT_TARGET {

namespace detail::network {

/// Finds parameters among a graph's initializers.
class StoredParameters {
public:
    explicit StoredParameters(const SourceGraph& graph) : graph_{&graph} {}

    /// The parameter's elements, in the layout that the model declares.
    [[nodiscard]] ZANT_COLD Tensor find(const Parameter& parameter) const {
        const std::string_view name = stored_name(parameter);
        Tensor tensor = floats(name);
        const SourceNode* const reader = reader_of(name);
        const bool flips = reader != nullptr && is_flipped(parameter, *reader) && tensor.shape().size() == 2;
        const Shape wanted = flips ? permuted(parameter.shape, {1, 0}) : parameter.shape;
        const bool broadcasts = parameter.form == Learned::Form::broadcast;
        if (broadcasts ? without_units(tensor.shape()) != without_units(wanted) : tensor.shape() != wanted) {
            fail(in_quotes(name), " is ", tensor.shape(), ", but layer ", in_quotes(parameter.layer()), " needs ",
                 wanted);
        }
        if (flips) return flipped(tensor);
        if (reader != nullptr && reader->op_type == "BatchNormalization") return folded(*reader, name);
        return tensor;
    }

private:
    [[nodiscard]] const Tensor* initializer(std::string_view name) const {
        for (const SourceInitializer& stored : graph_->initializers) {
            if (stored.name != name) continue;
            stored.check();
            return &stored.tensor;
        }
        return nullptr;
    }

    [[nodiscard]] Tensor floats(std::string_view name) const {
        const Tensor* const tensor = initializer(name);
        if (tensor == nullptr) fail(in_quotes(name), " is no initializer");
        if (tensor->type() == ElementType::float16) return tensor->converted(ElementType::float32);
        if (!is_real(tensor->type())) fail(in_quotes(name), " is ", tensor->type(), ", not float32");
        if (tensor->type() == ElementType::float32) return *tensor;
        const Tensor narrowed{ElementType::float32, tensor->shape()};
        store_elements(stored_type(static_cast<int>(float64_type)), as_chars(tensor->bytes()), std::endian::native,
                       narrowed.bytes().data());
        return narrowed;
    }

    /// Exporters rename the weights that they fold, so the node with the layer's name is the second choice.
    [[nodiscard]] std::string_view stored_name(const Parameter& parameter) const {
        if (initializer(parameter.name()) != nullptr) return parameter.name();
        for (const SourceNode& node : graph_->nodes) {
            Index position = 0;
            for (const std::string& input : node.inputs) {
                if (node.name != parameter.layer() || initializer(input) == nullptr) continue;
                if (position++ == parameter.position) return input;
            }
        }
        fail("there is no initializer ", in_quotes(parameter.name()), ", nor a node ", in_quotes(parameter.layer()),
             " that reads one in its place");
    }

    [[nodiscard]] const SourceNode* reader_of(std::string_view name) const {
        for (const SourceNode& node : graph_->nodes) {
            if (node.op_type == "Identity") continue;
            if (std::find(node.inputs.begin(), node.inputs.end(), name) != node.inputs.end()) return &node;
        }
        return nullptr;
    }

    static double attribute(const SourceNode& node, std::string_view name, double fallback) {
        for (const SourceAttribute& given : node.attributes) {
            if (given.name == name && !given.ints.empty()) return static_cast<double>(given.ints[0]);
            if (given.name == name && !given.floats.empty()) return given.floats[0];
        }
        return fallback;
    }

    /// Whether the file stores a matrix the other way round. The shape of a square one would not tell.
    static bool is_flipped(const Parameter& parameter, const SourceNode& reader) {
        if (reader.op_type != "Gemm" && reader.op_type != "MatMul") return false;
        const bool is_transposed = attribute(reader, "transB", 0) != 0;
        return parameter.form == (is_transposed ? Learned::Form::matrix : Learned::Form::transposed_matrix);
    }

    static Tensor flipped(const Tensor& matrix) {
        const Index rows = matrix.shape()[0];
        const Index columns = matrix.shape()[1];
        const Tensor result{ElementType::float32, {columns, rows}};
        const std::span<float> from = matrix.values<float>();
        const std::span<float> to = result.values<float>();
        for (Index i = 0; i < result.size(); ++i) to[i] = from[i % rows * columns + i / rows];
        return result;
    }

    /// A `Model` runs a BatchNormalization as x * scale + shift. Returns that scale or shift, whichever `name` stands
    /// for.
    [[nodiscard]] Tensor folded(const SourceNode& node, std::string_view name) const {
        const Tensor result = floats(name).clone();
        if (node.inputs.size() != 5) fail(node_label(node), " must have 5 inputs");
        Tensor tensors[5];
        const float* inputs[5]{};
        for (std::size_t i = 1; i < 5; ++i) {
            const Tensor& input = tensors[i] = floats(node.inputs[i]);
            if (input.size() != result.size()) fail(node_label(node), " has parameters of different sizes");
            inputs[i] = input.values<float>().data();
        }
        const auto& [x, scale, shift, mean, variance] = inputs;
        const double epsilon = attribute(node, "epsilon", 1e-5);
        for (Index i = 0; i < result.size(); ++i) {
            const double factor = scale[i] / std::sqrt(variance[i] + epsilon);
            result.values<float>()[i] =
                static_cast<float>(name == node.inputs[1] ? factor : shift[i] - mean[i] * factor);
        }
        return result;
    }

    static Shape without_units(const Shape& shape) {
        Shape result;
        for (const Index size : shape) {
            if (size != 1) result.push_back(size);
        }
        return result;
    }

    const SourceGraph* graph_;
};

ZANT_COLD inline std::vector<Tensor> find_parameters(const SourceGraph& graph, std::span<const Parameter> parameters,
                                                     const std::string& origin) try {
    std::vector<Tensor> tensors;
    for (const Parameter& parameter : parameters) tensors.push_back(StoredParameters{graph}.find(parameter));
    return tensors;
} catch (const Error& error) {
    fail(origin, origin.empty() ? "" : ": ", error.what());
}

template <class Net>
void fill_weights(typename Net::Weights& weights, const SourceGraph& graph, const std::string& origin) {
    static_assert(
        std::ranges::all_of(Net::parameters, [](const Parameter& p) { return p.type == ElementType::float32; }),
        "zant: load_weights takes float models; give quantized weights to pack_into, or use zant compile");
    const std::vector<Tensor> tensors = find_parameters(graph, Net::parameters, origin);
    with_indices<std::ssize(Net::parameters)>(
        [&]<std::size_t... I> { Net::pack_into(weights, static_cast<const float*>(tensors[I].data())...); });
}

}  // namespace detail::network

/// Packs the file's initializers into `weights`. Throws `Error`, and changes nothing, if one is missing or misshapen.
template <class Net>
void load_weights(typename Net::Weights& weights, const std::filesystem::path& path, const Limits& limits = {}) {
    detail::network::fill_weights<Net>(weights, detail::read_onnx_file(path, limits), path.string());
}

/// The same from an ONNX model in memory.
template <class Net>
void load_weights(typename Net::Weights& weights, std::span<const std::byte> bytes, const Limits& limits = {}) {
    detail::network::fill_weights<Net>(weights, detail::read_onnx(bytes, std::nullopt, limits), "");
}

}  // namespace zant::inline ZANT_TARGET
