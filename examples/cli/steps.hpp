// zant check --steps
#pragma once

#include <cstring>
#include <map>
#include <memory>

#include "difference.hpp"
#include "report.hpp"

namespace cli {

/// Runs a model beside its plainest form, which has a step for each node and no Winograd.
class StepCheck {
public:
    /// Both are loaded afresh: a cached plan may end at another node than a new one.
    ZANT_COLD StepCheck(const std::filesystem::path& path, const Request& request)
        : request_{&request},
          fused_{zant::load_onnx(path, options_of(request))},
          unfused_{zant::load_onnx(path, plainest(options_of(request)))} {}

    /// Where the two first part, or "".
    ZANT_COLD std::string run(std::vector<Tensor> inputs) {
        Part fused = zant::detail::Introspection::specialize(fused_, facts_of(inputs));
        Part unfused = zant::detail::Introspection::specialize(unfused_, facts_of(inputs));
        zant::detail::Program& program = zant::detail::Introspection::program(fused_);
        zant::detail::Continuation continuation{program, executor_of(*request_)};
        for (const char* where = "";; where = "after a size from the data, ") {
            std::vector<Tensor> results = inputs;
            if (const std::string found = compare(fused->plan, unfused->plan, results); !found.empty())
                return where + found;
            if (!fused->rest) return {};
            // Both go on from the fused run's values, so the steps inside a loop are not compared.
            zant::detail::Bundle next;
            continuation.hand_over(*fused, inputs.data(), results.data(), next);
            fused = program.specialize(fused->rest, next);
            unfused = zant::detail::Introspection::program(unfused_).specialize(unfused->rest, next);
            inputs = next.tensors;
        }
    }

    [[nodiscard]] Index compared_steps() const { return compared_steps_; }

private:
    using Part = std::shared_ptr<const zant::detail::Specialization>;
    using Plan = zant::detail::Plan;
    using Step = zant::detail::PlannedStep;

    static zant::LoadOptions plainest(zant::LoadOptions options) {
        options.fuse = options.winograd = false;
        options.precision = zant::LoadOptions::Precision::float32;
        return options;
    }

    static std::vector<InputFacts> facts_of(const std::vector<Tensor>& inputs) {
        std::vector<InputFacts> facts;
        facts.reserve(inputs.size());
        for (const Tensor& tensor : inputs) facts.push_back({static_cast<bool>(tensor), tensor.shape(), tensor});
        return facts;
    }

    /// Replaces `tensors`, the inputs, by the outputs.
    ZANT_COLD std::string compare(const Plan& fused, const Plan& unfused, std::vector<Tensor>& tensors) {
        // Where several steps write a tensor, the last completes it.
        std::map<std::string, Index> last_steps;
        for (Index i = 0; i < std::ssize(fused.steps); ++i) last_steps[fused.steps[i]->tensor] = i;
        last_steps.erase("");
        std::erase_if(last_steps, [&](const auto& entry) { return is_internal(fused.steps[entry.second]->type); });
        std::map<std::string, Tensor> expected;
        const std::vector<Tensor> wanted = trace(unfused, tensors, [&](Index position, const std::byte* result) {
            const Step& step = *unfused.steps[position];
            if (last_steps.contains(step.tensor)) expected[step.tensor] = gathered(step.type, step.result, result);
        });
        std::string found;
        tensors = trace(fused, tensors, [&](Index position, std::byte* result) {
            const Step& step = *fused.steps[position];
            if (!found.empty() || !expected.contains(step.tensor) || last_steps[step.tensor] != position) return;
            found = settle(step, result, expected[step.tensor]);
            if (!found.empty()) found = text(label(fused, position), " parts from the unfused run: ", found);
        });
        for (std::size_t i = 0; i < tensors.size() && found.empty(); ++i) {
            if (is_internal(wanted[i].type())) continue;
            found = difference(tensors[i], wanted[i], *request_, rounding_of(wanted[i].type()));
            if (!found.empty()) found = text("output ", i, " parts from the unfused run: ", found);
        }
        return found;
    }

    /// Compares a step's result and then overwrites it, so that no later step answers for this one's rounding.
    ZANT_COLD std::string settle(const Step& step, std::byte* result, const Tensor& whole) {
        // A convolution before a pool may leave out the last rows and columns.
        const zant::Layout corner{step.result.shape, zant::detail::dense(whole.shape()).strides};
        const Tensor wanted = gathered(whole.type(), corner, whole.bytes().data());
        std::string found =
            difference(gathered(step.type, step.result, result), wanted, *request_, rounding_of(step.type));
        if (found.empty())
            copy(step.type, wanted.bytes().data(), zant::detail::dense(wanted.shape()), result, step.result);
        ++compared_steps_;
        return found;
    }

    /// Nothing is fused in float64, and a Tensor does not give elements of that type.
    static bool is_internal(zant::ElementType type) { return type == zant::detail::float64_type; }

    /// A quantized value that lies between two integers may go to either.
    static double rounding_of(zant::ElementType type) {
        return type != zant::ElementType::boolean && zant::detail::size_of(type) <= 2 ? 1 : 0;
    }

    ZANT_COLD static std::string label(const Plan& plan, Index position) {
        const Step& step = *plan.steps[position];
        std::vector<std::string> nodes;
        nodes.reserve(step.sources.size());
        for (const Index source : step.sources) nodes.emplace_back(plan.sources[source].name);
        return text("step ", position, " (", step.name(), ": ", list_of(nodes), ")");
    }

    /// Calls `observe(position, result)` after each step, and returns the outputs.
    template <class Observer>
    std::vector<Tensor> trace(const Plan& plan, const std::vector<Tensor>& inputs, Observer observe) const {
        std::vector<Tensor> outputs;
        outputs.reserve(plan.outputs.size());
        for (const zant::detail::TensorType& output : plan.outputs) outputs.emplace_back(output.type, output.shape);
        const zant::detail::Buffer arena{plan.arena_bytes(request_->threads)};
        zant::detail::BoundPlan bound;
        bound.forgo_entropy();
        bound.bind(plan, arena.data());
        bound.run(inputs.data(), outputs.data(), executor_of(*request_), [&](Index position) {
            const zant::detail::Address& address = plan.steps[position]->tensors[0];
            const bool is_output = address.space == zant::detail::Address::Space::output;
            observe(position, (is_output ? outputs[address.index].bytes().data() : arena.data()) + address.offset);
        });
        return outputs;
    }

    static Tensor gathered(zant::ElementType type, const zant::Layout& layout, const std::byte* elements) {
        Tensor tensor{type, layout.shape};
        copy(type, elements, layout, tensor.bytes().data(), zant::detail::dense(layout.shape));
        return tensor;
    }

    /// A plain loop, since the kernels are what is being checked.
    static void copy(zant::ElementType type, const std::byte* from, const zant::Layout& source, std::byte* to,
                     const zant::Layout& target, Index axis = 0) {
        const Index size = zant::detail::size_of(type);
        if (axis == source.rank()) {
            std::memcpy(to, from, size);
            return;
        }
        for (Index i = 0; i < source.shape[axis]; ++i) {
            copy(type, from + i * source.strides[axis] * size, source, to + i * target.strides[axis] * size, target,
                 axis + 1);
        }
    }

    const Request* request_;
    zant::OnnxModel fused_;
    zant::OnnxModel unfused_;
    Index compared_steps_ = 0;
};

}  // namespace cli
