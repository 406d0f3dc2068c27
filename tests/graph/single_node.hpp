// Runs one ONNX node in every way that its inputs can arrive, and compares the results exactly.
#pragma once

#include <doctest/doctest.h>

#include <cmath>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>
#include <zant/onnx.hpp>

#include "../support/onnx_builder.hpp"

namespace zant::test::single {

using Integers = std::vector<std::int64_t>;
using enum ElementType;

inline constexpr ElementType numeric_types[]{float32, uint8, int8, uint16, int16, int32, int64};
inline constexpr ElementType all_types[]{float32, uint8, int8, uint16, int16, int32, int64, boolean};

/// Element `position` in row-major order.
inline double at(const Tensor& tensor, Index position) {
    return detail::visit_type(tensor.type(),
                              [&]<class T>(T) { return static_cast<double>(tensor.values<T>()[position]); });
}

/// The element at a place, with broadcasting.
inline double at(const Tensor& tensor, const Dims& place) {
    const Shape& shape = tensor.shape();
    Index position = 0;
    for (Index axis = 0; axis < shape.size(); ++axis) {
        position = position * shape[axis] + (shape[axis] == 1 ? 0 : place[place.size() - shape.size() + axis]);
    }
    return at(tensor, position);
}

inline Dims place_of(Index position, const Shape& shape) {
    Dims place = shape;
    for (Index axis = shape.size() - 1; axis >= 0; position /= shape[axis--]) place[axis] = position % shape[axis];
    return place;
}

/// Integers wrap around.
inline Tensor tabulate(ElementType type, const Shape& shape, const std::function<double(Dims)>& element) {
    Tensor tensor{type, shape};
    for (Index i = 0; i < tensor.size(); ++i) {
        const double value = element(place_of(i, shape));
        detail::visit_type(type, [&]<class T>(T) {
            tensor.values<T>()[i] =
                type == float32 ? static_cast<T>(value) : static_cast<T>(static_cast<std::int64_t>(value));
        });
    }
    return tensor;
}

/// Whole numbers from `low` to `high` in no order; they differ with the shape.
inline Tensor scrambled(ElementType type, const Shape& shape, Index low = -9, Index high = 9) {
    auto state = static_cast<std::uint64_t>(shape.product() + shape.size() + high);
    return tabulate(type, shape, [&](const Dims& /*place*/) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        return static_cast<double>(low + static_cast<Index>(state >> 34U) % (high - low + 1));
    });
}

inline Tensor list(const Integers& values) { return make_tensor<std::int64_t>({values.size()}, values); }
inline Tensor reals(const std::vector<float>& values) { return make_tensor<float>({values.size()}, values); }

template <class T>
Tensor scalar(T value) {
    return make_tensor<T>({}, {value});
}

/// How two tensors differ, or "". A NaN equals a NaN.
inline std::string difference(const Tensor& got, const Tensor& wanted) {
    if (got.type() != wanted.type() || got.shape() != wanted.shape()) {
        return detail::text(got.type(), " ", got.shape(), " for ", wanted.type(), " ", wanted.shape());
    }
    for (Index i = 0; i < got.size(); ++i) {
        const bool is_same = got.type() == int64 ? got.values<std::int64_t>()[i] == wanted.values<std::int64_t>()[i]
                                                 : at(got, i) == at(wanted, i);
        if (is_same || (std::isnan(at(got, i)) && std::isnan(at(wanted, i)))) continue;
        return detail::text(at(got, i), " for ", at(wanted, i), " at ", i, " of ", got.type(), " ", got.shape());
    }
    return {};
}

enum class Feed : std::uint8_t { row_major, channels_last, reversed, all_but_first_constant, all_constant };

struct OneNode {
    std::string op_type;
    std::vector<Tensor> inputs;
    OnnxBuilder::Attributes attributes{};
    int opset = 21;

    /// The model, and what to run it on.
    [[nodiscard]] OnnxModel model(Feed feed, std::size_t output_count, std::vector<Tensor>& given) const {
        OnnxBuilder builder;
        OnnxBuilder::Names names;
        for (const Tensor& input : inputs) {
            const std::string name = input ? detail::text("x", names.size()) : "";
            const bool is_constant =
                feed == Feed::all_constant || (feed == Feed::all_but_first_constant && !names.empty());
            if (input && is_constant) builder.initializer(name, input);
            if (input && !is_constant) given.push_back(add_input(builder, name, input, feed));
            names.push_back(name);
        }
        OnnxBuilder::Names results;
        while (results.size() < output_count) {
            results.push_back(detail::text("y", results.size()));
            builder.output(results.back());
        }
        return load_onnx(builder.opset(opset).node(op_type, names, results, attributes).bytes());
    }

    [[nodiscard]] std::vector<Tensor> run(Feed feed, std::size_t output_count = 1) const {
        std::vector<Tensor> given;
        Session session{model(feed, output_count, given), {.threads = feed == Feed::channels_last ? 3 : 1}};
        return session.run(given);
    }

    void gives(const std::vector<Tensor>& wanted) const {
        for (const Feed feed :
             {Feed::row_major, Feed::channels_last, Feed::reversed, Feed::all_but_first_constant, Feed::all_constant}) {
            const std::vector<Tensor> got = run(feed, wanted.size());
            for (std::size_t i = 0; i < wanted.size(); ++i) {
                INFO(op_type, " with feed ", static_cast<int>(feed), ", output ", i);
                CHECK(difference(got[i], wanted[i]) == "");
            }
        }
    }

    void gives(const Tensor& wanted) const { gives(std::vector{wanted}); }

    void is_declined(const std::string& cause) const {
        for (const Feed feed : {Feed::row_major, Feed::channels_last, Feed::all_but_first_constant}) {
            std::string message;
            try {
                static_cast<void>(run(feed));
            } catch (const Error& error) {
                message = error.what();
            }
            CHECK_MESSAGE(message.find(cause) != std::string::npos, op_type, ": \"", message, "\" lacks \"", cause,
                          "\"");
        }
    }

    /// The names of the steps when only the first input arrives at run time.
    [[nodiscard]] std::vector<std::string> steps() const {
        std::vector<Tensor> given;
        const OnnxModel loaded = model(Feed::all_but_first_constant, 1, given);
        const auto planned = detail::Introspection::specialize(loaded, {{true, given[0].shape(), {}}});
        std::vector<std::string> names;
        for (const auto& step : planned->plan.steps) names.push_back(step->name());
        return names;
    }

private:
    /// Stores the input in another order, which a Transpose undoes without moving it.
    static Tensor add_input(OnnxBuilder& builder, const std::string& name, const Tensor& input, Feed feed) {
        const Index rank = input.shape().size();
        if (rank < 2 || (feed != Feed::channels_last && feed != Feed::reversed)) {
            builder.input(name, input.shape(), input.type());
            return input;
        }
        Dims order = detail::channels_last_order(rank);
        for (Index axis = 0; axis < rank && feed == Feed::reversed; ++axis) order[axis] = rank - 1 - axis;
        const Dims back = detail::inverse(order);
        Tensor stored = tabulate(input.type(), detail::permuted(input.shape(), order),
                                 [&](const Dims& place) { return at(input, detail::permuted(place, back)); });
        builder.input(name + "_stored", stored.shape(), input.type());
        builder.node("Transpose", {name + "_stored"}, {name}, {{"perm", back}});
        return stored;
    }
};

}  // namespace zant::test::single
