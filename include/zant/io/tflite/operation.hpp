// One operator of a TFLite file, as the function that writes it in ONNX nodes sees it.
//
// That function works on real numbers. A quantized input reaches it through a DequantizeLinear, and its result leaves
// through a QuantizeLinear, which is ONNX's QDQ form. The walker finds the integers behind those.
//
// TFLite's images are NHWC, and ONNX's convolutions take NCHW. A tensor stays in the order of axes in which it was
// computed, and is transposed only for a reader that needs the other. Operators that work in either order follow their
// inputs, so that no Transpose stands inside a chain.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "../../core/layout.hpp"
#include "../../kernels/typed.hpp"
#include "onnx_nodes.hpp"
#include "tensors.hpp"

namespace zant::inline ZANT_TARGET::detail::tflite {

/// The order of an image's axes in the graph.
enum class Axes : std::uint8_t { as_in_file, nchw };

inline constexpr Dims to_nchw{0, 3, 1, 2};
inline constexpr Dims to_nhwc{0, 2, 3, 1};

/// A tensor, and the value that holds its elements so far.
struct Known : FileTensor {
    using FileTensor::FileTensor;
    Id id = Id::none;
    Axes axes = Axes::as_in_file;
    /// Of a handle, the name of its variable.
    std::string variable;
};

/// What the model keeps between calls. It becomes an input with a default, and an output.
struct Variable {
    /// Its elements at the start, if they are not zeros.
    Tensor initial;
    /// The first tensor that read it, which gives its type and shape.
    const Known* declared = nullptr;
    Id input = Id::none;
    Id current = Id::none;
};

class Operation : public OnnxNodes {
public:
    using OnnxNodes::OnnxNodes;

    std::vector<Known> tensors;
    FlatList<std::int32_t> inputs;
    FlatList<std::int32_t> outputs;
    FlatTable options;
    /// The ONNX operator that its entry in the table names.
    const char* onnx_name = nullptr;

    std::unordered_map<std::string, Variable> variables;
    /// In the order in which they are first read.
    std::vector<Variable*> read_variables;

    ZANT_COLD ZANT_NOINLINE Known& tensor(std::int32_t number) {
        if (number < 0 || number >= std::ssize(tensors)) fail_damaged("it names a tensor that it does not have");
        return tensors[number];
    }

    [[nodiscard]] bool has_input(Index position) const { return position < inputs.size && inputs[position] >= 0; }

    ZANT_COLD ZANT_NOINLINE Known& input(Index position) {
        if (!has_input(position)) fail("input ", position, " is missing");
        return tensor(inputs[position]);
    }

    /// Declines any other rank.
    ZANT_COLD ZANT_NOINLINE Known& input(Index position, Index rank) {
        Known& x = input(position);
        if (x.rank() != rank) fail("input ", position, " is ", x.shape, ", but must have ", rank, " axes");
        return x;
    }

    ZANT_COLD ZANT_NOINLINE Known& output(Index position = 0) {
        if (position >= outputs.size) fail("output ", position, " is missing");
        return tensor(outputs[position]);
    }

    /// The elements of a constant input, such as a list of axes.
    ZANT_COLD ZANT_NOINLINE Dims numbers(Index position) {
        const Known& x = input(position);
        if (!x.is_constant() || !(x.is(ElementType::int32) || x.is(ElementType::int64)) || x.shape.product() > max_rank)
            fail("input ", position, " must be a constant of at most ", max_rank, " int32 or int64");
        const Tensor all = x.elements(limits());
        Dims result;
        for (Index i = 0; i < all.size(); ++i) {
            const std::int64_t number = load_integer(all.type(), all.bytes().data(), i);
            result.push_back(static_cast<Index>(std::clamp<std::int64_t>(number, -INT32_MAX, INT32_MAX)));
        }
        return result;
    }

    ZANT_COLD ZANT_NOINLINE Index number(Index position) {
        const Dims all = numbers(position);
        if (all.size() != 1) fail("input ", position, " must be one number");
        return all[0];
    }

    /// The order in which to run an operator that works in either: NCHW if one of its first `count` inputs lies so.
    ZANT_COLD ZANT_NOINLINE Axes natural_axes(Index count = 1) {
        for (Index i = 0; i < count && output().rank() == 4; ++i) {
            if (input(i).axes == Axes::nchw) return Axes::nchw;
        }
        return Axes::as_in_file;
    }

    /// Where an axis of the file's stands in the graph.
    ZANT_COLD ZANT_NOINLINE static Index axis_in(Axes axes, Index axis) {
        return axes == Axes::nchw && axis >= -4 && axis < 4 ? to_nhwc[(axis + 4) % 4] : axis;
    }

    /// A tensor's elements as they are stored.
    ZANT_COLD ZANT_NOINLINE Id raw(Known& x, Axes axes = Axes::as_in_file) {
        if (x.id == Id::none) {
            if (!x.is_constant()) fail("tensor ", in_quotes(x.name), " is read, but nothing has computed it");
            initialize(x.id = value(x.name), x.elements(limits()));
        }
        return rearranged(x, x.id, x.axes, axes);
    }

    /// An input's real numbers. With `Axes::nchw`, one of fewer axes is shaped to broadcast to an image.
    ZANT_COLD ZANT_NOINLINE Id real(Index position, Axes axes = Axes::as_in_file) {
        Known& x = input(position);
        if (x.scales.size <= 1 || !x.has_scale()) return dequantized(x, raw(x, axes));
        return rearranged(x, dequantized(x, raw(x)), Axes::as_in_file, axes);
    }

    /// An input of indices or sizes, as ONNX takes them.
    ZANT_COLD ZANT_NOINLINE Id indices(Index position) { return cast(raw(input(position)), ElementType::int64); }

    /// Real weights that input `of` is multiplied by.
    ZANT_COLD ZANT_NOINLINE Id weights(Index position, Index of = 0) {
        Known& w = input(position);
        // The first hybrid models declared their signed weights as uint8.
        if (input(of).is(ElementType::float32) && w.is(ElementType::uint8) && w.has_scale() && w.zero_point(0) == 0)
            w.data_type = static_cast<int>(ElementType::int8);
        return real(position);
    }

    /// A real bias, or none. An integer one counts in units of the products of inputs `x` and `w`.
    ZANT_COLD ZANT_NOINLINE Id bias(Index position, Index x, Index w) {
        if (!has_input(position)) return Id::none;
        if (input(position).type() == ElementType::float32) return real(position);
        if (!input(x).has_scale() || !input(w).has_scale())
            fail("its bias holds integers, but its factors have no scale");
        const Id unit = node("Mul", {scales_of(input(x)), scales_of(input(w))});
        return node("Mul", {cast(raw(input(position)), ElementType::float32), unit});
    }

    /// Applies the fused activation that is the options' `field`.
    ZANT_COLD ZANT_NOINLINE Id activated(Id y, int field) {
        switch (const int code = field < 0 ? 0 : options.byte(field)) {
            case 0: return y;
            case 1: return clipped(y, 0, 0);
            case 2: return clipped(y, -1, 1);
            case 3: return clipped(y, 0, 6);
            case 4: return node("Tanh", {y});
            default: fail("the fused activation ", code, " is not supported");
        }
    }

    /// Without an upper bound if `high` is 0.
    ZANT_COLD ZANT_NOINLINE Id clipped(Id y, float low, float high) {
        if (output().has_scale() || output().is(ElementType::float32))
            return high == 0 ? node("Relu", {y}) : node("Clip", {y, scalar(low), scalar(high)});
        return node("Clip", {y, like_output(low), high == 0 ? Id::none : like_output(high)});
    }

    /// Gives an output its real numbers.
    ZANT_COLD ZANT_NOINLINE void set(Id y, Axes axes = Axes::as_in_file, Index position = 0) {
        set_raw(quantized(output(position), y), axes, position);
    }

    ZANT_COLD ZANT_NOINLINE void set_raw(Id y, Axes axes = Axes::as_in_file, Index position = 0) {
        Known& result = output(position);
        if (result.id != Id::none) fail("tensor ", in_quotes(result.name), " is defined twice");
        result.id = y;
        result.axes = axes;
    }

    ZANT_COLD ZANT_NOINLINE Id quantized(const Known& x, Id y) {
        if (x.has_scale() && x.scales.size > 1) fail("a computed tensor has a scale for each channel");
        return converted("QuantizeLinear", x, y);
    }

    ZANT_COLD Id dequantized(const Known& x, Id integers) { return converted("DequantizeLinear", x, integers); }

    /// The current value of a variable that is declared as `x`.
    ZANT_COLD ZANT_NOINLINE Id read(Variable& variable, const Known& x) {
        if (variable.current != Id::none) return variable.current;
        variable.declared = &x;
        read_variables.push_back(&variable);
        return variable.current = variable.input = value(x.name);
    }

private:
    ZANT_COLD Id like_output(float number) { return cast(scalar(number), output().type()); }

    ZANT_COLD ZANT_NOINLINE Id rearranged(const Known& x, Id id, Axes from, Axes to) {
        if (from == to || (x.rank() < 4 && x.is_constant() && x.shape.product() == 1)) return id;
        if (x.rank() > 4) fail("tensor ", in_quotes(x.name), " is ", x.shape, ", but must be an image");
        if (x.rank() < 4) id = node("Unsqueeze", {id, integers(part({0, 1, 2, 3}, 0, 4 - x.rank()))});
        return transpose(id, to == Axes::nchw ? to_nchw : to_nhwc);
    }

    ZANT_COLD ZANT_NOINLINE Id scales_of(const Known& x) {
        const Tensor scales{ElementType::float32, x.scales.size > 1 ? Shape{x.scales.size} : Shape{}};
        for (Index i = 0; i < x.scales.size; ++i) static_cast<float*>(scales.data())[i] = x.scales[i];
        return constant(scales);
    }

    ZANT_COLD ZANT_NOINLINE Id converted(const char* op_type, const Known& x, Id id) {
        if (!x.has_scale()) return id;
        const Tensor zeros{x.type(), x.scales.size > 1 ? Shape{x.scales.size} : Shape{}};
        for (Index i = 0; i < x.scales.size; ++i) {
            const std::int64_t zero = x.zero_point(i);
            if (size_of(x.type()) == 1) zeros.bytes()[i] = static_cast<std::byte>(zero);
            if (size_of(x.type()) == 2) store_as(zeros.bytes().data(), i, static_cast<std::uint16_t>(zero));
        }
        return node(op_type, {id, scales_of(x), constant(zeros)}, {{"axis", x.rank() > 1 ? x.quantized_axis : 0}});
    }
};

/// An operator of TFLite, and how it is written in ONNX nodes.
struct Translator {
    /// Its `BuiltinOperator`.
    std::uint8_t code;
    void (*write)(Operation& op);
    /// For a `write` that serves several operators.
    const char* onnx_name = nullptr;
    /// The `BuiltinOptions` that `write` reads, or 0.
    std::uint8_t options = 0;
};

}  // namespace zant::inline ZANT_TARGET::detail::tflite
