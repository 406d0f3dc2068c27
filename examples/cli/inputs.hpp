// From the command line to a loaded model and its inputs.
#pragma once

#include <cstdio>
#include <filesystem>
#include <random>
#include <string>
#include <vector>
#include <zant/onnx.hpp>

#include "commands.hpp"
#include "progress.hpp"
#include "shapes.hpp"

namespace cli {

using zant::Tensor;
using zant::detail::InputFacts;

inline zant::LoadOptions::Precision precision_of(const Request& request) {
    using enum zant::LoadOptions::Precision;
    return request.precision == "bf16" ? bf16 : (request.precision == "emulated-bf16" ? emulated_bf16 : float32);
}

inline zant::LoadOptions options_of(const Request& request) {
    return {.fuse = !request.no_fuse,
            .winograd = !request.no_winograd,
            .integer_io = request.integer_io,
            .limits = {.memory_bytes = request.memory_mib << 20, .turns = request.turns},
            .precision = precision_of(request)};
}

inline zant::OnnxModel load(const std::filesystem::path& path, const Request& request, bool float16_outputs = false) {
    show_progress("Reading " + path.filename().string());
    zant::LoadOptions options = options_of(request);
    options.float16_outputs = float16_outputs;
    zant::OnnxModel model = zant::load_onnx(path, options);
    show_progress("Planning " + path.filename().string());
    return zant::detail::for_core(model, zant::detail::core_named(request.target));
}

inline zant::Executor executor_of(const Request& request) {
    return {.threads = request.threads, .flush_denormals = request.flush_denormals};
}

/// Removes `NAME=` from the front of `argument` and returns that input's position, or -1. A name and a path may both
/// hold `=`, so the longest name is taken.
ZANT_COLD inline Index take_name(const InputNames& names, std::string& argument) {
    std::string_view name = argument;
    for (std::size_t sign = name.rfind('='); sign != std::string_view::npos; sign = name.rfind('=')) {
        name = name.substr(0, sign);
        if (const Index position = names.find(name); position >= 0) {
            argument.erase(0, sign + 1);
            return position;
        }
    }
    return -1;
}

/// Floats as float16, or an integer tensor in another integer type if every value fits; any other tensor as it is.
ZANT_COLD inline Tensor converted(const Tensor& tensor, zant::ElementType type) {
    using zant::ElementType;
    if (type == ElementType::float16 && tensor.type() == ElementType::float32) return tensor.converted(type);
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

/// Named files go to their inputs, and the others fill the rest in order. Each must agree with `--shape`.
ZANT_COLD inline std::vector<Tensor> read_inputs(const zant::OnnxModel& model,
                                                 const std::vector<std::string>& arguments, const Request& request) {
    std::vector<Tensor> inputs(model.inputs().size());
    const InputNames names{model.inputs()};
    const ShapeOptions shapes{model.inputs(), request.shapes};
    const auto read = [&](Index position, const std::string& file) {
        if (inputs[position]) fail("input ", in_quotes(model.inputs()[position].name), " is given twice");
        inputs[position] =
            converted(zant::read_tensor(file, options_of(request).limits), model.inputs()[position].type);
        shapes.check(position, inputs[position].shape(), "its file is");
    };
    std::vector<std::string> unnamed;
    for (std::string argument : arguments) {
        if (const Index position = take_name(names, argument); position >= 0) {
            read(position, argument);
        } else if (argument.find('=') != std::string::npos && !std::filesystem::exists(argument)) {
            fail(in_quotes(argument), " is no file and names no input; ", names.listed());
        } else {
            unnamed.push_back(argument);
        }
    }
    Index position = 0;
    for (const std::string& file : unnamed) {
        while (position < std::ssize(inputs) && inputs[position]) ++position;
        if (position == std::ssize(inputs)) fail("too many inputs; ", names.listed());
        read(position, file);
    }
    return inputs;
}

/// The inputs' shapes, for a command that has no input files.
ZANT_COLD inline std::vector<InputFacts> input_shapes(const zant::OnnxModel& model, const Request& request,
                                                      const Maxima& maxima = {}) try {
    std::string notes;
    std::vector<InputFacts> facts;
    for (const std::optional<Shape>& shape : ShapeOptions{model.inputs(), request.shapes}.resolve(notes, maxima))
        facts.push_back({shape.has_value(), shape.value_or(Shape{}), {}});
    if (!notes.empty()) clear_progress();
    std::fputs(notes.c_str(), stderr);
    return facts;
} catch (const zant::Error& error) {
    fail(request.model, ": ", error.what());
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
        const zant::ElementType type = model.inputs()[i].type;
        inputs[i] = Tensor{type == zant::ElementType::float16 ? zant::ElementType::float32 : type, facts[i].shape};
        zant::detail::visit_type(inputs[i].type(), [&]<class T>(T /*zero*/) {
            const float scale = std::is_same_v<T, float> ? 1 : 127;
            for (T& value : inputs[i].values<T>())
                value = std::is_same_v<T, float> || sizeof(T) == 1 ? static_cast<T>(scale * uniform(engine)) : T{1};
        });
        inputs[i] = inputs[i].converted(type);
    }
    return inputs;
}

}  // namespace cli
