// From the command line to a loaded model and its inputs.
#pragma once

#include <charconv>
#include <cstdio>
#include <filesystem>
#include <random>
#include <string>
#include <vector>
#include <zant/onnx.hpp>

#include "commands.hpp"
#include "progress.hpp"

namespace cli {

using zant::Index;
using zant::Tensor;
using zant::detail::fail;
using zant::detail::in_quotes;
using zant::detail::InputFacts;
using zant::detail::text;

inline zant::LoadOptions options_of(const Request& request) {
    return {.fuse = !request.no_fuse,
            .winograd = !request.no_winograd,
            .integer_io = request.integer_io,
            .limits = {.memory_bytes = request.memory_mib << 20}};
}

inline zant::OnnxModel load(const std::filesystem::path& path, const Request& request) {
    show_progress("Reading " + path.filename().string());
    zant::OnnxModel model = zant::load_onnx(path, options_of(request));
    show_progress("Planning " + path.filename().string());
    return model;
}

inline zant::Executor executor_of(const Request& request) {
    return {.threads = request.threads, .flush_denormals = request.flush_denormals};
}

ZANT_COLD inline std::string input_names(const zant::OnnxModel& model) {
    std::string names;
    for (const zant::Port& port : model.inputs()) {
        if (!port.has_default) names += text(names.empty() ? "" : ", ", in_quotes(port.name));
    }
    return names.empty() ? "the model has no inputs" : "the model's inputs are " + names;
}

/// Removes `NAME=` from the front of `argument` and returns that input's position, or -1. Names may hold `=` too.
ZANT_COLD inline Index take_name(const zant::OnnxModel& model, std::string& argument) {
    Index found = -1;
    std::size_t length = 0;
    for (Index i = 0; i < std::ssize(model.inputs()); ++i) {
        const std::string prefix = model.inputs()[i].name + "=";
        if (prefix.size() <= length || !argument.starts_with(prefix)) continue;
        found = i;
        length = prefix.size();
    }
    argument.erase(0, length);
    return found;
}

/// An integer tensor in another integer type, if every value fits; any other tensor as it is.
ZANT_COLD inline Tensor converted(const Tensor& tensor, zant::ElementType type) {
    using zant::ElementType;
    const auto is_index = [](ElementType kind) { return kind == ElementType::int32 || kind == ElementType::int64; };
    if (tensor.type() == type || !is_index(type) || !is_index(tensor.type())) return tensor;
    Tensor result{type, tensor.shape()};
    for (Index i = 0; i < tensor.size(); ++i) {
        if (type == ElementType::int64) {
            result.values<std::int64_t>()[i] = tensor.values<std::int32_t>()[i];
            continue;
        }
        const std::int64_t value = tensor.values<std::int64_t>()[i];
        if (!std::in_range<std::int32_t>(value)) fail("the input takes int32, which cannot hold ", value);
        result.values<std::int32_t>()[i] = static_cast<std::int32_t>(value);
    }
    return result;
}

/// Named files go to their inputs, and the others fill the rest in order.
ZANT_COLD inline std::vector<Tensor> read_inputs(const zant::OnnxModel& model,
                                                 const std::vector<std::string>& arguments, const Request& request) {
    std::vector<Tensor> inputs(model.inputs().size());
    const auto read = [&](Index position, const std::string& file) {
        if (inputs[position]) fail("input ", in_quotes(model.inputs()[position].name), " is given twice");
        inputs[position] =
            converted(zant::read_tensor(file, options_of(request).limits), model.inputs()[position].type);
    };
    std::vector<std::string> unnamed;
    for (std::string argument : arguments) {
        if (const Index position = take_name(model, argument); position >= 0) {
            read(position, argument);
        } else if (argument.find('=') != std::string::npos && !std::filesystem::exists(argument)) {
            fail(in_quotes(argument), " is no file and names no input; ", input_names(model));
        } else {
            unnamed.push_back(argument);
        }
    }
    Index position = 0;
    for (const std::string& file : unnamed) {
        while (position < std::ssize(inputs) && inputs[position]) ++position;
        if (position == std::ssize(inputs)) fail("too many inputs; ", input_names(model));
        read(position, file);
    }
    return inputs;
}

ZANT_COLD inline zant::Shape parse_shape(std::string_view spelled) {
    zant::Shape shape;
    const char* const end = spelled.data() + spelled.size();
    for (const char* next = spelled.data(); next != end;) {
        Index size = -1;
        next = std::from_chars(next + (shape.empty() || *next != 'x' ? 0 : 1), end, size).ptr;
        if (size < 0 || (next != end && *next != 'x')) fail(in_quotes(spelled), " is no shape such as 1x3x224x224");
        shape.push_back(size);
    }
    return shape;
}

/// The shapes that `--shape` gives, and nothing for the other inputs.
ZANT_COLD inline std::vector<InputFacts> given_shapes(const zant::OnnxModel& model, const Request& request) {
    std::vector<InputFacts> facts(model.inputs().size());
    for (std::string argument : request.shapes) {
        const Index position = take_name(model, argument);
        if (position < 0)
            fail("--shape ", in_quotes(argument), " must begin with an input's name and =; ", input_names(model));
        facts[position] = {true, parse_shape(argument), {}};
    }
    return facts;
}

/// The shapes of all inputs without a default. A symbolic first axis is a batch of 1 unless `--shape` says otherwise.
ZANT_COLD inline std::vector<InputFacts> input_shapes(const zant::OnnxModel& model, const Request& request) {
    std::vector<InputFacts> facts = given_shapes(model, request);
    for (std::size_t i = 0; i < facts.size(); ++i) {
        const zant::Port& port = model.inputs()[i];
        if (facts[i].is_given || port.has_default) continue;
        zant::Shape shape = port.shape.value_or(zant::Shape{-1, -1});
        const bool is_batched = !shape.empty() && shape[0] < 0;
        if (is_batched) shape[0] = 1;
        if (zant::detail::contains(shape, -1)) {
            fail(request.model, ": input ", in_quotes(port.name), " is ", zant::detail::declared_shape(port),
                 "; give its sizes with --shape NAME=1x3x224x224");
        }
        if (is_batched) {
            clear_progress();
            std::fputs(
                text("zant: taking input ", in_quotes(port.name), " as ", shape, "; --shape changes that\n").c_str(),
                stderr);
        }
        facts[i] = {true, shape, {}};
    }
    return facts;
}

/// Floats from 0.01 to 1, and bytes from 1 to 127. Wider integers are 1, which is valid as an index, mask or divisor.
ZANT_COLD inline std::vector<Tensor> random_inputs(const zant::OnnxModel& model, const std::vector<InputFacts>& facts) {
    // Planning first declines a shape that is too large before its memory is filled.
    zant::detail::Introspection::specialize(model, facts);
    std::minstd_rand engine;  // NOLINT(cert-msc32-c, cert-msc51-cpp): every run gets the same data.
    std::uniform_real_distribution<float> uniform{0.01F, 1};
    std::vector<Tensor> inputs(facts.size());
    for (std::size_t i = 0; i < facts.size(); ++i) {
        if (!facts[i].is_given) continue;
        inputs[i] = Tensor{model.inputs()[i].type, facts[i].shape};
        zant::detail::visit_type(inputs[i].type(), [&]<class T>(T /*zero*/) {
            const float scale = std::is_same_v<T, float> ? 1 : 127;
            for (T& value : inputs[i].values<T>())
                value = std::is_same_v<T, float> || sizeof(T) == 1 ? static_cast<T>(scale * uniform(engine)) : T{1};
        });
    }
    return inputs;
}

}  // namespace cli
