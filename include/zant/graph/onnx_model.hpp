// A loaded model.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "program.hpp"
#include "quantized/int4_blocks.hpp"
#include "quantized/integer_ports.hpp"

namespace zant::inline ZANT_TARGET {

class Session;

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

}  // namespace zant::inline ZANT_TARGET
