// A model with random inputs and parameters, which runs between guard pages.
#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <list>
#include <span>
#include <string>
#include <vector>
#include <zant/model.hpp>

#include "../support/guarded_tensor.hpp"
#include "../support/reference.hpp"

namespace zant::test::fused {

template <class Net>
constexpr bool has_steps(std::initializer_list<std::string_view> steps) {
    return std::equal(steps.begin(), steps.end(), Net::steps.begin(), Net::steps.end());
}

inline Array reshape(Array x, const Shape& shape) {
    x.shape = shape;
    return x;
}

/// One value for each channel, to broadcast over `spatial_axes` more axes.
inline Array per_channel(const Array& x, Index spatial_axes = 2) {
    return reshape(x, detail::concatenated({x.size()}, Dims::filled(spatial_axes, 1)));
}

inline Array permute(const Array& x, const Dims& permutation) {
    Array y{detail::permuted(x.shape, permutation)};
    for (Index i = 0; i < x.size(); ++i) y.at(detail::permuted(position_of(i, x.shape), permutation)) = x.values[i];
    return y;
}

inline Array join(Index axis, std::initializer_list<Array> pieces) {
    Shape shape = pieces.begin()->shape;
    shape[axis] = 0;
    for (const Array& piece : pieces) shape[axis] += piece.shape[axis];
    Array y{shape};
    Index start = 0;
    for (const Array& piece : pieces) {
        for (Index i = 0; i < piece.size(); ++i) {
            Dims position = position_of(i, piece.shape);
            position[axis] += start;
            y.at(position) = piece.values[i];
        }
        start += piece.shape[axis];
    }
    return y;
}

class Specimen {
public:
    template <class Net>
    explicit Specimen(Net /*net*/) : Specimen{Net::input_shapes, Net::output_shapes, Net::parameters} {
        auto& weights = *reinterpret_cast<typename Net::Weights*>(allocate({sizeof(typename Net::Weights) / 4}));
        auto& arena = *reinterpret_cast<typename Net::Arena*>(allocate({sizeof(typename Net::Arena) / 4}));
        detail::with_indices<Net::parameters.size()>(
            [&]<std::size_t... I> { Net::pack_into(weights, parameter_floats_[I]...); });
        std::prev(memory_.end(), 2)->freeze();
        detail::with_indices<Net::input_shapes.size() + Net::output_shapes.size()>(
            [&]<std::size_t... I> { Net::run(weights, arena, tensors_[I].data...); });
    }

    [[nodiscard]] const Array& input(std::size_t position = 0) const { return inputs_.at(position); }

    const Array& operator[](const std::string& name) const {
        return parameters_.at(std::find(names_.begin(), names_.end(), name) - names_.begin());
    }

    /// The layer's convolution of `x`, with its bias.
    [[nodiscard]] Array conv(const std::string& layer, const Array& x, const ConvAttributes& attributes = {}) const {
        return reference::conv(x, (*this)[layer + ".weight"], attributes) +
               per_channel((*this)[layer + ".bias"], x.shape.size() - 2);
    }

    [[nodiscard]] Array dense(const std::string& layer, const Array& x) const {
        return reference::matmul(x, reference::transpose((*this)[layer + ".weight"])) + (*this)[layer + ".bias"];
    }

    void gives(std::initializer_list<Array> outputs, double tolerance = 1e-5) const {
        REQUIRE(inputs_.size() + outputs.size() == tensors_.size());
        std::size_t position = inputs_.size();
        for (const Array& expected : outputs) {
            const Array actual = read(tensors_[position++]);
            REQUIRE(to_text(actual.shape) == to_text(expected.shape));
            Index wrong = 0;
            for (Index i = 0; i < actual.size(); ++i) {
                const double error = std::abs(actual.values[i] - expected.values[i]);
                wrong += error <= tolerance * (1 + std::abs(expected.values[i])) ? 0 : 1;
            }
            CHECK_MESSAGE(wrong == 0, "in output ", position - inputs_.size() - 1);
        }
    }

private:
    ZANT_COLD Specimen(std::span<const Shape> inputs, std::span<const Shape> outputs,
                       std::span<const detail::network::Parameter> parameters) {
        Random random{1};
        for (const Shape& shape : inputs) tensors_.push_back(store(inputs_.emplace_back(random.array(shape))));
        for (const Shape& shape : outputs) tensors_.push_back({allocate(shape), detail::dense(shape)});
        for (const auto& parameter : parameters) {
            const Shape& shape = parameter.shape;
            names_.emplace_back(parameter.name());
            parameter_floats_.push_back(
                store(parameters_.emplace_back(random.weights(shape, shape.product() / shape[0]))).data);
        }
    }

    ZANT_COLD float* allocate(const Shape& shape) {
        return memory_.emplace_back(detail::dense(shape), true).view().data;
    }

    ZANT_COLD View<float> store(const Array& array) {
        const View<float> view{allocate(array.shape), detail::dense(array.shape)};
        write(view, array);
        memory_.back().freeze();
        return view;
    }

    std::list<GuardedTensor> memory_;
    std::vector<Array> inputs_;
    std::vector<Array> parameters_;
    std::vector<std::string> names_;
    std::vector<const float*> parameter_floats_;
    std::vector<View<float>> tensors_;
};

}  // namespace zant::test::fused
