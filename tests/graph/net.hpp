// Writes an ONNX model as formulas, and computes each value in double precision on the way.
#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <string>
#include <vector>
#include <zant/onnx.hpp>

#include "../support/onnx_builder.hpp"
#include "../support/random.hpp"
#include "../support/reference.hpp"

namespace zant::test::nets {

using fused::Array;
using fused::Random;
using Attributes = OnnxBuilder::Attributes;
using Names = std::vector<std::string>;
namespace reference = fused::reference;

class Net;

/// A tensor of the model, and what it should hold. The default is an absent input.
struct Expr {
    Net* net = nullptr;
    std::string name;
    Array value;

    [[nodiscard]] const Shape& shape() const { return value.shape; }
};

inline Array tabulated(const Shape& shape, const std::function<double(Dims)>& element) {
    Array result{shape};
    for (Index i = 0; i < result.size(); ++i) result.values[i] = element(fused::position_of(i, shape));
    return result;
}

inline Tensor to_tensor(const Array& array, ElementType type = ElementType::float32) {
    Tensor tensor{type, array.shape};
    detail::visit_type(type, [&]<class T>(T) {
        for (Index i = 0; i < array.size(); ++i) tensor.values<T>()[i] = static_cast<T>(array.values[i]);
    });
    return tensor;
}

inline double largest_size(const Array& array) {
    double largest = 0;
    for (const double value : array.values) largest = std::max(largest, std::abs(value));
    return largest;
}

/// How a result differs from what it should be, or "".
inline std::string mismatch(const Tensor& got, const Array& wanted) {
    if (got.shape() != wanted.shape) return detail::text("the shape ", got.shape(), " for ", wanted.shape);
    const double tolerance = 1e-4 * (1 + largest_size(wanted));
    for (Index i = 0; i < got.size(); ++i) {
        const double value =
            detail::visit_type(got.type(), [&]<class T>(T) { return static_cast<double>(got.values<T>()[i]); });
        if (!(std::abs(value - wanted.values[i]) <= tolerance))
            return detail::text(value, " for ", wanted.values[i], " at ", i, " of ", wanted.shape);
    }
    return {};
}

inline bool same_bits(const Tensor& a, const Tensor& b) {
    return a.shape() == b.shape() && std::ranges::equal(a.bytes(), b.bytes());
}

inline void check_error(const std::function<void()>& action, const std::string& cause) {
    std::string message;
    try {
        action();
    } catch (const Error& error) {
        message = error.what();
    }
    CHECK_MESSAGE(message.find(cause) != std::string::npos, "\"", message, "\" lacks \"", cause, "\"");
}

inline std::shared_ptr<const detail::Specialization> plan_of(const OnnxModel& model,
                                                             const std::vector<Tensor>& inputs) {
    std::vector<detail::InputFacts> facts;
    facts.reserve(inputs.size());
    for (const Tensor& input : inputs) facts.push_back({true, input.shape(), input});
    return detail::Introspection::specialize(model, facts);
}

class Net {
public:
    explicit Net(std::uint64_t seed = 1, int opset = 23) : random{seed} {
        builder_.opset(opset).opset(1, "com.microsoft");
    }

    Random random;

    [[nodiscard]] const std::vector<Tensor>& inputs() const { return inputs_; }
    [[nodiscard]] const std::string& listing() const { return listing_; }

    Expr input(const Array& value, ElementType type = ElementType::float32) {
        builder_.input(fresh_name(), value.shape, type);
        inputs_.push_back(to_tensor(value, type));
        return {this, last_name(), value};
    }

    /// The file declares another shape, which has named sizes.
    Expr named_input(const Array& value, const OnnxShape& declared) {
        builder_.input(fresh_name(), declared);
        inputs_.push_back(to_tensor(value));
        return {this, last_name(), value};
    }

    /// The file says nothing of its shape.
    Expr open_input(const Array& value) {
        builder_.input(fresh_name(), ElementType::float32);
        inputs_.push_back(to_tensor(value));
        return {this, last_name(), value};
    }

    Expr constant(const Array& value, ElementType type = ElementType::float32) {
        builder_.initializer(fresh_name(), to_tensor(value, type));
        return {this, last_name(), value};
    }

    Expr input(const Shape& shape) { return input(random.array(shape)); }
    Expr constant(const Shape& shape) { return constant(random.array(shape)); }
    Expr number(double value) { return constant(fused::scalar(static_cast<float>(value))); }

    Expr list(const std::vector<double>& values, ElementType type = ElementType::float32) {
        Array array{{values.size()}};
        array.values = values;
        return constant(array, type);
    }

    Expr integers(const Dims& values) {
        return list(std::vector<double>(values.begin(), values.end()), ElementType::int64);
    }

    /// A node that should give `values`. Its type may begin with a domain.
    std::vector<Expr> nodes(const std::string& op_type, const std::vector<Expr>& operands,
                            const std::vector<Array>& values, const Attributes& attributes = {}) {
        Names inputs;
        Names outputs;
        std::vector<Expr> results;
        inputs.reserve(operands.size());
        for (const Expr& operand : operands) inputs.push_back(operand.name);
        for (const Array& value : values) {
            outputs.push_back(fresh_name());
            results.push_back({this, last_name(), value});
        }
        const std::size_t dot = op_type.rfind('.');
        builder_.node(op_type.substr(dot + 1), inputs, outputs, attributes);
        if (dot != std::string::npos) builder_.in_domain(op_type.substr(0, dot));
        listing_ += detail::text("\n  ", outputs[0], " ", values[0].shape, " = ", op_type);
        for (const std::string& name : inputs) listing_ += " " + name;
        return results;
    }

    Expr node(const std::string& op_type, const std::vector<Expr>& operands, const Array& value,
              const Attributes& attributes = {}) {
        return nodes(op_type, operands, {value}, attributes)[0];
    }

    [[nodiscard]] std::vector<std::byte> bytes(const std::vector<Expr>& outputs) const {
        OnnxBuilder complete = builder_;
        for (const Expr& output : outputs) complete.output(output.name);
        return complete.bytes();
    }

    /// Checks the results with and without fusion, and returns the fused steps: "Conv2D, Silu | Copy".
    // NOLINTNEXTLINE(modernize-use-nodiscard): many tests are about the results alone.
    std::string check(const std::vector<Expr>& outputs) const {
        for (const bool fuse : {true, false}) {
            Session session{load_onnx(bytes(outputs), {.fuse = fuse}), {.threads = fuse ? 1 : 3}};
            std::vector<Tensor> given;
            given.reserve(inputs_.size());
            for (const Tensor& input : inputs_) given.push_back(input.clone());
            std::vector<Tensor> got = session.run(given);
            // The second run finds the first one's leftovers in the arena, and NaN in the outputs.
            for (const Tensor& tensor : got) std::ranges::fill(tensor.bytes(), std::byte{0xFF});
            session.run(given, got);
            for (std::size_t i = 0; i < outputs.size(); ++i) {
                const std::string fault = mismatch(got[i], outputs[i].value);
                CHECK_MESSAGE(fault.empty(), outputs[i].name, " has ", fault, " in ", steps(outputs, fuse), listing_);
            }
            for (std::size_t i = 0; i < given.size(); ++i) CHECK(same_bits(given[i], inputs_[i]));
        }
        return steps(outputs, true);
    }

    [[nodiscard]] std::string steps(const std::vector<Expr>& outputs, bool fuse) const {
        const auto planned = plan_of(load_onnx(bytes(outputs), {.fuse = fuse}), inputs_);
        std::string names;
        for (const auto& step : planned->plan.steps) names += (names.empty() ? "" : " | ") + step->rewritten();
        return names;
    }

    /// Checks that one more node is an error, which leaves this net as it was.
    void declines(const std::string& cause, const std::string& op_type, const std::vector<Expr>& operands,
                  const Attributes& attributes = {}) const {
        Net copy = *this;
        const Expr result = copy.node(op_type, operands, fused::scalar(0), attributes);
        check_error([&] { Session{load_onnx(copy.bytes({result}))}.run(inputs_); }, cause);
    }

private:
    [[nodiscard]] std::string last_name() const { return detail::text("v", names_); }
    std::string fresh_name() {
        ++names_;
        return last_name();
    }

    OnnxBuilder builder_;
    std::vector<Tensor> inputs_;
    Index names_ = 0;
    std::string listing_;
};

inline bool mentions(const std::string& steps, const std::string& name) {
    return steps.find(name) != std::string::npos;
}

}  // namespace zant::test::nets
