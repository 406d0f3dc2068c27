// Writes a model as C++ that needs no parser, no heap and no start-up.
#pragma once

#include <algorithm>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "../graph/micro/planning.hpp"
#include "../graph/session.hpp"
#include "../graph/stream/plan_stream.hpp"
#include "../io/file.hpp"
#include "all_sizes.hpp"
#include "bounded_header.hpp"
#include "c_interface.hpp"
#include "stream_code.hpp"

namespace zant::inline ZANT_TARGET {

struct CompileOptions {
    /// Of the files, and the prefix of every symbol.
    std::string name = "net";
    /// One for each of `OnnxModel::inputs`. Where one is absent, the file's own shape or default holds.
    std::vector<std::optional<Shape>> shapes{};
    /// The headers that declare the user's own operators.
    std::vector<std::string> includes{};
    /// The named sizes that are given at each call, in this order, each with its maximum. They are -1 in `shapes`.
    std::vector<std::pair<std::string, Index>> maxima{};
    /// The microcontroller whose kernels the quantized layers get.
    Microcontroller target = Microcontroller::none;
    /// With a `target`, the most bytes of the arena, or 0 for any number.
    Index ram_bytes = 0;
    /// Makes a causal model a stream, with NAME_process. Time is -1 in `shapes`.
    std::optional<StreamOptions> stream{};
};

namespace detail {

struct GeneratedFile {
    std::string name;
    std::string contents;
};

struct GeneratedCode {
    std::vector<GeneratedFile> files;
    Index weight_bytes = 0;
    Index arena_bytes = 0;
    /// What else the report says.
    std::string remarks{};

    [[nodiscard]] ZANT_COLD std::string report() const {
        return text("flash for the weights: ", weight_bytes, " bytes; RAM for the arena: ", arena_bytes, " bytes",
                    remarks, "\n");
    }
};

ZANT_COLD inline Target compilation_target(const OnnxModel& model) {
    // Generated code may be built for any processor, so it cannot fall back to floats.
    const bool rounds = Introspection::program(model).options().precision != LoadOptions::Precision::float32;
    return rounds ? emulating_bf16(portable_target) : portable_target;
}

/// The model's inputs, with the shapes that `options` give.
ZANT_COLD inline std::vector<Port> bounded_inputs(const OnnxModel& model, const CompileOptions& options) {
    std::vector<Port> ports = model.inputs();
    for (Port& port : ports) port.has_default = port.has_default && !port.is_state;
    if (options.shapes.size() > ports.size())
        fail("the model has ", ports.size(), " inputs, but ", options.shapes.size(), " are given");
    for (std::size_t i = 0; i < options.shapes.size(); ++i) {
        if (!options.shapes[i]) continue;
        Port& port = ports[i];
        const Shape& shape = *options.shapes[i];
        check_input_shape(port, shape);
        for (Index axis = 0; axis < lesser(shape.size(), std::ssize(port.symbols)); ++axis) {
            for (const auto& [name, most] : options.maxima) {
                if (shape[axis] < 0 || name != port.symbols[axis]) continue;
                fail("the size ", in_quotes(name), " has a maximum, but is also fixed at ", shape[axis], " in input ",
                     in_quotes(port.name));
            }
        }
        port.shape = shape;
        port.has_default = false;
    }
    return ports;
}

ZANT_COLD inline GeneratedCode generate_bounded(const OnnxModel& model, const CompileOptions& options) {
    const std::string& name = options.name;
    const std::vector<Port> inputs = bounded_inputs(model, options);
    const Variants variants =
        AllSizes::plan(Introspection::program(model), compilation_target(model), NamedSizes{inputs, options.maxima});
    const BoundedHeader header{variants};
    const CInterface c_interface{options.maxima, variants.ports(), header.arena_bytes(), inputs, model.outputs(), name};
    std::vector<GeneratedFile> files;
    files.push_back({name + ".hpp", header.contents(options.maxima, std::ssize(inputs), name, options.includes)});
    files.push_back({name + ".h", c_interface.header()});
    files.push_back({name + ".cpp", c_interface.source(variants.weights())});
    return {std::move(files), std::ssize(variants.weights().bytes), header.arena_bytes()};
}

ZANT_COLD inline GeneratedCode generate_stream(const OnnxModel& model, const CompileOptions& options) {
    Program& program = Introspection::program(model);
    if (!options.maxima.empty()) fail("a stream takes any number of frames, and has no maxima");
    if (options.target != Microcontroller::none)
        fail("a stream computes in float32 on any processor, and has no target");
    std::unique_ptr<stream::StreamPlan> plan;
    Introspection::with_origin(
        model, [&] { plan = stream::plan_stream(program, portable_target, *options.stream, options.shapes); });
    const stream::StreamCode code{*plan, options.name};
    std::vector<GeneratedFile> files;
    files.push_back({options.name + ".hpp", code.steps_header(options.includes)});
    files.push_back({options.name + ".h", code.header()});
    files.push_back({options.name + ".cpp", code.source()});
    return {std::move(files), std::ssize(code.weights.bytes), plan->arena_bytes,
            text(", and for the state: ", plan->state_bytes, " bytes\nframes of a call: a multiple of ",
                 plan->layout.unit_frames, "; latency in frames: ", plan->latency)};
}

ZANT_COLD inline GeneratedCode generate_cpp(const OnnxModel& model, const CompileOptions& options) {
    const std::string& name = options.name;
    const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
    if (name.empty() || !is_letter(name[0]) || !std::all_of(name.begin(), name.end(), [&](char c) {
            return is_letter(c) || (c >= '0' && c <= '9') || c == '_';
        })) {
        fail("the name ", in_quotes(name), " must be a C identifier: a letter, then letters, digits and underscores");
    }
    if (options.ram_bytes < 0) fail("the RAM cannot be ", options.ram_bytes, " bytes");
    if (options.target == Microcontroller::none && options.ram_bytes > 0) fail("a limit on the RAM needs a target");
    if (options.target != Microcontroller::none && !options.maxima.empty())
        fail("a target needs fixed sizes, and no maxima");
    if (options.stream) return generate_stream(model, options);
    if (!options.maxima.empty()) return generate_bounded(model, options);
    std::vector<InputFacts> facts(std::max(model.inputs().size(), options.shapes.size()));
    for (std::size_t i = 0; i < facts.size(); ++i) {
        if (i < options.shapes.size() && options.shapes[i]) {
            facts[i] = {true, *options.shapes[i], {}};
        } else if (i < model.inputs().size() && (!model.inputs()[i].has_default || model.inputs()[i].is_state)) {
            const Port& port = model.inputs()[i];
            if (!port.shape || contains(*port.shape, -1))
                fail("input ", in_quotes(port.name), " is ", declared_shape(port), "; give its sizes");
            facts[i] = {true, *port.shape, {}};
        }
    }
    const std::shared_ptr<const Specialization> planned =
        options.target != Microcontroller::none
            ? plan_within(model, options.target, options.ram_bytes > 0 ? options.ram_bytes : PTRDIFF_MAX, facts)
            : Introspection::specialize(Introspection::for_target(model, compilation_target(model)), facts);
    check_compilable(*planned);
    const WeightBlock weights{planned->plan};
    const CInterface c_interface{*planned, model.inputs(), model.outputs(), name};
    std::vector<GeneratedFile> files;
    files.push_back({name + ".hpp", steps_header(planned->plan, weights, name, options.includes)});
    files.push_back({name + ".h", c_interface.header()});
    files.push_back({name + ".cpp", c_interface.source(weights)});
    return {std::move(files), std::ssize(weights.bytes), planned->plan.arena_bytes()};
}

ZANT_COLD inline void write_generated(const GeneratedCode& code, const std::filesystem::path& folder) {
    std::vector<FileToWrite> files;
    files.reserve(code.files.size());
    for (const GeneratedFile& file : code.files)
        files.push_back({folder / file.name, std::as_bytes(std::span{file.contents})});
    std::error_code error;
    std::filesystem::create_directories(folder, error);
    if (error) fail(folder.string(), ": cannot make the folder: ", error.message());
    write_files(files);
}

}  // namespace detail

/// What `zant compile` does: writes NAME.hpp, NAME.h and NAME.cpp into `folder`.
ZANT_COLD inline void compile_to_cpp(const OnnxModel& model, const std::filesystem::path& folder,
                                     const CompileOptions& options = {}) {
    detail::write_generated(detail::generate_cpp(model, options), folder);
}

}  // namespace zant::inline ZANT_TARGET
