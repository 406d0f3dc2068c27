// A loaded model, and the memory with which one thread runs it.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "memory_ranges.hpp"
#include "program.hpp"
#include "quantized/int4_blocks.hpp"
#include "quantized/integer_ports.hpp"

namespace zant::inline ZANT_TARGET {

namespace detail {
struct Introspection;
}  // namespace detail

/// The weights of an ONNX model and its plans. Copies share them, and any number of threads may use one.
class OnnxModel {
public:
    /// In the file's order, except that those with a default come last.
    [[nodiscard]] const std::vector<Port>& inputs() const { return program_->source().inputs; }
    [[nodiscard]] const std::vector<Port>& outputs() const { return program_->source().outputs; }

    /// Plans for inputs of these shapes now, so that the first run with them need not.
    ZANT_COLD void prepare(std::span<const Shape> shapes) const {
        std::vector<detail::InputFacts> facts;
        for (const Shape& shape : shapes) facts.push_back({true, shape, {}});
        specialize(std::move(facts));
    }

    void prepare(std::initializer_list<Shape> shapes) const { prepare({shapes.begin(), shapes.size()}); }

private:
    friend class Session;
    friend struct detail::Introspection;

    template <class Function>
    void with_origin(Function function) const {
        try {
            function();
        } catch (const Error& error) {
            detail::fail(origin_, origin_.empty() ? "" : ": ", error.what());
        }
    }

    // NOLINTNEXTLINE(modernize-use-nodiscard): the cache keeps the result too.
    ZANT_COLD std::shared_ptr<const detail::Specialization> specialize(std::vector<detail::InputFacts> facts) const {
        std::shared_ptr<const detail::Specialization> result;
        with_origin([&] {
            if (facts.size() > inputs().size())
                detail::fail("the model has ", inputs().size(), " inputs, but ", facts.size(), " are given");
            facts.resize(inputs().size());
            for (std::size_t i = 0; i < facts.size(); ++i) {
                const Tensor& tensor = facts[i].tensor;
                if (!tensor || tensor.type() == inputs()[i].type) continue;
                detail::fail("input ", detail::in_quotes(inputs()[i].name), " must be ", inputs()[i].type,
                             ", but it is ", tensor.type());
            }
            result = program_->specialize(facts);
        });
        return result;
    }

    /// Errors begin with `origin`, the file's name.
    ZANT_COLD OnnxModel(detail::SourceGraph source, const detail::Catalog& catalog, const LoadOptions& options,
                        std::string origin)
        : origin_{std::move(origin)} {
        if (options.fuse) detail::Int4Blocks::apply(source);
        detail::propagate_demands(source);
        // Old exporters list the weights among the inputs, often first.
        std::vector<Port> ordered;
        for (const bool has_default : {false, true}) {
            for (const Port& port : source.inputs) {
                if (port.has_default == has_default) ordered.push_back(port);
            }
        }
        source.inputs = std::move(ordered);
        with_origin([&] {
            detail::check_support(source, catalog);
            if (options.integer_io) detail::IntegerPorts::apply(source);
        });
        auto store = std::make_shared<detail::ConstantStore>();
        store->adopt_all(source);
        program_ = std::make_shared<detail::Program>(std::move(source), catalog, options,
                                                     detail::running_target(options.precision), std::move(store));
    }

    OnnxModel(std::shared_ptr<detail::Program> program, std::string origin)
        : origin_{std::move(origin)}, program_{std::move(program)} {}

    std::string origin_;
    std::shared_ptr<detail::Program> program_;
};

/// An arena for a model. One thread at a time may run it; give each thread its own.
class Session {
public:
    explicit Session(OnnxModel model, const Executor& executor = {}) : model_{std::move(model)}, executor_{executor} {
        if (executor.threads < 1 || executor.threads > most_threads) {
            detail::fail("threads is ", executor.threads, ", but must be from 1 to ", most_threads);
        }
    }

    /// Runs the model on `inputs`, in the order of `OnnxModel::inputs`.
    ///
    /// An entry of `outputs` is written in place if it has the right type and shape and overlaps no input, and is
    /// replaced otherwise; borrowed memory that cannot be written in place is an error. With the same shapes as in the
    /// run before, nothing is allocated.
    void run(std::span<const Tensor> inputs, std::vector<Tensor>& outputs) {
        run(inputs, outputs, [](Index /*step*/) {});
    }

    /// The same, with new outputs.
    std::vector<Tensor> run(std::span<const Tensor> inputs) {
        std::vector<Tensor> outputs;
        run(inputs, outputs);
        return outputs;
    }

    std::vector<Tensor> run(std::initializer_list<Tensor> inputs) { return run({inputs.begin(), inputs.size()}); }

private:
    friend struct detail::Introspection;
    static constexpr Index most_threads = 1024;

    template <class Observer>
    void run(std::span<const Tensor> inputs, std::vector<Tensor>& outputs, Observer after_step) {
        if (!outputs.empty() && inputs.data() == outputs.data())
            detail::fail("the inputs and the outputs must be different lists");
        if (!is_planned_for(inputs)) plan_for(inputs);
        std::vector<Tensor>& results = current_->rest ? handed_over_ : outputs;
        model_.with_origin([&] {
            provide_outputs(results, inputs);
            bound_.run(inputs.data(), results.data(), executor_, after_step);
        });
        if (current_->rest) next_->run(handed_over_, outputs);
    }

    [[nodiscard]] bool is_planned_for(std::span<const Tensor> inputs) const {
        if (!current_ || inputs.size() != given_) return false;
        for (Index i = 0; i < std::ssize(inputs); ++i) {
            const Tensor& tensor = inputs[i];
            if (!current_->serves(i, static_cast<bool>(tensor), tensor.shape(), tensor) ||
                (tensor && tensor.type() != current_->plan.inputs[i].type)) {
                return false;
            }
        }
        return true;
    }

    ZANT_COLD void plan_for(std::span<const Tensor> inputs) {
        std::vector<detail::InputFacts> facts;
        for (const Tensor& tensor : inputs) facts.push_back({static_cast<bool>(tensor), tensor.shape(), tensor});
        std::shared_ptr<const detail::Specialization> found = model_.specialize(std::move(facts));
        current_ = nullptr;
        arena_.reserve(found->plan.arena_bytes(executor_.threads));
        bound_.bind(found->plan, arena_.data());
        next_ = found->rest ? std::make_unique<Session>(OnnxModel{found->rest, model_.origin_}, executor_) : nullptr;
        if (next_) next_->bound_.count_from(bound_);
        given_ = inputs.size();
        current_ = std::move(found);
    }

    /// Keeps the outputs that can be written in place, and allocates the others.
    void provide_outputs(std::vector<Tensor>& outputs, std::span<const Tensor> inputs) {
        input_memory_.assign(inputs);
        const std::vector<detail::TensorType>& wanted = current_->plan.outputs;
        outputs.resize(wanted.size());
        for (std::size_t i = 0; i < wanted.size(); ++i) {
            Tensor& output = outputs[i];
            const bool fits = output && output.type() == wanted[i].type && output.shape() == wanted[i].shape;
            if (fits && (output.size() == 0 || !input_memory_.overlaps(output))) continue;
            if (output.is_borrowed() && fits) detail::fail("the memory of output ", i, " overlaps an input");
            if (output.is_borrowed()) {
                detail::fail("output ", i, " is ", wanted[i].type, " ", wanted[i].shape, ", but its memory is ",
                             output.type(), " ", output.shape());
            }
            output = Tensor{wanted[i].type, wanted[i].shape};
        }
    }

    OnnxModel model_;
    Executor executor_;
    std::shared_ptr<const detail::Specialization> current_;
    std::size_t given_ = 0;
    detail::Buffer arena_;
    detail::BoundPlan bound_;
    detail::MemoryRanges<> input_memory_;
    /// Where a size depends on the data: the session that goes on from there, and its inputs.
    std::unique_ptr<Session> next_;
    std::vector<Tensor> handed_over_;
};

namespace detail {

/// What the loader, the program, the code generator and the tests see of a model, and users should not rely on.
struct Introspection {
    static OnnxModel load(SourceGraph source, const Catalog& catalog, const LoadOptions& options, std::string origin) {
        return {std::move(source), catalog, options, std::move(origin)};
    }

    static std::shared_ptr<const Specialization> specialize(const OnnxModel& model, std::vector<InputFacts> inputs) {
        return model.specialize(std::move(inputs));
    }

    /// The same model, whose plans are made for another processor.
    static OnnxModel for_target(const OnnxModel& model, const Target& target) {
        const Program& own = *model.program_;
        return {std::make_shared<Program>(own.source(), own.catalog(), own.options(), target, own.store()),
                model.origin_};
    }

    static const Program& program(const OnnxModel& model) { return *model.program_; }

    /// Also gives the graph after the rewrites. `inputs` has an entry for each of the model's.
    static std::shared_ptr<const Specialization> inspect(const OnnxModel& model, std::span<const InputFacts> inputs,
                                                         Graph& graph) {
        std::shared_ptr<const Specialization> result;
        model.with_origin([&] { result = model.program_->inspect(inputs, graph); });
        return result;
    }

    /// Calls `after_step(position)` after each step.
    template <class Observer>
    static void run(Session& session, std::span<const Tensor> inputs, std::vector<Tensor>& outputs,
                    Observer after_step) {
        session.run(inputs, outputs, after_step);
    }
};

}  // namespace detail
}  // namespace zant::inline ZANT_TARGET
